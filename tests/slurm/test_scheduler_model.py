"""The compiled scheduler against a plain one, which plans every job on every pass."""

import random

import slurm_sites
from hypothesis import given
from hypothesis import strategies as st
from slurm_model import Job, Model, Node

GPUS = [{}, {}, {"a": 2}, {"a": 1, "b": 2}]


def random_nodes(chance):
    nodes = []
    while len(nodes) < 3 or chance.random() < 0.5:
        sizes = chance.choice([4, 8]), chance.choice([4000, 9000]), chance.choice([1, 2])
        kind = *sizes, chance.choice([1, 1, 2]), chance.choice(GPUS), {chance.choice("xy")}
        partitions = chance.choice([{"p"}, {"q"}, {"p", "q"}])
        nodes += [Node(*kind, partitions)] * chance.choice([1, 2, 3, 40 if not nodes else 1])
    return nodes


def random_job(chance, submit, widest):
    runtime, spills = 60 * chance.randint(1, 40), chance.random() < 0.2
    gpus = 0 if spills else chance.choice([0, 0, 0, 1, 2])
    return Job(
        submit,
        runtime,
        runtime + 60 * chance.choice([0, 1, 30]),
        chance.choice("pq"),
        chance.choice("uvw"),
        0 if spills else chance.choice([1, 1, 2, chance.randint(1, widest)]),
        chance.randint(2, 20) if spills else chance.randint(1, 8),
        chance.choice([100, 1500]) if spills else chance.choice([100, 3000, 5000]),
        gpus,
        chance.choice(["", "a", "b"]) if gpus else "",
        chance.choice(["", "", "x"]),
    )


def site_of(model):
    tuning = f"bf_max_job_test={model.most_tests},bf_window={model.window // 60}"
    lines = [slurm_sites.LIMITED, f"SchedulerParameters={tuning},bf_node_space_size=999"]
    for at, node in enumerate(model.nodes):
        gres = ",".join(f"gpu:{kind}:{count}" for kind, count in node.gpus.items())
        lines.append(
            f"NodeName=n{at} CPUs={node.cpus} ThreadsPerCore={node.threads} RealMemory={node.mem}"
            f" Weight={node.weight} Features={','.join(node.features)} Gres={gres}"
        )
    for name, tier in model.tiers.items():
        members = ",".join(f"n{at}" for at in model.members(name))
        sharing = "EXCLUSIVE" if name in model.exclusive else "NO"
        lines.append(f"PartitionName={name} PriorityTier={tier} Shared={sharing} Nodes={members}")
    users = "".join(f"root|{user}|1|{model.most_jobs}\n" for user in "uvw")
    return slurm_sites.site("\n".join(lines), f"Account|User|Share|MaxJobs\n{users}")


def as_accounted(job):
    told = {"partition": job.partition, "user": job.user, "constraints": job.feature or None}
    told |= {"limit": job.limit / 60, "nodes": job.nodes or 2}
    if job.nodes:
        told |= {"mem": job.mem, "gpus": job.gpus}
        told["reqtres"] = f"gres/gpu:{job.gpu_type}={job.gpus}" if job.gpu_type else None
    else:
        taken = f"cpu={job.cpus},mem={job.cpus * job.mem}M"
        told |= {"reqtres": f"{taken},node=1", "alloctres": f"{taken},node=2"}
    return slurm_sites.job(job.submit / 60, job.runtime / 60, job.cpus, **told)


@given(st.integers(0, 2**32))
def test_every_job_starts_when_it_does_in_the_model(seed):
    chance = random.Random(seed)
    nodes, tiers = random_nodes(chance), {"p": 1, "q": chance.choice([1, 2])}
    caps = chance.choice([2, 99]), chance.choice([2, 5, 500]), chance.choice([1800, 86_400])
    model = Model(nodes, tiers, chance.choice(["", "", "q"]), *caps)
    times = sorted(60 * chance.randrange(60) for _ in range(40))
    jobs = [random_job(chance, time, len(nodes)) for time in times]
    can_start = [bool(model.place(job, model.allowed(job), [])) for job in jobs]
    result = slurm_sites.replayed(site_of(model), *map(as_accounted, jobs))
    assert [job not in result.never_started() for job in range(len(jobs))] == can_start
    starting = [job for job, can in zip(jobs, can_start, strict=True) if can]
    assert result.start[can_start].tolist() == model.starts(starting)
