# TaskBase: a Task as the engine reads it. _api/task.py has its constructor.


cdef class TaskBase:
    # `_prepare` fills it in once. After that, only what is worked out on first use changes.

    cdef readonly Request request  # None until it is prepared
    cdef readonly str name
    cdef readonly str namespace
    cdef readonly str owner
    cdef readonly int64_t priority
    cdef readonly tuple rules  # as the user gave them
    cdef dict label_dict
    cdef object facts
    cdef tuple selector  # or None
    cdef tuple tolerations
    cdef tuple bound_rules  # of Rule: `rules`, with what they take from the task filled in
    cdef object share_amounts  # this and the next are None if it has no share
    cdef tuple wanted_shares  # of Share
    cdef Needs needs  # None if it has no share and no `within`
    cdef bint is_plain  # it has no selector, toleration, volume, rule or needs
    cdef bint imposes  # one of its rules binds other tasks
    cdef bint is_hold

    # Worked out on first use:
    cdef Py_hash_t hash  # 0 until then
    cdef Peer known_peer
    cdef Request completed  # the request, with the wants that `completed_by` adds
    cdef Conventions completed_by

    @cython.final
    cdef inline Peer peer(self)

    @cython.final
    cdef tuple likeness(self)

    @cython.final
    cdef tuple identity(self)
