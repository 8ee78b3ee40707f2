# How rules see tasks. The census counts by these, and the rules in _scheduler/rules/ extend them.
#
# A *peer* is all that a rule can tell of a task. A *group* is the peers that one rule counts.
# *Tags* are the index between the two. A peer lists its own, and a group offers choices of tags,
# such that every member has at least one tag of each choice.


cdef class Keyed:
    # Equal to another of its class that has an equal identity.

    cdef tuple identity
    cdef Py_hash_t hash

    @cython.final
    cdef int identify(self, tuple identity) except -1


cdef class Group(Keyed):
    # The peers that one rule counts.

    cdef Py_ssize_t weight(self, Peer peer) except -1
    cdef list tag_choices(self)


cdef class Mark(Keyed):
    # One of a task's rules, as far as it shows to other tasks.

    cdef tuple tags  # that it gives its task; None if other tasks can't see it
    cdef Mark imposed  # a rule that other tasks must obey while its task runs, or None
    cdef Group binds  # of an imposed rule: the tasks that must obey it


@cython.final
cdef class Peer(Keyed):
    cdef str namespace
    cdef dict labels
    cdef object namespace_labels
    cdef bint is_terminating
    cdef bint is_hold
    cdef tuple marks  # of Mark: the rules that have tags

    cdef list tags(self)
