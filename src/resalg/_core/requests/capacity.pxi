# How many times `take` would succeed in a row, without taking the copies one by one.
#
# Names don't compete, so each want has a capacity of its own and the least decides. Every
# function here stops counting at `bound`.

cdef wide UNLIMITED = <wide>1 << 100
cdef Py_ssize_t MAX_BLOCK_STEPS = 2_000_000  # for more members than there are TCP ports
cdef wide ALL_PORTS = 65_536


cdef wide volume_capacity(Resources offer, Request request, Want want, wide bound) except -1:
    cdef Sources span = sources_of(offer, want)
    cdef Entry* entry
    cdef dict times_wanted = {}
    cdef wide copies
    for volume in want.volumes:
        times_wanted[volume] = times_wanted.get(volume, 0) + 1
    for volume, times in times_wanted.items():
        copies = 0
        entry = span.start
        while entry < span.end and copies < UNLIMITED:
            if special_rank(entry.kind, request, want, <SpecialWant>volume) >= 0:
                copies += UNLIMITED if flags_of(entry) & SHARED else entry.value.amount
            entry += 1
        if copies < UNLIMITED:
            bound = min(bound, copies // <int64_t>times)
    return bound


cdef wide disk_rounds(Packed rest, Request request, Want want, tuple disks, wide bound) except -1:
    """Serve `disks` from a working copy round after round, and return how many rounds succeed.

    A round is served for real, then repeated in one step for as long as its choices can't change.
    """
    cdef wide rounds = 0, repeats
    cdef Entry* source
    cdef SpecialWant disk
    cdef list choices
    cdef dict rates  # position to what one round takes from it
    cdef Py_ssize_t position
    while rounds < bound:
        choices, rates = [], {}
        for disk in disks:
            source = special_source(rest, request, want, disk)
            if source == NULL:
                return rounds
            position, share = source - rest.entries, special_share(source, disk)
            source.value.amount -= share
            rates[position] = rates.get(position, 0) + share
            choices.append((disk, position, share))
        repeats = min(bound - rounds - 1, steady_rounds(rest, request, want, choices, rates))
        for position, rate in rates.items():
            rest.entries[position].value.amount -= <int64_t>repeats * <int64_t>rate
        rounds += 1 + repeats
    return rounds


cdef wide steady_rounds(
    Packed rest, Request request, Want want, list choices, dict rates
) except -1:
    """How many more rounds are sure to make the choices of the round just served."""
    cdef dict rooms = {
        at: rest.entries[<Py_ssize_t>at].value.amount + rate for at, rate in rates.items()
    }
    steady = min([rooms[at] // rate for at, rate in rates.items()]) - 1
    for disk, chosen, share in choices:
        if type(disk) is PathDisk:
            # Another disk that is draining faster would become the tighter fit.
            for rival, rate in rates.items():
                if rate > rates[chosen] and rooms[rival] >= share and special_rank(
                    rest.entries[<Py_ssize_t>rival].kind, request, want, <SpecialWant>disk
                ) >= 0:
                    lead = max(rooms[rival] - rooms[chosen] - 1, 0)
                    steady = min(steady, lead // (rate - rates[chosen]))
        rooms[chosen] -= share
    return <int64_t>steady


cdef wide times_served(Resources offer, Request request, Want want, SpecialWant disk) noexcept:
    """How often one disk want can be served when no other competes with it."""
    cdef Sources span = sources_of(offer, want)
    cdef wide times = 0
    while span.at < span.end:
        if special_rank(span.at.kind, request, want, disk) >= 0:
            if disk_room(span.at) >= disk.amount:
                times += span.at.value.amount // special_share(span.at, disk)
        span.at += 1
    return times


cdef wide disk_capacity(Resources offer, Request request, Want want, wide bound) except -1:
    if want.volumes:
        bound = volume_capacity(offer, request, want, bound)
    for disks in (want.whole_disks, want.path_disks):
        if not disks:
            continue
        if disks.count(disks[0]) == len(disks):
            bound = min(bound, quotient(times_served(offer, request, want, disks[0]), len(disks)))
        else:
            bound = disk_rounds(working_copy(offer), request, want, disks, bound)
    return bound


@cython.final
@cython.internal
cdef class BlockRounds:
    """Counts rounds of blocks and then any members, all from one name's ranges.

    Greedy choices have no closed form, but on a long interval they soon repeat, shifted along.
    The rounds are played until they do, and the repeats are skipped.
    """

    cdef list pools  # the eligible Ranges, in the order they are drawn on
    cdef tuple blocks
    cdef wide any_count
    cdef wide spare  # members that no block can use, and that counts would take next
    cdef wide from_pools  # how many counted members had to come from the pools so far
    cdef Py_ssize_t steps
    cdef bint is_limited

    cdef int remove(self, Ranges members) except -1:
        cdef Py_ssize_t i
        for i in range(len(self.pools)):
            self.steps += 1 + ((<Ranges>self.pools[i]).length >> 6)
            self.pools[i] = ranges_difference(self.pools[i], members)

    cdef bint play(self) except -1:
        cdef Block block
        cdef wide needed = self.any_count - min(self.any_count, self.spare)
        for block in self.blocks:
            run = None
            for pool in self.pools:
                run = ranges_lowest_run(<Ranges>pool, block.size, block.align)
                if run is not None:
                    break
            if run is None:
                return False
            self.remove(run)
        self.spare -= self.any_count - needed
        self.from_pools += needed
        for i in range(len(self.pools)):
            if needed:
                lowest = ranges_lowest(self.pools[i], needed)
                needed -= ranges_size(lowest)
                self.remove(lowest)
        return needed == 0

    cdef bint is_dead(self, Interval* item) noexcept:
        for block in self.blocks:
            if intervals.runs_within(item, (<Block>block).size, (<Block>block).align):
                return False
        return True

    cdef int retire_dead_front(self) except -1:
        """Turn leading intervals that no block fits into `spare`, which mustn't count twice."""
        cdef Ranges front
        cdef Py_ssize_t dead
        while self.pools:
            front, dead = self.pools[0], 0
            while dead < front.length and self.is_dead(front.items + dead):
                dead += 1
            self.spare += intervals.member_total(front.items, front.items + dead)
            if dead < front.length:
                if dead:
                    self.pools[0] = ranges_from(front.items + dead, front.length - dead, False)
                break
            del self.pools[0]

    cdef wide run(self, bint disjoint, wide bound) except -1:
        cdef wide rounds = 0, behind, repeats, shift, gain
        cdef Ranges front
        cdef dict seen = {}
        period = lcm(*[(<Block>block).align for block in self.blocks])
        while rounds < bound and self.play():
            rounds += 1
            if self.is_limited and self.steps > MAX_BLOCK_STEPS:
                raise LimitExceeded(
                    "the capacity for this mix of blocks on one name takes too long to work out"
                )
            if disjoint or not self.any_count:
                self.retire_dead_front()
            if not disjoint or not self.pools:
                continue
            # The same key means that only the first interval has changed, by whole periods.
            front = self.pools[0]
            behind = -(<wide>(front.items.last - front.items.first) + 1)
            for pool in self.pools:
                behind += ranges_size(<Ranges>pool)
            key = (front.items.last, int_of(behind), <object>front.items.first % period)
            now = (int_of(rounds), front.items.first, int_of(self.spare), int_of(self.from_pools))
            then = seen.get(key)
            seen[key] = now
            if then is None or then[1] == now[1]:
                continue
            if now[2] == then[2] or now[2] > then[2] and now[3] == then[3]:
                shift, gain = wide_of(now[1] - then[1]), wide_of(now[2] - then[2])
                repeats = (front.items.last - front.items.first) // shift
                if repeats:
                    self.remove(ranges_lowest(front, repeats * shift))
                    self.spare += repeats * gain
                    rounds += repeats * wide_of(now[0] - then[0])
                seen.clear()
        return min(rounds, bound)


cdef wide block_capacity(
    Resources offer, Request request, Want want, wide available, wide bound
) except -1:
    cdef Sources walk = sources_of(offer, want)
    cdef Entry* source = next_source(&walk, request, want)
    cdef Block block = want.blocks[0]
    cdef list pools = []
    cdef wide listed = 0, runs = 0
    cdef Ranges pool
    cdef Py_ssize_t i
    while source != NULL and flags_of(source) & RANGES:
        pools.append(<object>source.value.members)
        listed += ranges_size(<Ranges>source.value.members)
        source = next_source(&walk, request, want)
    cdef bint disjoint = listed * UNIT == available
    if disjoint and not want.amount and want.blocks.count(block) == len(want.blocks):
        for pool in pools:
            for i in range(pool.length):
                runs += intervals.runs_within(pool.items + i, block.size, block.align)
        return min(bound, quotient(runs, len(want.blocks)))
    cdef BlockRounds rounds = BlockRounds.__new__(BlockRounds)
    rounds.pools, rounds.blocks, rounds.any_count = pools, want.blocks, want.amount // UNIT
    rounds.is_limited = available > ALL_PORTS * UNIT
    return rounds.run(disjoint, bound)


cdef bint fits_once(Resources offer, Request request, Want want) except -1:
    """Whether a want's members, and then its blocks and count, can be served."""
    cdef Carving carving = carving_of(offer)
    cdef Builder taken = new_builder()
    if want.members is not None:
        carving.serve_members(request, want, taken)
    for block in want.blocks:
        carving.serve_block(request, want, <Block>block, taken)
    carving.serve_amount(request, want, taken)
    return carving.missing is None


cdef wide want_capacity(Resources offer, Request request, Want want, wide bound) except -1:
    cdef wide available = want_drawable(offer, request, want)
    if want.floor:
        bound = min(bound, quotient(available, want.floor))
    if want.simple or bound == 0:
        return bound
    if want.members is not None or want.blocks and bound == 1:
        bound = fits_once(offer, request, want)  # exact members can be handed out only once
    elif want.blocks:
        bound = block_capacity(offer, request, want, available, bound)
    return disk_capacity(offer, request, want, bound) if want.plain is DISK else bound


cdef object consumes_nothing():
    return ResourceError("the request consumes nothing, so any number of copies would fit")


cdef int require_consumption(Request request) except -1:
    if not request.wants:
        raise consumes_nothing()


cdef wide request_capacity(Resources offer, Request request) except -1:
    cdef wide copies = UNLIMITED
    cdef Want want
    for want in request.wants:  # the cheap bounds first, to cut the others' work short
        if want.simple:
            copies = want_capacity(offer, request, want, copies)
    if not request.simple:
        for want in request.wants:
            if not want.simple:
                copies = want_capacity(offer, request, want, copies)
    if copies == UNLIMITED:
        raise consumes_nothing()
    return copies


cdef wide want_leftover(Resources offer, Request request, Want want, wide copies) except -1:
    """The thousandths that a want could still draw on after `copies`, which must fit."""
    cdef wide left = 0
    cdef Packed rest
    cdef Sources span
    if want.floor:
        left = want_drawable(offer, request, want) - copies * want_floor(want)
    for disks in (want.whole_disks, want.path_disks):
        if not disks:
            continue
        rest = working_copy(offer)
        disk_rounds(rest, request, want, disks, copies)
        span = sources_of(rest, want)
        while span.at < span.end:
            for disk in disks:
                if special_rank(span.at.kind, request, want, <SpecialWant>disk) >= 0:
                    left += entry_quantity(span.at)
                    break
            span.at += 1
    return left
