# ScoreTree: finds the agent with the least score without looking at most of them.
#
# An agent's score is its slack less, for each term, weight / total. Every node bounds the scores
# and the amounts below it, so a search skips a node that can't beat the best so far. The bounds
# alone make it right. It is quick because the keys put like agents together: first by totals, then
# by how much is free. Each branch tests the highest bit in which its keys differ, so the tree is
# at most 64 deep and never needs balancing.

from resalg._ledger cimport Column, Mask, View, mixed, zeroed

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

cdef Py_ssize_t LEAST_TREE_AGENTS = 2048  # with fewer, a scan is as quick
cdef Py_ssize_t SCANS_BEFORE_A_TREE = 128  # about what building one costs
# For each view. Each tree follows every change, so many would cost more than scanning.
cdef Py_ssize_t LEAST_TREES = 4, MAX_TREES = 16, TREE_BYTES = 1 << 26, MAX_CANDIDATE_TREES = 32
cdef Py_ssize_t FEW_DIFFERENCES = 16  # a tree moves to a mask that differs from its own in so few
# A tree gives up if rules refuse the best agents, or no two agents are alike. It will probably give
# up next time too, so the next few decisions scan instead. Each failure doubles how many.
cdef Py_ssize_t MAX_PENALTY = 127


cdef inline bint beats(double score, Py_ssize_t slot, Best* best) noexcept:
    return score < best.score or score == best.score and slot < best.slot


cdef bint are_close(Mask a, Mask b) noexcept:
    """Among the agents that both know of, since a mask is made anew when an agent joins."""
    cdef Py_ssize_t differences = 0, run
    if a is None or b is None:
        return False
    for run in range(min(a.size, b.size) >> 6):
        if a.words[run] != b.words[run]:
            differences += scan.count_bits(a.words[run] ^ b.words[run])
            if differences > FEW_DIFFERENCES:
                return False
    return True


cdef inline uint64_t size_class(Query* query, Py_ssize_t position) noexcept:
    """Agents whose totals are within about a tenth of each other mostly share one."""
    cdef uint64_t state = 0
    cdef int k
    for k in range(query.count):
        if query.terms[k].weight:
            state = mixed(state, scan.bits_of_double(query.terms[k].reciprocals[position]) >> 49)
    return state >> 64 - CLASS_BITS


@cython.final
@cython.no_gc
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

    def __dealloc__(self):
        PyMem_Free(self.block)

    cdef inline Node* node(self, Py_ssize_t number) noexcept:
        return <Node*>(self.nodes + number * self.node_size)

    cdef bint is_for(self, Layer layer, Column slack, Mask among) noexcept:
        if slack is not self.slack or not layer.has_columns(self.columns):
            return False
        return among is self.among or are_close(among, self.among)

    cdef void change_mask(self, Mask among, Query* query) noexcept:
        """To one that `is_for` accepts. If it is built, it must have caught up."""
        cdef Mask old = self.among
        cdef Py_ssize_t run
        cdef uint64_t bits
        cdef int32_t position
        self.among = among
        for run in range(0 if self.nodes == NULL else max(old.runs, among.runs)):
            bits = old.within(run) if run < old.runs else 0
            bits ^= among.within(run) if run < among.runs else 0
            while bits and (position := 64 * run + scan.pop_lowest(&bits)) < self.room:
                self.remove(position)
                self.insert(query, position)

    cdef bint lower_floors(self, Query* query) noexcept:
        """Lower each floor that is above the query's want, and return whether that spoils the tree.

        Once it is built, a floor goes down to a power of two, so that it seldom has to move again.
        """
        cdef bint moved = False
        cdef int k
        for k in range(query.count):
            if query.terms[k].want < self.floors[k] and self.nodes == NULL:
                self.floors[k] = query.terms[k].want
            elif query.terms[k].want < self.floors[k]:
                self.floors[k] = <int64_t>1 << (63 - scan.leading_zeros(query.terms[k].want))
                moved = True
        return moved

    cdef void drop(self) noexcept:
        PyMem_Free(self.block)
        self.block, self.nodes, self.scans = NULL, NULL, 0

    cdef int build(self, Layer layer) except -1:
        cdef Py_ssize_t i
        self.room, self.count = layer.view.room, layer.query.count
        self.weighted = self.count
        while self.weighted and not layer.query.terms[self.weighted - 1].weight:
            self.weighted -= 1
        self.node_size = sizeof(Node) - (TREE_TERMS - self.weighted) * sizeof(double)
        self.block = zeroed(2 * self.room + 4, self.node_size)
        self.nodes = <char*>self.block + -<size_t>self.block % 64
        self.position_bits = 64 - scan.leading_zeros(self.room)
        self.root, self.spare = NO_NODE, NO_NODE
        for i in reversed(range(self.room, 2 * self.room)):
            self.node(i).children[0], self.spare = self.spare, <int32_t>i
        self.survey(&layer.query, layer.size)
        for i in range(layer.size):
            self.insert(&layer.query, <int32_t>i)
        self.changes_seen = layer.view.changes

    cdef void catch_up(self, View view, Query* query) noexcept:
        """The columns must have caught up."""
        cdef int32_t position, previous = -1
        while self.changes_seen < view.changes:
            position = view.change(self.changes_seen).position
            self.changes_seen += 1
            if position != previous:
                self.remove(position)
                self.insert(query, position)
            previous = position

    cdef void survey(self, Query* query, Py_ssize_t size) noexcept:
        cdef bint is_seen[1 << CLASS_BITS]
        cdef Py_ssize_t classes = 0, i
        cdef int k
        memset(is_seen, 0, sizeof(is_seen))
        for i in range(size):
            classes += not is_seen[size_class(query, i)]
            is_seen[size_class(query, i)] = True
        self.has_many_sizes = classes > MANY_CLASSES
        for k in range(self.count if self.has_many_sizes else 0):
            self.least_reciprocals[k] = DBL_MAX
            for i in range(size):
                if 0 < query.terms[k].reciprocals[i] < self.least_reciprocals[k]:
                    self.least_reciprocals[k] = query.terms[k].reciprocals[i]

    cdef inline uint64_t key_of(self, Query* query, int32_t position) noexcept:
        cdef uint64_t coordinates[2 * TREE_TERMS]
        cdef uint64_t key = 0 if self.has_many_sizes else size_class(query, position)
        cdef int weighted = 0, bits = 64 - self.position_bits, bit, k
        cdef double reciprocal, free, size
        for k in range(self.count):
            if query.terms[k].weight:
                reciprocal = query.terms[k].reciprocals[position]
                free = min(query.terms[k].amounts[position] * reciprocal, 1.0)
                coordinates[weighted] = <uint64_t>(free * 1023)
                weighted += 1
                if self.has_many_sizes:
                    size = self.least_reciprocals[k] / max(reciprocal, self.least_reciprocals[k])
                    coordinates[weighted] = <uint64_t>(sqrt(size) * 1023)
                    weighted += 1
        bits = min((bits - (0 if self.has_many_sizes else CLASS_BITS)) // max(weighted, 1), 10)
        for bit in range(9, 9 - bits, -1):
            for k in range(weighted):
                key = key << 1 | coordinates[k] >> bit & 1
        return key << self.position_bits | <uint64_t>position

    cdef inline bint bound_both(self, Node* node, const Node* a, const Node* b) noexcept:
        """Make its bounds the tightest that hold for the other two. Returns whether any moved."""
        cdef double slack = min(a.least_slack, b.least_slack), reciprocal
        cdef int32_t position = min(a.first_position, b.first_position)
        cdef bint moved = (slack != node.least_slack) | (position != node.first_position)
        cdef int16_t code
        cdef int k
        node.least_slack, node.first_position = slack, position
        for k in range(TREE_TERMS):
            code = max(a.top_codes[k], b.top_codes[k])
            moved |= code != node.top_codes[k]
            node.top_codes[k] = code
        for k in range(self.weighted):
            reciprocal = max(a.top_reciprocals[k], b.top_reciprocals[k])
            moved |= reciprocal != node.top_reciprocals[k]
            node.top_reciprocals[k] = reciprocal
        return moved

    cdef inline void attach(self, int32_t node, int32_t parent, int32_t instead_of) noexcept:
        self.node(node).parent = parent
        if parent == NO_NODE:
            self.root = node
        else:
            self.node(parent).children[self.node(parent).children[1] == instead_of] = node

    cdef void insert(self, Query* query, int32_t position) noexcept:
        cdef Node* leaf = self.node(position)
        cdef Node* node
        cdef Node* branch
        cdef int32_t at = self.root, number = self.spare
        cdef int k, side
        if self.among is not None and not (position < self.among.size and self.among.has(position)):
            return
        for k in range(self.count):
            if query.terms[k].amounts[position] < self.floors[k]:
                return
        for k in range(self.count):
            leaf.top_codes[k] = scan.code_of(query.terms[k].amounts[position])
        for k in range(self.weighted):
            leaf.top_reciprocals[k] = 0
            if query.terms[k].weight:
                leaf.top_reciprocals[k] = copysign(
                    query.terms[k].reciprocals[position], query.terms[k].weight
                )
        leaf.least_slack, leaf.first_position = self.slack.doubles()[position], position
        leaf.key, leaf.bit = self.key_of(query, position), -1
        if at == NO_NODE:
            self.attach(position, NO_NODE, NO_NODE)
            return
        node = self.node(at)
        while node.bit >= 0 and (node.key ^ leaf.key) >> node.bit <= 1:
            at = node.children[leaf.key >> node.bit & 1]
            node = self.node(at)
        branch = self.node(number)
        self.spare = branch.children[0]
        self.attach(number, node.parent, at)
        node.parent = leaf.parent = number
        branch.key, branch.bit = node.key, 63 - scan.leading_zeros(node.key ^ leaf.key)
        side = leaf.key >> branch.bit & 1
        branch.children[side], branch.children[1 - side] = position, at
        self.bound_both(branch, node, leaf)
        while branch.parent != NO_NODE:
            branch = self.node(branch.parent)
            if not self.bound_both(branch, branch, leaf):
                return

    cdef void remove(self, int32_t position) noexcept:
        cdef int32_t branch = self.node(position).parent
        cdef Node* node
        if self.node(position).bit == 0:  # it was left out
            return
        self.node(position).bit = 0
        if branch == NO_NODE:
            self.root = NO_NODE
            return
        node = self.node(branch)
        self.attach(node.children[node.children[0] == position], node.parent, branch)
        node.children[0], self.spare = self.spare, branch
        while node.parent != NO_NODE:
            node = self.node(node.parent)
            if not self.bound_both(node, self.node(node.children[0]), self.node(node.children[1])):
                return

    cdef inline double bound(
        self, const double* weights, const int16_t* wanted, const Node* node
    ) noexcept:
        """The same steps as the scan's, so a leaf gets the same score to the last bit."""
        cdef double score = node.least_slack
        cdef int lacking = 0, k
        for k in range(TREE_TERMS):
            lacking |= node.top_codes[k] - wanted[k]
        for k in range(self.weighted):
            score -= weights[k] * node.top_reciprocals[k]
        return INFINITY if lacking < 0 else score

    cdef inline bint answers(self, Search search, Layer layer, Best* best) except -1:
        """Returns False if the layer has to be scanned after all."""
        if self.scans_owed:
            self.scans_owed -= 1
            return False
        if self.find(search, layer, best):
            self.penalty //= 2
            return True
        self.scans_owed, self.penalty = self.penalty, min(2 * self.penalty + 1, MAX_PENALTY)
        return False

    cdef bint find(self, Search search, Layer layer, Best* best) except -1:
        """Returns False if it gave up, since a scan is quicker."""
        cdef int16_t wanted[TREE_TERMS]
        cdef double weights[TREE_TERMS]
        cdef Node* waiting[66]
        cdef double bounds[66]
        cdef Py_ssize_t visits_left = layer.size // 64 + 128, position
        cdef int depth = 0, k
        cdef double score, far_score
        cdef Node* node
        cdef Node* far
        self.refusals = 0
        if self.root == NO_NODE:
            return True
        for k in range(TREE_TERMS):
            wanted[k] = scan.code_of(layer.query.terms[k].want) if k < self.count else 0
        for k in range(self.weighted):
            weights[k] = fabs(layer.query.terms[k].weight)
        node = self.node(self.root)
        score = self.bound(weights, wanted, node)
        while visits_left:
            position = node.first_position
            if score < best.score or beats(score, layer.view.slot_at(position), best):
                visits_left -= 1
                if node.bit >= 0:
                    node, far = self.node(node.children[0]), self.node(node.children[1])
                    score = self.bound(weights, wanted, node)
                    far_score = self.bound(weights, wanted, far)
                    if far_score < score or far_score == score and far.first_position == position:
                        node, far, score, far_score = far, node, far_score, score
                    waiting[depth], bounds[depth] = far, far_score
                    depth += far_score <= best.score
                    continue
                if position < layer.size and layer.has_enough(position):
                    if search.accepts(layer, position):
                        best[0] = Best(score, layer.view.slot_at(position))
                    else:
                        self.refusals += 1
            while depth and bounds[depth - 1] > best.score:
                depth -= 1
            if not depth:
                return True
            depth -= 1
            node, score = waiting[depth], bounds[depth]
        return False


cdef ScoreTree tree_for(Layer layer, Column slack, Mask among, bint is_wanted):
    """Up to date; or None until so many decisions have wanted it that it is worth building."""
    cdef View view = layer.view
    cdef ScoreTree tree
    cdef list trees = indexes_of(view).trees
    for tree in trees:
        if (is_wanted or tree.nodes != NULL) and tree.is_for(layer, slack, among):
            break
    else:
        if not is_wanted:
            return None
        tree = new_candidate(trees, layer, slack)
        tree.among = among
    if tree.lower_floors(&layer.query) or not view.remembers(tree.changes_seen):
        tree.drop()
    if tree.nodes != NULL:
        tree.catch_up(view, &layer.query)
    if among is not tree.among:
        tree.change_mask(among, &layer.query)
    if tree.nodes != NULL:
        return tree
    tree.scans, tree.changes_seen = tree.scans + 1, view.changes
    if tree.scans < SCANS_BEFORE_A_TREE:
        return None
    built = [other for other in trees if (<ScoreTree?>other).nodes != NULL]
    affordable = TREE_BYTES // (2 * view.room * <Py_ssize_t>sizeof(Node))
    if len(built) >= min(max(affordable, LEAST_TREES), MAX_TREES):
        least_recent(built).drop()
    tree.build(layer)
    return tree


cdef inline bint find_by_tree(Search search, Layer layer, Column slack, Best* best) except -1:
    """Returns False if the layer has to be scanned after all.

    The tree of all agents serves any selector, until that refuses too many of the best. Then the
    selector earns a tree of its own.
    """
    cdef Mask eligible = search.allowed.eligible if layer.is_dense else None
    cdef ScoreTree tree
    if layer.size < LEAST_TREE_AGENTS or not 0 < layer.query.count <= TREE_TERMS:
        return False
    if eligible is not None and (tree := tree_for(layer, slack, eligible, False)) is not None:
        return tree.answers(search, layer, best)
    tree = tree_for(layer, slack, None, True)
    cdef bint is_found = tree is not None and tree.answers(search, layer, best)
    if eligible is not None and not (is_found and tree.refusals <= MANY_REFUSALS):
        tree_for(layer, slack, eligible, True)
    return is_found


cdef ScoreTree new_candidate(list trees, Layer layer, Column slack):
    cdef ScoreTree tree = ScoreTree.__new__(ScoreTree)
    cdef int k
    tree.slack, tree.columns = slack, layer.all_columns()
    for k in range(TREE_TERMS):
        tree.floors[k] = INT64_MAX
    if len(trees) >= MAX_CANDIDATE_TREES:
        trees.remove(least_recent(trees))
    trees.append(tree)
    return tree


cdef ScoreTree least_recent(list trees):
    cdef list seen = [(<ScoreTree?>tree).changes_seen for tree in trees]
    return trees[seen.index(min(seen))]


def set_tree_thresholds(Py_ssize_t least_agents, Py_ssize_t scans):
    """For tests, which want trees on small clusters. Returns the earlier ones."""
    global LEAST_TREE_AGENTS, SCANS_BEFORE_A_TREE
    earlier = LEAST_TREE_AGENTS, SCANS_BEFORE_A_TREE
    LEAST_TREE_AGENTS, SCANS_BEFORE_A_TREE = least_agents, scans
    return earlier
