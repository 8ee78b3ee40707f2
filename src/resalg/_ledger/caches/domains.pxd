# Domains: the agents grouped by one attribute, and a count of some tasks in each group.


@cython.final
cdef class Domains:
    # It is valid until attributes change, or the taints that `taking_part` depends on.

    cdef str key
    cdef tuple recipe  # equal for those that differ only by the agents that have arrived since
    cdef Py_ssize_t slots  # that there were
    cdef Codes codes  # None if each slot is its own domain
    cdef Py_ssize_t size  # domains are numbered below this
    cdef Mask taking_part  # the agents whose tasks count; None for all
    cdef Mask present  # with `taking_part`: the domains that have such an agent
    cdef Py_ssize_t present_count
    cdef uint64_t* in_run  # owned: with at most 64 domains, those that each run has; else NULL
    # The agents of each domain as a linked list, which -1 ends. None until `link_agents`.
    cdef Ints first_slot
    cdef Ints next_slot

    cdef inline Py_ssize_t of(self, Py_ssize_t slot) noexcept
    cdef int link_agents(self, Py_ssize_t slots) except -1


cdef struct Page:
    uint64_t occupied  # a bit for each count that isn't 0
    int64_t counts[64]


@cython.final
cdef class Tally:
    # How many tasks of one group run in each domain.

    cdef Group group
    cdef Domains domains
    cdef Page** pages  # owned, as is each: 64 domains, or NULL if none of them ever had a task
    cdef Py_ssize_t page_count
    cdef wide total
    cdef dict on_newcomers  # tasks by slot, where its domains are too old to know the slot; or None
    cdef Mask occupied  # the agents of the domains whose count isn't 0; None until `mark_agents`
    cdef int64_t known_least  # the least count of a present domain
    cdef Py_ssize_t at_least  # how many present domains have that count; 0 if it isn't known

    cdef inline int64_t at(self, Py_ssize_t domain) noexcept
    cdef int add(self, Py_ssize_t slot, int64_t tasks) except -1
    cdef int move_to(self, Domains domains) except -1
    cdef int mark_agents(self, Py_ssize_t slots) except -1
    cdef void flip_agents(self, Py_ssize_t domain) noexcept
    cdef int64_t least(self) noexcept
    cdef Tally copy(self)
