# ScoreTree: finds the agent with the least score without looking at most of them.
#
# An agent's score is its slack less, for each term, weight / total. Every node bounds the scores
# and the amounts below it, so a search skips a node that can't beat the best so far. The bounds
# alone make it right. It is quick because the keys put like agents together: first by totals, then
# by how much is free. Each branch tests the highest bit in which its keys differ, so the tree is
# at most 64 deep and never needs balancing.


cdef enum:
    TREE_TERMS = 6
    NO_NODE = -1
    CLASS_BITS = 8  # of a key, for the agent's totals
    MANY_CLASSES = 192  # which takes some 350 sizes


cdef struct Best:
    double score
    Py_ssize_t slot  # -1 until there is one


cdef struct Node:
    uint64_t key  # a branch's is that of any leaf that was ever below it
    int32_t children[2]  # the first also links the spare branches
    int32_t parent
    int32_t bit  # that a branch tests. A leaf has -1, or 0 while it is left out.
    # The bounds. A leaf's are its agent's own values.
    double least_slack
    int32_t first_position
    int16_t top_codes[TREE_TERMS]
    # Each times the sign of its weight. A node has memory only for those up to the last term with a
    # weight, so with the usual two it is one cache line.
    double top_reciprocals[TREE_TERMS]


@cython.final
cdef class ScoreTree:
    cdef Column slack
    cdef tuple columns  # of amounts, by term
    cdef Mask among  # by position: the agents that it holds, or None for all
    cdef Py_ssize_t scans  # how many decisions would have gained from it while it wasn't built
    cdef Py_ssize_t refusals  # of agents with enough, in the last search
    cdef Py_ssize_t scans_owed  # before it is asked again
    cdef Py_ssize_t penalty  # what it will owe if it gives up
    cdef int64_t changes_seen  # of the view's

    cdef void* block  # owned
    # In `block`, or NULL until it is built. A position's leaf has its number; branches follow.
    cdef char* nodes
    cdef Py_ssize_t node_size
    cdef int weighted  # how many reciprocals a node has
    cdef Py_ssize_t room
    cdef int32_t root
    cdef int32_t spare
    cdef int count
    cdef int position_bits
    # With few sizes of agent, each size has its own part of the tree. With many, similar sizes must
    # lie together instead, so a key has each total as a part of the largest.
    cdef bint has_many_sizes
    cdef double least_reciprocals[TREE_TERMS]
    cdef int64_t floors[TREE_TERMS]  # agents with less are left out, so it serves no smaller want

    cdef inline Node* node(self, Py_ssize_t number) noexcept
    cdef bint is_for(self, Layer layer, Column slack, Mask among) noexcept
    cdef void change_mask(self, Mask among, Query* query) noexcept
    cdef bint lower_floors(self, Query* query) noexcept
    cdef void drop(self) noexcept
    cdef int build(self, Layer layer) except -1
    cdef void catch_up(self, View view, Query* query) noexcept
    cdef void survey(self, Query* query, Py_ssize_t size) noexcept
    cdef inline uint64_t key_of(self, Query* query, int32_t position) noexcept
    cdef inline bint bound_both(self, Node* node, const Node* a, const Node* b) noexcept
    cdef inline void attach(self, int32_t node, int32_t parent, int32_t instead_of) noexcept
    cdef void insert(self, Query* query, int32_t position) noexcept
    cdef void remove(self, int32_t position) noexcept
    cdef inline double bound(
        self, const double* weights, const int16_t* wanted, const Node* node
    ) noexcept
    cdef inline bint answers(self, Search search, Layer layer, Best* best) except -1
    cdef bint find(self, Search search, Layer layer, Best* best) except -1
    cdef inline void prefetch_children(self, const Node* node) noexcept
