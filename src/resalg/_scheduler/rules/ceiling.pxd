# What Apart, AtMost and HostPort share: a domain takes no more once it has so many of some tasks.


@cython.final
cdef class Ceiling(Limit):
    pass


cdef class CeilingRule(Rule):
    @cython.final
    cdef int add_ceiling(
        self, Filter made, Group group, Group exempt, Domains domains, int64_t most, TaskBase task
    ) except -1
