# HostPort: no other task on the agent has the same port and protocol on the same address.


@cython.final
cdef class UsingPort(Group):
    # The tasks whose host ports clash with this one.

    cdef tuple tag  # (port, protocol)
    cdef str ip  # None for all of the agent's addresses


@cython.final
cdef class HostPortRule(CeilingRule):
    pass
