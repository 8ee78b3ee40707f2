# HostPort: no other task on the agent has the same port and protocol on the same address.

from resalg._ledger cimport TaskBase

cdef Reason PORT_IN_USE = Reason(
    "host port", 40, "its host port is in use on the {agents} that would take it"
)


@cython.final
cdef class UsingPort(Group):
    # The tasks whose host ports clash with this one.

    cdef tuple tag  # (port, protocol)
    cdef str ip  # None for all of the agent's addresses

    def __cinit__(self, tuple tag, str ip):
        self.tag, self.ip = tag, ip
        self.identify((tag, ip))

    cdef Py_ssize_t weight(self, Peer peer) except -1:
        cdef UsingPort other
        for rule in peer.rules:
            if type(rule) is HostPortRule:
                other = (<HostPortRule>rule).counted
                if other.tag == self.tag and (
                    self.ip is None or other.ip is None or self.ip == other.ip
                ):
                    return 1
        return 0

    cdef list tag_choices(self):
        return [(self.tag,)]


@cython.final
cdef class HostPortRule(CeilingRule):
    def __cinit__(self, int port, str protocol not None, str ip):
        self.reason, self.counted = PORT_IN_USE, UsingPort((port, protocol), ip)
        self.tags = ((port, protocol),)
        self.ignores_order = True  # two tasks that clash both have the rule
        self.identify((port, protocol, ip))

    cdef int add_checks(self, Filter made, Masks masks, TaskBase task) except -1:
        return self.add_ceiling(made, self.counted, None, masks.domains(None), 1, task)
