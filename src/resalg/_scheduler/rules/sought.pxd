# The groups that rules select tasks with.
#
# "Every job but mine" is another group for each job, and nearly every task is in each. Counting
# those directly would take jobs squared. So such a group is counted as a *wide* one without its
# `notin`s, which all the jobs share, less the few tasks that the `notin`s make *exempt*.


@cython.final
cdef class Sought(Group):
    # The tasks that a rule's `of` selects.

    cdef readonly tuple labels  # requirements, all of which must hold; None selects no task
    cdef readonly tuple namespaces
    cdef readonly tuple namespace_labels  # requirements that select further namespaces, or None

    cdef tuple exempting_labels(self)
    cdef Sought widened(self)


cdef enum:  # the states that a task can be in, as bits
    SETTLED = 1
    TERMINATING = 2
    HOLDING = 4


@cython.final
cdef class AllOf(Group):
    # The tasks that are in all of some groups, and in one of some states.

    cdef tuple groups
    cdef int states


@cython.final
cdef class Exempt(Group):
    # The members of a wide group that have one of some labels.

    cdef Group wide_group
    cdef tuple labels  # of (key, value)
