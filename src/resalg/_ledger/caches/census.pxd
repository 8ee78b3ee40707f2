# Census: which tasks run where, as rules see them. peers.pxd explains peers, groups and tags.
#
# A group is matched against each distinct peer once, and tags keep that from being every group
# against every peer. After that, a start or a stop only adds to the tallies that its cohort knows.


@cython.final
cdef class Cohort:
    # The running tasks that rules can't tell apart.

    cdef Peer peer
    cdef dict by_slot  # how many
    cdef list tallies  # that count these tasks; one that counts each twice is listed twice

    cdef int join(self, Tally tally) except -1


@cython.final
cdef class Census:
    cdef Attributes attributes
    cdef dict by_peer  # to its Cohort
    cdef dict cohorts_by_tag  # to lists, here and next
    cdef dict imposed_by_tag  # the rules in `imposed`, under the tags of the tasks that they bind
    cdef set imposed  # every rule that a cohort has ever imposed on other tasks

    cdef dict tallies  # by group and its domains' recipe
    cdef dict tallies_by_tag
    cdef Py_ssize_t tally_bytes
    cdef int64_t generation  # changes when the tallies are dropped
    cdef int64_t attribute_rewrites  # the Attributes' count when the tallies were last dropped

    # Counting runs Python code, which a commit must not. So starts and stops wait here: the task,
    # and `slot` for a start or `~slot` for a stop.
    cdef Objects waiting_tasks
    cdef Ints waiting_slots

    cdef bint follow(self, Py_ssize_t slot, task, bint has_started, Py_ssize_t running) except -1
    cdef int catch_up(self) except -1
    cdef int drop_tallies(self) except -1
    cdef int count(self, TaskBase task, Py_ssize_t slot, int step) except -1
    cdef Cohort new_cohort(self, Peer peer)
    cdef tuple rarest_tags(self, Group group)
    cdef Tally tally(self, Group group, Domains domains)
    cdef list imposed_on(self, Peer peer, list tags)
