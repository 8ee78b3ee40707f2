"""Made-up Slurm sites, each with a few of the features that a replay should follow."""

import random

FEATURES = (
    "nested",
    "arrays",
    "several partitions",
    "depth",
    "partition preemption",
    "qos preemption",
)
TEAMS = {"optics": ["ada", "ben"], "fluids": ["cy"], "vision": ["dee", "eli"], "speech": ["fay"]}
PARENTS = {"optics": "science", "fluids": "science", "vision": "learning", "speech": "learning"}
JOBS = 110


def features_of(seed):
    """Each seed has one in turn, and perhaps others. Slurm has only one kind of preemption."""
    chance, own = random.Random(f"features {seed}"), FEATURES[seed % len(FEATURES)]
    return {own, *(each for each in FEATURES[:4] if chance.random() < 0.25)}


def _accounts(chance, features):
    is_nested = "nested" in features
    admin = [
        f"add account {name} fairshare={chance.choice([1, 3])}"
        for name in sorted({*PARENTS.values()} if is_nested else ())
    ]
    for team, users in TEAMS.items():
        parent = PARENTS[team] if is_nested else "root"
        admin.append(f"add account {team} parent={parent} fairshare={chance.choice([10, 20, 50])}")
        admin += [
            f"add user {user} account={team} fairshare={chance.choice([1, 2])}" for user in users
        ]
    if is_nested and chance.random() < 0.4:
        admin.append("modify account science set GrpTRES=cpu=64")
    if "qos preemption" in features:
        admin += ["add qos spare", "modify qos normal set priority=10 preempt=spare"]
        admin.append("modify account root set qos+=spare defaultqos=normal")
    return admin


def _job(chance, features, cpus, has_gpus):
    """Its flags, and about how many cpus it takes."""
    luck, tasks = chance.random(), 1
    if has_gpus and luck < 0.2:
        gpus = chance.choice([1, 2, 4])
        return f"-p gpu -N1 -n{2 * gpus} --gres=gpu:{gpus} --mem={8 * gpus}G", 0
    if luck < 0.4:
        nodes, each = chance.choice([2, 3]), chance.choice([cpus // 2, cpus])
    else:
        nodes, each = 1, chance.choice([2, 4, 8, cpus])
    flags = f"-N{nodes} --ntasks-per-node={each} --mem-per-cpu={chance.choice([1, 2])}G"
    if "arrays" in features and nodes == 1 and chance.random() < 0.15:
        tasks = chance.choice([3, 5, 12])
        flags += f" --array=1-{tasks}" + chance.choice(["", "", "%2"])
    if "partition preemption" in features and chance.random() < 0.35:
        flags += " -p spare"
    elif "several partitions" in features:
        flags += " -p " + chance.choice(["main", "main", "extra", "main,extra", "extra,main"])
    flags += " --qos=spare" * ("qos preemption" in features and chance.random() < 0.35)
    return flags, nodes * each * tasks


def site(seed):
    chance, features = random.Random(seed), features_of(seed)
    cpus, count, has_gpus = chance.choice([16, 32]), chance.randint(4, 7), chance.random() < 0.4
    shape = f"Sockets=1 CoresPerSocket={cpus} ThreadsPerCore=1 RealMemory={4000 * cpus}"
    nodes = [(f"n{n}", shape) for n in range(1, count + 1)]
    lines = [f"PartitionName=main Nodes=n[1-{count}] Default=YES PriorityTier=2"]
    timing = ["batch_sched_delay=0", "sched_min_interval=0"]
    settings = {
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core_Memory",
        "AccountingStorageEnforce": "associations,limits,qos",
        "PriorityType": "priority/basic",
    }
    if "several partitions" in features:
        nodes += [("x1", shape), ("x2", shape), ("x3", shape)]
        lines.append(f"PartitionName=extra Nodes=x[1-3] PriorityTier={chance.choice([2, 3])}")
    if has_gpus:
        nodes += [(f"gpu{n}", f"{shape} Gres=gpu:a100:4") for n in (1, 2)]
        lines.append("PartitionName=gpu Nodes=gpu[1-2] PriorityTier=2")
        settings |= {"GresTypes": "gpu", "AccountingStorageTRES": "gres/gpu"}
    if "nested" in features or chance.random() < 0.4:
        weights = {"PriorityWeightFairshare": 10_000, "PriorityWeightAge": 1000}
        settings |= weights | {"PriorityType": "priority/multifactor", "PriorityMaxAge": "1-0"}
    if "depth" in features:
        timing += [
            f"default_queue_depth={chance.choice([2, 5])}",
            f"bf_max_job_test={chance.choice([2, 4, 8])}",
        ]
        timing.append("sched_interval=30")
        timing += chance.choice([[], ["bf_max_job_user=2"], ["bf_max_job_part=3"]])
    if "partition preemption" in features:
        settings |= {"PreemptType": "preempt/partition_prio", "PreemptMode": "REQUEUE"}
        lines = [f"{line} PreemptMode=OFF" for line in lines]
        lines.append(f"PartitionName=spare Nodes=n[1-{count}] PriorityTier=1")
    if "qos preemption" in features:
        settings |= {"PreemptType": "preempt/qos", "PreemptMode": "REQUEUE"}
    settings["SchedulerParameters"] = ",".join(timing)
    users, jobs, work = [user for team in TEAMS.values() for user in team], [], 0
    activity = [chance.choice([1, 2, 4]) for _ in users]
    for _ in range(JOBS):
        (flags, size), minutes = _job(chance, features, cpus, has_gpus), chance.randint(4, 110)
        limit = 30 * (1 + int(minutes * chance.uniform(1, 2.5)) // 30)
        (user,), work = chance.choices(users, activity), work + size * minutes
        jobs.append({"run": 60 * minutes, "user": user, "flags": f"{flags} -t {limit}"})
    room = cpus * (count + 3 * ("several partitions" in features))
    gap, at = work / room / chance.uniform(0.7, 0.9 + 0.2 * ("depth" in features)) / JOBS, 0
    for job in jobs:
        job["at"] = at = at + 60 * (1 + int(chance.expovariate(1 / gap)))
    admin = _accounts(chance, features)
    return {
        "settings": settings,
        "nodes": nodes,
        "lines": lines,
        "admin": admin,
        "users": users,
        "jobs": jobs,
        "tick": 30 * any("depth" in each or "preemption" in each for each in features),
    }
