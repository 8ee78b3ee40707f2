"""The rules of docs/reference/slurm.md for jobs in order of arrival, with no shortcuts.

Every time is a multiple of 30 seconds, so a backfill pass is due at every event.
"""

import math
from dataclasses import dataclass, field
from itertools import groupby


@dataclass
class Node:
    cpus: int
    mem: int
    threads: int
    weight: int
    gpus: dict
    features: set
    partitions: set


@dataclass(eq=False)
class Job:
    submit: int
    runtime: int
    limit: int
    partition: str
    user: str
    nodes: int  # 0 if it spills over as many as it needs
    cpus: int  # on each node, or in all if it spills
    mem: int  # on each node, or for each cpu if it spills
    gpus: int
    gpu_type: str
    feature: str
    start: float = math.nan
    pieces: dict = field(default_factory=dict)  # by node: (cpus, memory, GPUs by type)


def rounded_up(cpus, threads):
    return -(-cpus // threads) * threads


class Model:
    def __init__(self, nodes, tiers, exclusive, most_jobs, most_tests, window):
        self.nodes, self.tiers, self.exclusive = nodes, tiers, exclusive
        self.most_jobs, self.most_tests, self.window = most_jobs, most_tests, window
        self.running, self.queue = [], []

    def members(self, partition):
        return {at for at, node in enumerate(self.nodes) if partition in node.partitions}

    def allowed(self, job):
        members = self.members(job.partition)
        return {at for at in members if not job.feature or job.feature in self.nodes[at].features}

    def room(self, at, running):
        node, pieces = self.nodes[at], [job.pieces[at] for job in running if at in job.pieces]
        gpus = {kind: n - sum(p[2].get(kind, 0) for p in pieces) for kind, n in node.gpus.items()}
        return node.cpus - sum(p[0] for p in pieces), node.mem - sum(p[1] for p in pieces), gpus

    def offer(self, job, at, running):
        node, (cpus, mem, gpus) = self.nodes[at], self.room(at, running)
        if job.partition in self.exclusive and cpus < node.cpus:
            return 0
        if not job.nodes:
            return min(cpus, mem // job.mem // node.threads * node.threads)
        need = rounded_up(job.cpus, node.threads)
        usable = gpus.get(job.gpu_type, 0) if job.gpu_type else sum(gpus.values())
        if cpus < need or mem < job.mem or usable < job.gpus:
            return 0
        return need if job.gpus else cpus

    def piece(self, job, at, covered, running):
        node, (_, mem, gpus) = self.nodes[at], self.room(at, running)
        cpus = node.cpus if job.partition in self.exclusive else rounded_up(covered, node.threads)
        taken = {}
        for kind in [job.gpu_type] if job.gpu_type else gpus:
            taken[kind] = min(gpus[kind], job.gpus - sum(taken.values()))
        return cpus, job.mem if job.nodes else min(job.mem * cpus, mem), taken

    def place(self, job, among, running):
        """Its pieces, or None."""
        offers = [self.offer(job, at, running) * (at in among) for at in range(len(self.nodes))]
        runs = groupby(range(len(offers)), lambda at: (offers[at] > 0, self.nodes[at].weight))
        stretches = [list(own) for (qualifies, _), own in runs if qualifies]
        nodes, cpus, pieces = job.nodes or 1, job.cpus * (job.nodes or 1), {}

        def size(stretch):
            return sum(offers[at] for at in stretch)

        def suffices(stretch):
            return len(stretch) >= nodes and size(stretch) >= cpus

        def wants_more():
            return nodes > 0 or (cpus > 0 and not job.nodes)

        while wants_more():
            if not stretches:
                return None
            lightest = min(self.nodes[each[0]].weight for each in stretches)
            best, *others = [each for each in stretches if self.nodes[each[0]].weight == lightest]
            for each in others:
                if suffices(each):
                    best = each if not suffices(best) or size(each) < size(best) else best
                elif size(each) > size(best):
                    best = each
            stretches.remove(best)
            enough = [at for at in best if offers[at] >= cpus and nodes <= 1]
            for at in [min(enough, key=offers.__getitem__)] if enough else best:
                if wants_more():
                    covered = job.cpus if job.nodes else min(offers[at], cpus)
                    pieces[at] = self.piece(job, at, covered, running)
                    nodes, cpus = nodes - 1, cpus - covered
        return pieces

    def is_held_back(self, job):
        return sum(other.user == job.user for other in self.running) >= self.most_jobs

    def start(self, job, pieces, now):
        job.start, job.pieces = now, pieces
        self.queue.remove(job)
        self.running.append(job)

    def in_order(self):
        return sorted(self.queue, key=lambda job: -self.tiers[job.partition])

    def main_pass(self, now):
        withheld, closed = set(), set()
        for job in self.in_order():
            if job.partition in closed or self.is_held_back(job):
                continue
            if pieces := self.place(job, self.allowed(job) - withheld, self.running):
                self.start(job, pieces, now)
            else:
                withheld |= self.members(job.partition)
                closed.add(job.partition)

    def forecast(self, job, among, now):
        """When and where it would start, if every job ran to its time limit."""
        if pieces := self.place(job, among, self.running):
            return now, pieces
        left = sorted(self.running, key=lambda other: (other.start + other.limit, self.id(other)))
        ends = [other.start + other.limit for other in left] + [math.inf]
        origin, reach, last, is_new = None, 30, now, False
        for at, other in enumerate(list(left)):
            if counts := bool(among & other.pieces.keys()):
                left.remove(other)
                last, is_new = ends[at], True
                origin = last // 30 * 30 + 30 if origin is None else origin
            is_the_end = is_new and ends[at + 1] == math.inf
            if (counts and ends[at + 1] > origin + reach) or is_the_end:
                if pieces := self.place(job, among, left):
                    return last, pieces
                while origin + reach < ends[at + 1] < math.inf:
                    reach *= 2
                is_new = False
        return math.inf, None

    def plan(self, job, promises, now):
        time, allowed = now, self.allowed(job)
        while time < math.inf:
            live = [(begin, end, nodes) for begin, end, nodes in promises if end > time]
            promised = [nodes for begin, _, nodes in live if begin <= time + job.limit]
            later = min((end for _, end, nodes in live if nodes & allowed), default=math.inf)
            start, pieces = self.forecast(job, allowed.difference(*promised), now)
            start = max(start, time)
            if start == now:
                return self.start(job, pieces, now)
            if start > later or not pieces:
                time = later
                continue
            if start > now + self.window:
                return None
            own = start // 60 * 60, (start + job.limit) // 60 * 60, set(pieces)
            if not any(a < own[1] and own[0] < b and nodes & own[2] for a, b, nodes in promises):
                return promises.append(own)
            time = start if start > time else time + 60
        return None

    def backfill(self, now):
        """Gives whether another pass is due before the next event."""
        promises, waiting, tests = [], len(self.queue), 0
        for job in self.in_order():
            if tests < self.most_tests and not self.is_held_back(job):
                tests += 1
                self.plan(job, promises, now)
        return len(self.queue) < waiting > self.most_tests

    def starts(self, jobs):
        """Of jobs in order of arrival, each of which could start alone."""
        self.id, times, last_periodic = jobs.index, {job.submit for job in jobs}, -math.inf
        while times:
            times.remove(now := min(times))
            if now - last_periodic >= 60:
                self.main_pass(last_periodic := now)
            for job in jobs:
                if job.submit == now:
                    self.queue.append(job)
                    self.main_pass(now)
            for job in sorted(self.running, key=self.id):
                if job.start + job.runtime == now:
                    self.running.remove(job)
                    self.main_pass(now)
            times |= {now + 30} if self.backfill(now) else set()
            times |= {job.start + job.runtime for job in self.running}
        return [job.start for job in jobs]
