# From the arrays that _api/replay.py prepares to an event loop that is ready to run.


cdef object own_array(object values, object dtype, Py_ssize_t size, int64_t below):
    """A private copy. With `below` above 0 it holds int32 indexes, which must be within that."""
    array = np.array(values, dtype)
    cdef bint is_sound = array.shape == (size,)
    cdef const uint32_t* indexes = <uint32_t*>data_of(array)
    cdef Py_ssize_t i
    for i in range(size if is_sound and below else 0):
        is_sound &= indexes[i] < below
    if not is_sound:
        raise ValueError("a trace's arrays don't match")
    return array


cdef Jobs jobs_of(tuple times, object rank, object shape_codes, list shapes):
    cdef Jobs jobs = Jobs.__new__(Jobs)
    jobs.size, jobs.shapes = len(shape_codes), shapes
    jobs.arrays = (
        *[own_array(each, np.float64, jobs.size, 0) for each in times],
        own_array(rank, np.int32, jobs.size, 0),
        own_array(shape_codes, np.int32, jobs.size, len(shapes)),
    )
    jobs.submit = <double*>data_of(jobs.arrays[0])
    jobs.runtime = <double*>data_of(jobs.arrays[1])
    jobs.estimate = <double*>data_of(jobs.arrays[2])
    jobs.rank = <int32_t*>data_of(jobs.arrays[3])
    jobs.shape_codes = <int32_t*>data_of(jobs.arrays[4])
    return jobs


cdef list shapes_of(Floor floor, list units, list described, dict lines):
    """`described` has (unit, count, account). This fills `lines`, unless that is None."""
    cdef list shapes = []
    cdef JobShape shape
    for unit, count, path in described:
        shape = JobShape.__new__(JobShape)
        shape.unit, shape.count = <Unit?>units[unit], whole_number(count, "a count", 1, PLENTY)
        if path is not None or lines is not None:
            shape.account = open_account(floor.store, path_text(path or ""))
        if lines is not None:
            shape.line = lines.setdefault(shape.account.path, len(lines))
        shape.fit_at = shape.spared_at = -1
        shape.can_start = floor.fits(shape)
        shapes.append(shape)
        check_interrupt(len(shapes))
    return shapes


cdef type forecast_for(Floor floor, list units):
    """The quickest that will do."""
    cdef Agents agents = floor.store.agents
    cdef Py_ssize_t slot
    if floor.has_limits or not all([(<Unit?>unit).is_local for unit in units]):
        return ForecastByTrial
    if any([needs_of((<Unit?>unit).task) for unit in units]):
        return ForecastByRows
    is_simple = all([agents.has_simple_books(slot) for slot in range(agents.slots())])
    return ForecastByAmounts if is_simple else ForecastByRows


def replay(
    Engine engine not None, tasks, list described not None, tuple times not None, shape_codes, rank,
    members, policy, bint is_fair, backfill, report,
):
    """When each job started, or NaN. Nobody may share the engine, nor use it if this raises."""
    cdef Store store = engine.guard.store
    tasks, requests = engine.with_requests(tasks)
    cdef Loop loop = Loop.__new__(Loop)
    cdef Account account
    cdef bint has_rules = store.tasks.imposing or any([getattr(t, "rules", ()) for t in tasks])
    cdef list units = [new_unit(store, t, r, has_rules) for t, r in zip(tasks, requests)]
    for account in book_in(store).accounts() if is_fair else ():
        store.accounts.set_waiting(account, False)
    loop.floor, loop.backfill = Floor(store, checked_policy(policy)), BACKFILLS[backfill]
    loop.lines, loop.turns = {} if is_fair else None, Ints()
    shapes = shapes_of(loop.floor, units, described, loop.lines)
    loop.jobs = jobs_of(times, rank, shape_codes, shapes)
    loop.turns.pad(len(loop.lines or ()), 0)
    loop.backlog = Backlog(loop.jobs, max(loop.turns.length, 1))
    loop.bookings, loop.ends, loop.expiries = [None] * loop.jobs.size, Heap(), Heap()
    if loop.backfill != NO_BACKFILL:
        members = own_array(members, np.int32, loop.jobs.size, loop.jobs.size)
        loop.backlog.index_shapes(members)
    if loop.backfill in (EASY, SHORTEST_FIRST):
        loop.forecast = forecast_for(loop.floor, units)(loop.floor, loop.jobs, loop.bookings)
    starts = np.full(loop.jobs.size, np.nan)
    loop.starts = <double*>data_of(starts)
    loop.run(report)
    return starts


def shares_as_use(Engine engine not None, task):
    """A task's shares, under each name that an account would be charged, rounded down."""
    return Quantities.sum([
        Quantities({(<Kind?>charged).name: amount_text(amount // FINER)})
        for plain, amount in shares_by_name(checked_task(task, "a task")).items()
        for charged in engine.conventions.names_charged_for(plain)
    ])
