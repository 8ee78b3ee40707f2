# From the arrays that _api/replay.py prepares to an event loop that is ready to run.


cdef object own_array(object values, object dtype, Py_ssize_t size, int64_t below):
    """A private copy. With `below` above 0 it holds indexes, which must be within that."""
    array = np.array(values, dtype)
    if array.shape != (size,) or below and size and not 0 <= array.min() <= array.max() < below:
        raise ValueError("a trace's arrays don't match")
    return array


cdef Jobs jobs_of(tuple times, object rank, object shape, list gangs):
    cdef Jobs jobs = Jobs.__new__(Jobs)
    jobs.size, jobs.gangs = len(shape), gangs
    jobs.arrays = (
        *[own_array(each, np.float64, jobs.size, 0) for each in times],
        own_array(rank, np.int32, jobs.size, 0), own_array(shape, np.int32, jobs.size, len(gangs)),
    )
    jobs.submit = <double*>data_of(jobs.arrays[0])
    jobs.runtime = <double*>data_of(jobs.arrays[1])
    jobs.estimate = <double*>data_of(jobs.arrays[2])
    jobs.rank, jobs.shape = <int32_t*>data_of(jobs.arrays[3]), <int32_t*>data_of(jobs.arrays[4])
    return jobs


cdef list gangs_of(Floor floor, list units, list shapes, dict lines):
    """`shapes` has (unit, count, account). This fills `lines`, unless that is None."""
    cdef list gangs = []
    cdef Gang gang
    for unit, count, path in shapes:
        gang = Gang.__new__(Gang)
        gang.unit, gang.count = <Unit?>units[unit], whole_number(count, "a count", 1, PLENTY)
        if path is not None or lines is not None:
            gang.account = open_account(floor.store, path_text(path or ""))
        if lines is not None:
            gang.line = lines.setdefault(gang.account.path, len(lines))
        gang.fit_at = gang.spared_at = -1
        gang.can_start = floor.fits(gang)
        gangs.append(gang)
        check_interrupt(len(gangs))
    return gangs


cdef type forecast_for(Floor floor, list units):
    """The quickest that will do."""
    cdef Agents agents = floor.store.agents
    cdef Py_ssize_t slot
    if floor.has_limits or not all([(<Unit?>unit).is_local for unit in units]):
        return ForecastByTrial
    if any([shares_wanted((<Unit?>unit).task) for unit in units]):
        return ForecastByRows
    is_simple = all([agents.has_simple_books(slot) for slot in range(agents.slots())])
    return ForecastByAmounts if is_simple else ForecastByRows


cdef object replayed(
    Store store, list tasks, list requests, list shapes, tuple times, shape, rank, members,
    Policy policy, bint is_fair, backfill, report,
):
    """When each job started, or NaN. The store is a copy that nobody else has."""
    cdef Loop loop = Loop.__new__(Loop)
    cdef Account account
    cdef bint has_rules = store.tasks.imposing or any([getattr(t, "rules", ()) for t in tasks])
    cdef list units = [new_unit(store, t, r, has_rules) for t, r in zip(tasks, requests)]
    for account in book_in(store).accounts() if is_fair else ():
        account.is_waiting = False
        store.accounts.configure(account, None)
    loop.floor, loop.backfill = Floor(store, policy), BACKFILLS[backfill]
    loop.lines, loop.turns = {} if is_fair else None, Ints()
    loop.jobs = jobs_of(times, rank, shape, gangs_of(loop.floor, units, shapes, loop.lines))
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


def replay(
    Engine engine not None, tasks, list shapes not None, tuple times not None, shape, rank, members, policy,
    bint is_fair, backfill, report,
):
    """Only for an engine that nobody shares. It is of no more use if this raises."""
    tasks, requests = engine.with_requests(tasks)
    return replayed(
        engine.guard.store, tasks, requests, shapes, times, shape, rank, members,
        checked_policy(policy), is_fair, backfill, report,
    )
