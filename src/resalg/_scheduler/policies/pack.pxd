# The Pack policy.
#
# Agents with the same free amounts and the same Outlook are in one *state*. A task's cost is worked
# out once for each state, and a small table remembers recent ones. A shape of task that keeps
# coming gets a Ranking, so that only the agents that have changed are looked at again.


cdef enum:
    REMEMBERED_COSTS = 1 << 16
    MAX_PACK_SELECTORS = 63  # the commonest count; a task with another is taken to go anywhere


cdef struct Cost:
    int64_t pair  # of the task's number and the state's; 0 if there is none yet
    double loss
    int room  # of the device to use, or WHOLE for a new one


cdef class PackBase:
    # The part of a Pack that the scheduler reads.

    cdef list shapes  # (count, amounts by plain kind, shares likewise, a task that selects alike)


@cython.final
cdef class State:
    cdef int64_t number
    cdef Outlook outlook
    cdef Holding free
    cdef bytes rooms  # owns `free.rooms`
    cdef double worth


@cython.final
cdef class Packer:
    # One Pack's view of one cluster, until an agent's total, attributes or taints change.

    cdef PackBase pack
    cdef tuple version
    cdef Kind prize  # None if the cluster has nothing that is expected
    cdef list others
    cdef list outlooks  # by slot
    cdef list states  # by slot; None where it isn't known
    cdef int64_t changes_seen  # of the base view's
    cdef View view
    cdef dict known_states
    cdef dict task_numbers
    cdef int64_t numbers  # issued so far, to states and tasks
    cdef Cost* costs  # owned
    cdef dict rankings  # by the task's number
    cdef list built  # those of them that have memory

    cdef int prepare(self, Store store, list shapes) except -1
    cdef tuple shape_key(self, dict amounts, dict shares)
    cdef int find_outlooks(self, Store store, dict mixes) except -1
    cdef int catch_up(self, View view) except -1
    cdef State read_state(self, Py_ssize_t slot)
    cdef inline int64_t next_number(self) noexcept
    cdef int64_t number_of(self, tuple key) except -1
    cdef inline Cost* cost_on(self, Py_ssize_t slot, const Shape* task, int64_t number) except NULL
    cdef inline State state_at(self, Py_ssize_t slot)
    cdef inline int rank(
        self, Ranking ranking, Py_ssize_t slot, const Shape* task, int64_t number
    ) except -1
    cdef bint has_room_for_a_ranking(self) except -1
    cdef Ranking ranking_for(self, const Shape* task, int64_t number)


@cython.final
cdef class Packing(Policy):
    cdef PackBase pack

    cdef Packer packer_in(self, Store store)
