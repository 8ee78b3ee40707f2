# Implements peers.pxd.

cdef tuple EVERYONE = ()  # the tag that all peers have


@cython.internal
cdef class Keyed:
    @cython.final
    cdef int identify(self, tuple identity) except -1:
        self.identity, self.hash = identity, hash(identity)
        return 0

    def __eq__(self, other):
        if type(other) is not type(self):
            return NotImplemented
        cdef Keyed that = other
        return self.hash == that.hash and self.identity == that.identity

    def __hash__(self):
        return self.hash


@cython.internal
cdef class Group(Keyed):
    cdef Py_ssize_t weight(self, Peer peer) except -1:
        """How many times a peer counts; 0 if it is no member."""
        raise NotImplementedError

    cdef list tag_choices(self):
        """Tuples of tags. Between equally rare choices, the census takes the first."""
        raise NotImplementedError


@cython.internal
cdef class Mark(Keyed):
    pass


@cython.final
@cython.internal
cdef class Peer(Keyed):
    cdef list tags(self):
        """Each once."""
        cdef list tags = [EVERYONE, (self.namespace,), *self.labels, *self.labels.items()]
        cdef Mark mark
        return tags + list(dict.fromkeys([tag for mark in self.marks for tag in mark.tags]))


cdef Peer new_peer(str namespace, dict labels, object facts, tuple rules):
    cdef Peer peer = Peer.__new__(Peer)
    cdef Mark rule
    peer.namespace, peer.labels, peer.namespace_labels = namespace, labels, facts.namespace_labels
    peer.is_terminating, peer.is_hold = facts.is_terminating, facts.is_hold
    peer.marks = tuple([rule for rule in rules if rule.tags is not None])
    peer.identify((
        namespace, tuple(labels.items()), peer.namespace_labels, peer.is_terminating, peer.is_hold,
        peer.marks,
    ))
    return peer
