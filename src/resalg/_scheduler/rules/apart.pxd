# Apart: the domain has none of the tasks that the rule seeks, and none may join it later.
#
# So it has two halves. ApartRule is what its own task obeys. KeepOut is what that task, once it
# runs, imposes on the tasks that it seeks.


cdef class HalfOfApart(CeilingRule):
    @cython.final
    cdef int keep_from(
        self, Filter made, Masks masks, Group group, Group exempt, TaskBase task
    ) except -1


@cython.final
cdef class ApartRule(HalfOfApart):
    cdef tuple exempting_labels  # see sought.pxd


@cython.final
cdef class KeepOut(HalfOfApart):
    # Apart rules that differ only in the values of their `notin`s impose the same one of these.

    cdef tuple exempting_keys


@cython.final
cdef class Imposing(Group):
    # The tasks that impose a KeepOut. Each counts once for each of its rules that does.

    cdef KeepOut rule
    cdef tuple labels  # if not None, only the rules that exempt one of these count
