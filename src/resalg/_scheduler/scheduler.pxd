# Scheduler: what is kept from one decision to the next. It lives and dies with a store's caches.


@cython.final
cdef class Scheduler:
    cdef Search search
    cdef Masks masks
    cdef dict filters  # by Task; under None, that of every task that only taints can refuse
    cdef list twins
    cdef Ladder ladder
    # What each policy keeps:
    cdef RecentSearches first_fit
    cdef Scorer scorer
    cdef Packer packer  # for the Pack that was used last, or None
