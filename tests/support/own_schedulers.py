"""The built-in schedulers, written again on Simulation."""

from resalg import Simulation


def longest_estimates(trace):
    """For the first of some jobs that start together, the longest of theirs."""
    longest = {}
    for group, estimate in zip(trace.together, trace.estimate, strict=True):
        longest[group] = max(longest.get(group, 0), estimate)
    pairs = zip(trace.together, trace.estimate, strict=True)
    return [estimate if group is None else longest[group] for group, estimate in pairs]


def in_fair_order(simulation, jobs, tasks, paths):
    accounts = simulation.cluster().accounts
    waiting = {paths[job]: tasks[job] for job in reversed(jobs)}
    for path in {*accounts.order(), *waiting}:
        accounts.set(path, waiting=waiting.get(path, False))
    turns = {path: turn for turn, path in enumerate(accounts.order())}
    return sorted(jobs, key=lambda job: turns[paths[job]])


def by_a_scheduler_in_python(cluster, trace, order, backfill, policy):
    simulation, estimates = Simulation(cluster, trace, policy), longest_estimates(trace)
    tasks, paths = trace.tasks, [path or "" for path in trace.account]

    def queue():
        jobs = simulation.waiting.tolist()
        if order == "fair":
            return in_fair_order(simulation, jobs, tasks, paths)
        keys = {"fcfs": None, "sjf": estimates}[order] if isinstance(order, str) else order
        return jobs if keys is None else sorted(jobs, key=keys.__getitem__)

    while simulation.advance():
        while (jobs := queue()) and simulation.start(jobs[0]):
            pass
        if not (jobs and backfill):
            continue
        head, *others = jobs
        if backfill == "conservative":
            simulation.reserve(head)
        elif backfill != "greedy":
            simulation.promise(head)
        if backfill == "shortest":
            others.sort(key=estimates.__getitem__)
        for job in others:
            if not simulation.start(job) and backfill == "conservative":
                simulation.reserve(job)
    return simulation.result().start
