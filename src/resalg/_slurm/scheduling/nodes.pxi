# The nodes, in order of name, and Slurm's choice among them. Memory is in MiB.

cpdef enum:  # the readers use these too
    GPU_TYPES = 8  # the most on one node
    ANY_TYPE = -1

cdef double MOST_AMOUNT = 1e18  # past any limit or node, and still an int64_t


cdef struct Room:
    int64_t mem
    int32_t cpus
    int32_t gpus
    int16_t by_type[GPU_TYPES]  # in the order of its node's types


cdef struct Node:
    Room whole
    int32_t threads  # cpus are given out in these
    int64_t weight
    int32_t types[GPU_TYPES]


cdef struct Piece:
    int32_t node
    Room taken


cdef struct Stretch:  # of adjacent nodes that qualify and have the same weight
    int32_t first
    int32_t size  # 0 once it has been used
    int64_t cpus


cdef inline void move(Room* room, const Room* piece, int sign) noexcept:
    cdef int k
    room.mem += sign * piece.mem
    room.cpus += sign * piece.cpus
    room.gpus += sign * piece.gpus
    for k in range(GPU_TYPES):
        room.by_type[k] += sign * piece.by_type[k]


cdef inline int64_t rounded_up(int64_t cpus, int32_t threads) noexcept:
    return cpus if threads == 1 else (cpus + threads - 1) // threads * threads


@cython.final
@cython.no_gc
cdef class Demand:
    # What a job asks of the nodes of one partition.

    cdef Mask nodes  # those that have its features
    cdef int32_t partition
    cdef int32_t count  # of nodes; for one that spills, the least
    cdef int32_t cpus  # in all
    cdef int32_t cpus_each  # the least on a node
    cdef int32_t gpus  # on each node, as is the next
    cdef int64_t mem
    cdef double mem_a_cpu
    cdef int32_t gpu_type
    cdef bint is_exclusive
    cdef bint spills
    cdef tuple licences  # (Limit, how many)

    def __cinit__(self, ask, nodes, int32_t partition, int32_t gpu_type, tuple licences not None):
        self.nodes, self.partition, self.gpu_type = mask_of(nodes), partition, gpu_type
        self.count, self.cpus, self.gpus = max(ask.nodes, 1), max(ask.cpus, 1), ask.gpus
        self.mem, self.mem_a_cpu = ask.mem, ask.mem_a_cpu
        self.is_exclusive, self.spills, self.licences = ask.is_exclusive, ask.spills, licences
        self.cpus_each = 1 if self.spills else (self.cpus - 1) // self.count + 1


@cython.final
@cython.no_gc
cdef class Nodes:
    cdef Py_ssize_t size
    cdef int64_t cpus
    cdef int32_t threads  # a multiple of every node's; or 0 if the largest isn't
    # All owned, with one for each node:
    cdef Node* nodes
    cdef Room* free
    cdef Room* future  # scratch for questions about another time, as is the next
    cdef Room* ahead
    cdef int32_t* offers
    cdef Stretch* stretches
    cdef Piece* pieces  # the last placement
    cdef Py_ssize_t piece_count

    def __cinit__(self, list described not None):
        """Each is (cpus, threads, memory, weight, the count of each type of GPU by its number)."""
        cdef Node* node
        cdef Py_ssize_t at, k
        self.size = len(described)
        self.nodes = <Node*>zeroed(self.size, sizeof(Node))
        self.free = <Room*>zeroed(self.size, sizeof(Room))
        self.future = <Room*>zeroed(self.size, sizeof(Room))
        self.ahead = <Room*>zeroed(self.size, sizeof(Room))
        self.offers = <int32_t*>zeroed(self.size, sizeof(int32_t))
        self.stretches = <Stretch*>zeroed(self.size, sizeof(Stretch))
        self.pieces = <Piece*>zeroed(self.size, sizeof(Piece))
        for at in range(self.size):
            node = self.nodes + at
            node.whole.cpus, threads, node.whole.mem, node.weight, gpus = described[at]
            node.threads = max(threads, 1)
            for k, (kind, count) in zip(range(GPU_TYPES), gpus.items()):
                node.types[k], node.whole.by_type[k] = kind, count
                node.whole.gpus += node.whole.by_type[k]
            self.free[at] = node.whole
            self.cpus += node.whole.cpus
        self.threads = max([1] + [self.nodes[at].threads for at in range(self.size)])
        self.threads *= all([self.threads % self.nodes[at].threads == 0 for at in range(self.size)])

    def __dealloc__(self):
        PyMem_Free(self.nodes)
        PyMem_Free(self.free)
        PyMem_Free(self.future)
        PyMem_Free(self.ahead)
        PyMem_Free(self.offers)
        PyMem_Free(self.stretches)
        PyMem_Free(self.pieces)

    cdef inline bint keeps_the_cpus_of(self, Demand demand) noexcept:
        """Whether any placement gives it just those that it asks for."""
        cdef int32_t each = demand.cpus if demand.spills else demand.cpus_each
        if demand.is_exclusive or not self.threads or each % self.threads:
            return False
        return self.threads == 1 if demand.spills else <int64_t>each * demand.count == demand.cpus

    cdef inline Room* copy_of_free(self) noexcept:
        memcpy(self.future, self.free, self.size * sizeof(Room))
        return self.future

    cdef inline int32_t offer(self, Demand demand, const Room* rooms, Py_ssize_t at) noexcept:
        """The cpus that a node offers, or 0 if it doesn't qualify."""
        cdef const Room* room = rooms + at
        cdef const Node* node = self.nodes + at
        cdef int32_t cpus = room.cpus, gpus = 0
        cdef int k
        if cpus < demand.cpus_each or room.mem < demand.mem or room.gpus < demand.gpus:
            return 0
        if demand.is_exclusive and cpus < node.whole.cpus:
            return 0
        if demand.mem_a_cpu * cpus > room.mem:
            cpus = <int32_t>(room.mem / demand.mem_a_cpu) // node.threads * node.threads
        cdef int64_t need = rounded_up(demand.cpus_each, node.threads)
        if cpus < need:
            return 0
        if not demand.gpus:
            return cpus
        for k in range(GPU_TYPES if demand.gpu_type != ANY_TYPE else 0):
            gpus += room.by_type[k] if node.types[k] == demand.gpu_type else 0
        return <int32_t>need if demand.gpu_type == ANY_TYPE or gpus >= demand.gpus else 0

    cdef bint has_room(self, Demand demand, const Room* rooms, Mask among) noexcept:
        """Whether `place` would succeed. `among` is within the demand's nodes."""
        cdef int64_t cpus = 0, count = 0
        cdef int32_t offer
        cdef Py_ssize_t run
        cdef uint64_t word
        for run in range(among.runs):
            word = among.within(run)
            while word:
                if offer := self.offer(demand, rooms, 64 * run + scan.pop_lowest(&word)):
                    cpus, count = cpus + offer, count + 1
                    if count >= demand.count and cpus >= demand.cpus:
                        return True
        return False

    cdef Py_ssize_t find_stretches(self, Demand demand, const Room* rooms, Mask among) noexcept:
        cdef Stretch* last = NULL
        cdef Py_ssize_t count = 0, run, at
        cdef uint64_t word
        for run in range(among.runs):
            word = among.within(run)
            while word:
                at = 64 * run + scan.pop_lowest(&word)
                self.offers[at] = self.offer(demand, rooms, at)
                if not self.offers[at]:
                    continue
                if (
                    last == NULL or last.first + last.size != at
                    or self.nodes[at].weight != self.nodes[last.first].weight
                ):
                    last, count = self.stretches + count, count + 1
                    last[0] = Stretch(<int32_t>at, 0, 0)
                last.size += 1
                last.cpus += self.offers[at]
        return count

    cdef Stretch* best_stretch(self, Py_ssize_t count, int64_t nodes, int64_t cpus) noexcept:
        """For so many more nodes and cpus; or NULL if all have been used."""
        cdef Stretch* best = NULL
        cdef Stretch* each
        cdef bint suffices, best_suffices = False, is_better
        cdef Py_ssize_t i
        for i in range(count):
            each = self.stretches + i
            if not each.size:
                continue
            suffices = each.size >= nodes and each.cpus >= cpus
            if best == NULL or self.nodes[each.first].weight != self.nodes[best.first].weight:
                is_better = best == NULL or (
                    self.nodes[each.first].weight < self.nodes[best.first].weight
                )
            elif suffices:
                is_better = not best_suffices or each.cpus < best.cpus
            else:
                is_better = each.cpus > best.cpus
            if is_better:
                best, best_suffices = each, suffices
        return best

    cdef bint place(self, Demand demand, const Room* rooms, Mask among) noexcept:
        """Fills `pieces`."""
        cdef Py_ssize_t stretches = self.find_stretches(demand, rooms, among), at, smallest
        cdef int64_t nodes = demand.count, cpus = demand.cpus
        cdef const int32_t* offers = self.offers
        cdef Stretch* stretch
        self.piece_count = 0
        while nodes > 0 or cpus > 0 and demand.spills:
            if (stretch := self.best_stretch(stretches, nodes, cpus)) == NULL:
                return False
            smallest = -1
            for at in range(stretch.first, stretch.first + stretch.size * (nodes <= 1)):
                if offers[at] >= cpus and (smallest < 0 or offers[at] < offers[smallest]):
                    smallest = at
            at = stretch.first if smallest < 0 else smallest
            while at < stretch.first + stretch.size and (nodes > 0 or cpus > 0 and demand.spills):
                cpus -= self.take(demand, rooms, at, cpus)
                nodes, at = nodes - 1, at + 1
            stretch.size = 0
        return True

    cdef int64_t take(self, Demand demand, const Room* rooms, Py_ssize_t at, int64_t cpus) noexcept:
        """Adds a piece, and gives how many of the job's cpus that covers."""
        cdef const Node* node = self.nodes + at
        cdef Piece* piece = self.pieces + self.piece_count
        cdef int64_t covered = demand.cpus_each, mem
        cdef int32_t gpus = demand.gpus
        cdef int k
        if demand.spills:
            covered = min(self.offers[at], max(cpus, 1))
        self.piece_count += 1
        memset(piece, 0, sizeof(Piece))
        piece.node, piece.taken.gpus = <int32_t>at, gpus
        piece.taken.cpus = node.whole.cpus
        if not demand.is_exclusive:
            piece.taken.cpus = rounded_up(covered, node.threads)
        mem = demand.mem + <int64_t>min(demand.mem_a_cpu * piece.taken.cpus, MOST_AMOUNT)
        piece.taken.mem = min(mem, rooms[at].mem)
        for k in range(GPU_TYPES if gpus else 0):
            if demand.gpu_type == ANY_TYPE or node.types[k] == demand.gpu_type:
                piece.taken.by_type[k] = min(gpus, <int32_t>rooms[at].by_type[k])
                gpus -= piece.taken.by_type[k]
        return covered

    cdef Mask placed_nodes(self):
        cdef Mask nodes = new_mask(self.size, False)
        cdef Py_ssize_t i
        for i in range(self.piece_count):
            nodes.add(self.pieces[i].node)
        return nodes

    cdef inline int32_t placed_cpus(self) noexcept:
        cdef int64_t cpus = 0
        cdef Py_ssize_t i
        for i in range(self.piece_count):
            cpus += self.pieces[i].taken.cpus
        return <int32_t>min(cpus, INT32_MAX)
