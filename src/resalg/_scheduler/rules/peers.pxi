# How rules see tasks. The census counts by these.
#
# A *peer* is all that a rule can tell of a task. A *group* is the peers that one rule counts.
# *Tags* are the index between the two. A peer lists its own, and a group offers choices of tags,
# such that every member has at least one tag of each choice.

from resalg._ledger cimport TaskBase

cdef tuple EVERYONE = ()  # the tag that all peers have


cdef class Keyed:
    # Equal to another of its class that has an equal identity.

    cdef tuple identity
    cdef Py_hash_t hash

    @cython.final
    cdef int identify(self, tuple identity) except -1:
        self.identity, self.hash = identity, hash(identity)

    def __eq__(self, other):
        if type(other) is not type(self):
            return NotImplemented
        cdef Keyed that = other
        return self.hash == that.hash and self.identity == that.identity

    def __hash__(self):
        return self.hash


cdef class Group(Keyed):
    # The peers that one rule counts.

    cdef Py_ssize_t weight(self, Peer peer) except -1:
        """How many times a peer counts; 0 if it is no member."""
        raise NotImplementedError

    cdef list tag_choices(self):
        """Tuples of tags. Between equally rare choices, the census takes the first."""
        raise NotImplementedError


@cython.final
cdef class Peer(Keyed):
    cdef str namespace
    cdef dict labels
    cdef object namespace_labels
    cdef bint is_terminating
    cdef bint is_hold
    cdef tuple rules  # those that have tags

    cdef list tags(self):
        """Each once."""
        cdef list tags = [EVERYONE, (self.namespace,), *self.labels, *self.labels.items()]
        cdef BoundRule rule
        return tags + list(dict.fromkeys([tag for rule in self.rules for tag in rule.tags]))


cdef inline Peer peer_of(TaskBase task):
    if task.known_peer is None:
        task.known_peer = new_peer(task)
    return <Peer>task.known_peer


cdef Peer new_peer(TaskBase task):
    cdef Peer peer = Peer.__new__(Peer)
    cdef BoundRule rule
    peer.namespace, peer.labels = task.namespace, task.label_dict
    peer.namespace_labels = task.facts.namespace_labels
    peer.is_terminating, peer.is_hold = task.facts.is_terminating, task.facts.is_hold
    peer.rules = tuple([rule for rule in task.bound_rules if rule.tags is not None])
    peer.identify((
        peer.namespace, tuple(peer.labels.items()), peer.namespace_labels, peer.is_terminating,
        peer.is_hold, peer.rules,
    ))
    return peer
