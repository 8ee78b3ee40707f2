# Cells: the rules of `within` for one agent.

from resalg._core cimport (
    MEMBERS, REVOCABLE, Kind, Ranges, Request, Resources, Want, confined, drawable,
    drawable_members, exact_text, int_of, plain_kind, plain_of, request_capacity, selected,
    unallocated,
)


@cython.no_gc
cdef class Level:
    def __cinit__(self, str name not None, tuple listed not None):
        cdef Resources cell, every = Resources.sum(listed)
        cdef Py_ssize_t i
        if member_count(every) < sum([int_of(member_count(cell)) for cell in listed]):
            raise InvalidResource(f"the cells of {shown(name)} overlap")
        self.name, self.listed = name, listed
        self.names = tuple([<Kind>plain_of(every.entries + i) for i in range(every.length)])
        cells = []
        for cell in listed:
            members = {
                <Kind>plain_of(cell.entries + i): <object>cell.entries[i].value.members
                for i in range(cell.length)
            }
            cells.append(tuple([members.get(plain) for plain in self.names]))
        self.cells = tuple(cells)

    cdef inline Py_ssize_t place_of(self, Kind plain) noexcept:
        """Among its names, or -1."""
        cdef Py_ssize_t k
        for k in range(len(self.names)):
            if PyTuple_GET_ITEM(self.names, k) == <PyObject*>plain:
                return k
        return -1


@cython.no_gc
cdef class Needs:
    pass


cdef Resources bare_members(Resources held):
    return unallocated(minus(held, selected(held, MEMBERS, 0))).to_unreserved()


cdef Resources checked_cell(object given, str level):
    cdef Resources cell = coerced(given, f"a cell of {shown(level)}")
    if not cell or selected(cell, MEMBERS, 0) or selected(cell, REVOCABLE, REVOCABLE):
        raise InvalidResource(
            f"a cell of {shown(level)} lists members, such as gpus:[0-3], not {shown(str(cell))}"
        )
    return bare_members(cell)


cdef dict recent_layouts = {}  # so that like agents share their levels
cdef Py_ssize_t MAX_RECENT_LAYOUTS = 256


cdef Hardware checked_cells(object given):
    """With no open device; or None if there are no levels."""
    if not isinstance(given, Mapping):
        raise wrong_type("cells", "a mapping of level to a list of cells", given)
    layout = []
    for name, cells in given.items():
        name = sys.intern(exact_text(name, "a level's name"))
        if not isinstance(cells, (list, tuple)):
            raise wrong_type(f"the cells of {shown(name)}", "a list", cells)
        if not cells:
            raise InvalidResource(f"the level {shown(name)} has no cells")
        layout.append((name, tuple([checked_cell(cell, name) for cell in cells])))
    key = tuple(layout)
    found = recent_layouts.get(key)
    if found is None and key:
        if len(recent_layouts) >= MAX_RECENT_LAYOUTS:
            recent_layouts.clear()
        levels = tuple([Level(name, listed) for name, listed in key])
        found = recent_layouts[key] = hardware_of(NO_DEVICES, levels)
    return found


cdef int check_cells_exist(Hardware hardware, Resources total) except -1:
    cdef Level level
    for level in levels_in(hardware):
        if unknown := Resources.sum(level.listed) - bare_members(total):
            raise InvalidResource(
                f"the cells of {shown(level.name)} list {shown(str(unknown))}, which it lacks"
            )


cdef inline wide common_in_ranges(Ranges a, Ranges b) noexcept:
    cdef const Interval* x = a.items
    cdef const Interval* y = b.items
    cdef const Interval* x_end = x + a.length
    cdef const Interval* y_end = y + b.length
    cdef wide count = 0
    while x < x_end and y < y_end:
        if x.first <= y.last and y.first <= x.last:
            count += <wide>(min(x.last, y.last) - max(x.first, y.first)) + 1
        if x.last < y.last:
            x += 1
        else:
            y += 1
    return count


cdef wide common_count(object a, object b) except -1:
    """Of two sets of members, either of which may be None."""
    if type(a) is Ranges and type(b) is Ranges:
        return common_in_ranges(<Ranges>a, <Ranges>b)
    return len(a & b) if type(a) is frozenset and type(b) is frozenset else 0


cdef wide drawable_in(
    Level level, tuple cell, Resources free, Kind plain, str role, tuple labels
) except -1:
    """What a plain amount could draw on within a cell."""
    cdef Py_ssize_t k = level.place_of(plain)
    if k < 0:
        return drawable(free, <PyObject*>plain, role, labels, False)
    open_members = drawable_members(free, <PyObject*>plain, role, labels, False)
    return UNIT * common_count(open_members, <object>PyTuple_GET_ITEM(cell, k))


cdef dict devices_in(Row row, Kind plain, Level level, tuple cell):
    """The open ones, by key. Without a level, or if it doesn't list the name, that is all."""
    cdef dict devices = devices_of(row, plain)
    cdef Py_ssize_t k = -1 if level is None or not devices else level.place_of(plain)
    if k < 0:
        return devices
    return {key: each for key, each in devices.items() if is_among((<Device>each).member, cell[k])}


cdef int64_t copies_in_cell(
    Row row, Resources free, Request request, Needs needs, Level level, tuple cell
) except -1:
    cdef Resources offer = confined(free, level.names, cell)
    cdef int64_t copies = INT64_MAX
    cdef Share share
    if request.wants:
        copies = saturated(request_capacity(offer, request))
    for share in needs.shares:
        devices = devices_in(row, share.plain, level, cell)
        copies = min(copies, share_capacity(row, offer, share, devices))
    return copies


cdef int64_t share_room_in(
    Row row, Level level, tuple cell, Kind plain, str role, tuple labels, wide* in_all
) except -1:
    """The largest share that fits in a cell. `in_all`, unless NULL, gets all its devices' room."""
    cdef Py_ssize_t k = level.place_of(plain)
    cdef int64_t largest, room
    cdef wide total = FINER * drawable_in(level, cell, row.free, plain, role, labels)
    largest = WHOLE if total >= WHOLE else 0
    if largest and in_all == NULL:
        return largest
    for device in devices_of(row, plain).values():
        if k < 0 or is_among((<Device>device).member, cell[k]):
            room = room_on(row, <Device>device, plain, role, labels)
            largest, total = max(largest, room), total + room
    if in_all != NULL:
        in_all[0] = total
    return largest


cdef double slack_in(Row row, Request request, Needs needs, Level level, tuple cell) except -2:
    """The sum of free / total over what a task asks of the cell; or -1 if it has no room.

    The task is known to fit the whole agent.
    """
    cdef double slack = 0
    cdef Py_ssize_t k
    cdef wide free = 0
    cdef PyObject* plain
    if request.bare is None and request.wants:
        if not copies_in_cell(row, row.free, request, needs, level, cell):
            return -1
    for want in request.wants:
        plain = <PyObject*>(<Want>want).plain
        if (k := level.place_of(<Kind>plain)) >= 0 and not (<Want>want).revocable:
            free = drawable_in(level, cell, row.free, <Kind>plain, request.role, request.labels)
            if free < (<Want>want).floor:
                return -1
            slack += as_double(free) / (UNIT * size_of(<object>PyTuple_GET_ITEM(cell, k)))
    for share in needs.shares:
        plain = <PyObject*>(<Share>share).plain
        room = share_room_in(row, level, cell, <Kind>plain, request.role, request.labels, &free)
        if room < (<Share>share).amount:
            return -1
        if (k := level.place_of(<Kind>plain)) >= 0:
            slack += as_double(free) / (WHOLE * size_of(cell[k]))
    return slack


cdef inline double size_of(object members) except -1:
    """At least 1."""
    if type(members) is Ranges and (<Ranges>members).known_size:
        return (<Ranges>members).known_size
    return max(as_double(common_count(members, members)), 1)


cdef tuple fullest_cell(Row row, Request request, Needs needs, Level level):
    """Of those with room, and the first of equals; or None."""
    cdef double least = INFINITY, slack
    cdef tuple best = None
    for cell in level.cells:
        slack = slack_in(row, request, needs, level, <tuple>cell)
        if 0 <= slack < least:
            best, least = <tuple>cell, slack
    return best


cdef bint has_a_cell_for(Row row, Request request, Needs needs) except -1:
    """For a task that fits the whole agent. One without `within` needs none."""
    if needs is None or needs.within is None:
        return True
    cdef Level level = level_of(row, needs.within)
    if level is not None:
        for cell in level.cells:
            if slack_in(row, request, needs, level, <tuple>cell) >= 0:
                return True
    return False


cdef int64_t copies_in_cells(Row row, Resources free, Request request, Needs needs) except -1:
    """It overstates only where a name that the cells don't list runs out first."""
    cdef Level level = level_of(row, needs.within)
    cdef wide copies = 0
    for cell in () if level is None else level.cells:
        copies += copies_in_cell(row, free, request, needs, level, <tuple>cell)
    return saturated(copies)


cdef int64_t copies_allowed(Row row, Resources free, Request request, Needs needs) except -1:
    """By the needs. The request's own capacity on the whole agent may be lower."""
    cdef int64_t copies = INT64_MAX
    cdef Share share
    for share in needs.shares:
        copies = min(copies, share_capacity(row, free, share, devices_of(row, share.plain)))
    if needs.within is None or not copies:
        return copies
    return min(copies, copies_in_cells(row, free, request, needs))


cdef int64_t copies_up_to(
    int64_t most, Row row, Resources free, Request request, Needs needs
) except -1:
    """Of a request with its needs. The row is read only if there are needs."""
    if request.wants:
        most = min(most, saturated(request_capacity(free, request)))
    if most and needs is not None:
        return min(most, copies_allowed(row, free, request, needs))
    return most


SELDOM_IN_CELLS = (plain_kind("mem"), plain_kind("disk"), PORTS)
cdef int64_t MOST_EXACT_CONDITION = 8 * UNIT  # larger ones are rounded, so that columns are few


cdef Needs needs_for(Request request, tuple shares, str within):
    if shares is None and within is None:
        return None
    cdef Needs needs = Needs.__new__(Needs)
    needs.shares, needs.within = shares or (), None if within is None else sys.intern(within)
    if within is None:
        return needs
    needs.plain_detail = needs.within, (), ()
    asked = [pair for pair in amounts_wanted(request).items() if pair[0] not in SELDOM_IN_CELLS]
    if asked and len(asked) + len(needs.shares) > 1:
        (first, wanted), *others = asked
        amounts = tuple([(plain, rounded_down(amount)) for plain, amount in others])
        rooms = tuple([((<Share?>each).plain, in_twelfths(each)) for each in needs.shares])
        needs.joint_term = first, (needs.within, amounts, rooms), wanted
        needs.joint_covers = request if amounts == tuple(others) else None
    return needs


cdef object rounded_down(object amount):
    return amount if amount <= MOST_EXACT_CONDITION else UNIT << (amount // UNIT).bit_length() - 1


cdef int64_t in_twelfths(Share share) noexcept:
    """Rounded down likewise, but halves, thirds, quarters and sixths stay as they are."""
    return max(min((share.amount + 1) * 12 // WHOLE * WHOLE // 12, share.amount), 1)
