"""The rules of a replay, one job at a time and with nothing kept between passes."""

import heapq
import math


class Model:
    def __init__(self, cluster, trace, order, backfill, policy):
        self.cluster, self.order, self.backfill, self.policy = (
            cluster.copy(),
            order,
            backfill,
            policy,
        )
        self.tasks, self.accounts = trace.tasks, [path or "" for path in trace.account]
        self.trace, self.queue, self.running, self.ends = trace, [], {}, []
        self.starts, self.now, self.started = [math.nan] * len(trace), 0, 0

    def place(self, job):
        copies = [self.tasks[job]] * self.trace.count[job]
        placement = self.cluster.place(
            copies, atomic=True, policy=self.policy, account=self.accounts[job]
        )
        return placement if placement.placed.all() else None

    def fits(self, job, without=()):
        with self.cluster.trial():
            for other in without:
                self.cluster.stop(self.running[other][1])
            return self.place(job) is not None

    def due_by(self, time):
        return [job for job, (due, _) in self.running.items() if due <= time]

    def start(self, job):
        estimate = self.trace.estimate[job]
        self.starts[job], self.running[job] = self.now, (self.now + estimate, self.place(job))
        self.started += 1
        end = self.now + min(self.trace.runtime[job], estimate)
        heapq.heappush(self.ends, (end, self.started, job))
        self.queue.remove(job)

    def stop(self, job):
        if job in self.running:
            self.cluster.stop(self.running.pop(job)[1])

    def in_order(self):
        if not isinstance(self.order, str):
            return sorted(self.queue, key=lambda job: self.order[job])
        if self.order == "sjf":
            return sorted(self.queue, key=lambda job: self.trace.estimate[job])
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
            self.start(head)
        if not (self.queue and self.backfill):
            return
        head, *others = self.in_order()
        promise = math.inf
        if self.backfill != "greedy":
            dues = sorted(due for due, _ in self.running.values())
            promise = next(due for due in dues if self.fits(head, self.due_by(due)))
        if self.backfill == "shortest":
            others.sort(key=lambda job: self.trace.estimate[job])
        for job in others:
            is_in_time = self.now + self.trace.estimate[job] <= promise
            if self.fits(job) and (is_in_time or self.spares(head, job, promise)):
                self.start(job)

    def run(self):
        submit = self.trace.submit
        arrivals = sorted(range(len(submit)), key=submit.__getitem__)
        can_start = [self.fits(job) for job in range(len(submit))]
        while arrivals or self.ends:
            if arrivals and (not self.ends or submit[arrivals[0]] <= self.ends[0][0]):
                self.now = submit[job := arrivals.pop(0)]
                self.queue += [job] * can_start[job]
            else:
                self.now, _, job = heapq.heappop(self.ends)
                self.stop(job)
            for job in self.due_by(self.now):
                self.stop(job)
            self.make_a_pass()
        return self.starts
