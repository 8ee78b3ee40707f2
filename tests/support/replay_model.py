"""The rules of a replay, one job at a time and with nothing kept between passes."""

import heapq
import math


class Model:
    """In the queue, the first of some jobs that start together stands for them all."""

    def __init__(self, cluster, trace, order, backfill, policy):
        self.cluster, self.trace = cluster.copy(), trace
        self.order, self.backfill, self.policy = order, backfill, policy
        self.tasks, self.accounts = trace.tasks, [path or "" for path in trace.account]
        self.queue, self.running, self.ends = [], {}, []
        self.starts, self.now, self.started = [math.nan] * len(trace), 0, 0
        groups = {}
        for job, group in enumerate(trace.together):
            groups.setdefault((job,) if group is None else group, []).append(job)
        self.parts = {jobs[0]: jobs for jobs in groups.values()}
        self.longest = {job: max(trace.estimate[jobs]) for job, jobs in self.parts.items()}

    def place_one(self, job, room=None):
        """Its tasks, or None. `room` has the most copies for each agent."""
        task, count, options = self.tasks[job], self.trace.count[job], {"policy": self.policy}
        options["account"] = self.accounts[job]
        if not (self.trace.apart[job] and count > 1) and room is None:
            placement = self.cluster.place([task] * count, atomic=True, **options)
            return [placement] if placement.placed.all() else None
        room = room or dict.fromkeys(self.cluster, 1)
        tasks = []
        for _ in range(count):
            among = [room[agent] > 0 for agent in self.cluster]
            if (running := self.cluster.start(task, among=among, **options)) is None:
                return None
            room[running.agent] -= 1
            tasks.append(running)
        return tasks

    def workable_order(self, job):
        """Of its parts, or None. One that finds no room goes first in the next try."""
        order = list(self.parts[job])
        for _ in self.parts[job]:
            with self.cluster.trial():
                refused = next((part for part in order if self.place_one(part) is None), None)
            if refused is None or refused == order[0]:
                return order if refused is None else None
            order.insert(0, order.pop(order.index(refused)))
        return None

    def place(self, job):
        return {part: self.place_one(part) for part in self.workable_order(job)}

    def fits(self, job, without=()):
        with self.cluster.trial():
            for other in without:
                for each in self.running[other][1]:
                    self.cluster.stop(each)
            return self.workable_order(job) is not None

    def due_by(self, time):
        return [job for job, (due, _) in self.running.items() if due <= time]

    def start(self, job, placed):
        for part in self.parts[job]:
            estimate, self.started = self.trace.estimate[part], self.started + 1
            self.starts[part], self.running[part] = self.now, (self.now + estimate, placed[part])
            end = self.now + min(self.trace.runtime[part], estimate)
            heapq.heappush(self.ends, (end, self.started, part))
        self.queue.remove(job)

    def stop(self, job):
        for each in self.running.pop(job, (0, ()))[1]:
            self.cluster.stop(each)

    def in_order(self):
        if not isinstance(self.order, str):
            return sorted(self.queue, key=lambda job: self.order[job])
        if self.order == "sjf":
            return sorted(self.queue, key=self.longest.get)
        if self.order == "fcfs":
            return list(self.queue)
        accounts = self.cluster.accounts
        waiting = {self.accounts[job]: self.tasks[job] for job in reversed(self.queue)}
        for path in {*accounts.order(), *waiting}:
            accounts.set(path, waiting=waiting.get(path, False))
        return sorted(self.queue, key=lambda job: accounts.order().index(self.accounts[job]))

    def spares(self, head, job, promise):
        with self.cluster.trial():
            self.place(job)
            return self.fits(head, self.due_by(promise))

    def make_a_pass(self):
        while self.queue and self.fits(head := self.in_order()[0]):
            self.start(head, self.place(head))
        if not (self.queue and self.backfill):
            return None
        if self.backfill == "conservative":
            return self.fill_in_conservatively()
        head, *others = self.in_order()
        promise = math.inf
        if self.backfill != "greedy":
            dues = sorted(due for due, _ in self.running.values())
            promise = next(due for due in dues if self.fits(head, self.due_by(due)))
        if self.backfill == "shortest":
            others.sort(key=self.longest.get)
        for job in others:
            is_in_time = self.now + self.longest[job] <= promise
            if self.fits(job) and (is_in_time or self.spares(head, job, promise)):
                self.start(job, self.place(job))
        return None

    # Conservative backfilling, for Requests of plain amounts, limits on cpus and no groups.
    # A hold is (start, end, job, agent), for one copy.

    def holds_of(self, job):
        due, placed = self.running[job]
        agents = [getattr(each, "ids", None) or [each.agent] for each in placed]
        return [(-math.inf, due, job, agent) for listed in agents for agent in listed]

    def room(self, job, holds, start, end):
        """The copies that each agent has room for throughout; none if a limit hasn't."""
        wanted, most = self.tasks[job].quantities(), 1 if self.trace.apart[job] else 99
        room, limits = dict.fromkeys(self.cluster, most), self.cluster.accounts.to_columns()
        for time in {start, *(hold[0] for hold in holds if start < hold[0] < end)}:
            held = [hold for hold in holds if hold[0] <= time < hold[1] and end > start]
            for agent, name in ((agent, name) for agent in room for name in wanted):
                used = sum(self.amount(other, name) for *_, other, on in held if on == agent)
                free = self.cluster[agent].total.get(name) - used
                room[agent] = min(room[agent], int(free // wanted[name]))
            for path, limit in zip(limits["path"], limits.get("cpus_limit", ()), strict=False):
                jobs = [other for *_, other, _ in held] + [job] * self.trace.count[job]
                used = sum(
                    self.amount(other, "cpus") for other in jobs if self.is_under(other, path)
                )
                if self.is_under(job, path) and used > limit:
                    return dict.fromkeys(room, 0)
        return room

    def amount(self, job, name):
        return self.tasks[job].quantities().get(name, 0)

    def is_under(self, job, path):
        return not path or f"{self.accounts[job]}/".startswith(f"{path}/")

    def fill_in_conservatively(self):
        holds = [hold for job in self.running for hold in self.holds_of(job)]
        for job in self.in_order():
            estimate, count = self.trace.estimate[job], self.trace.count[job]
            room = self.room(job, holds, self.now, self.now + estimate)
            with self.cluster.trial():
                starts = self.place_one(job, dict(room)) is not None
            if starts:
                self.start(job, {job: self.place_one(job, room)})
                holds += self.holds_of(job)
                continue
            for time in sorted({self.now, *(hold[1] for hold in holds)}):
                end = max(time + estimate, math.nextafter(time, math.inf))
                room = self.room(job, holds, time, end)
                if len(agents := [agent for agent in room for _ in range(room[agent])]) >= count:
                    holds += [(time, end, job, agent) for agent in agents[:count]]
                    break

    def run(self):
        times = {job: max(self.trace.eligible[parts]) for job, parts in self.parts.items()}
        arrivals = sorted(times, key=times.get)
        can_start = {job: self.fits(job) for job in times}
        while arrivals or self.ends:
            if arrivals and (not self.ends or times[arrivals[0]] <= self.ends[0][0]):
                self.now = times[job := arrivals.pop(0)]
                self.queue += [job] * can_start[job]
            else:
                self.now, _, job = heapq.heappop(self.ends)
                self.stop(job)
            for job in self.due_by(self.now):
                self.stop(job)
            self.make_a_pass()
        return self.starts
