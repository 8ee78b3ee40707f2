# Views: the base view of all agents, and the sparse ones that correct it for a role or a label.


@cython.final
cdef class Views:
    cdef Agents agents
    cdef View base  # what is unreserved. This and the next two are None until they are needed.
    cdef Reservations reservations
    cdef NameHolders names
    # The sparse views that each slot is in, as linked lists: the first link of each slot, then the
    # next link, the view and the position of each link.
    cdef Ints first_link
    cdef Ints next_link
    cdef Objects linked_views
    cdef Ints linked_positions
    cdef int64_t growths  # how many changes may have left an agent with more
    cdef Py_ssize_t weight  # of the sparse views, in positions

    cdef void forget_sparse(self) noexcept
    cdef inline void trim(self) noexcept
    cdef inline View base_view(self)
    cdef Reservations reservation_holders(self)
    cdef NameHolders name_holders(self)
    cdef View view_of(self, Segment segment, str role, tuple labels)
    cdef int link(self, View view) except -1
    cdef int follow(self, Py_ssize_t slot, Row old, Row new, bint may_have_grown) except -1
    cdef inline void note(self, Py_ssize_t slot, uint64_t names, bint may_have_grown) noexcept
    cdef int follow_total(self, Holders holders, Py_ssize_t slot, Resources total) except -1
