"""Records the made-up Slurm site in the samples: python tools/slurm/sample.py SLURM_FOLDER"""

import random
import sys
from pathlib import Path

from real_slurm import files_of
from sites import TEAMS

SAMPLES = Path(__file__).parents[2] / "src/resalg/_cli/samples"
SETTINGS = {
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_Core_Memory",
    "GresTypes": "gpu",
    "AccountingStorageTRES": "gres/gpu",
    "AccountingStorageEnforce": "associations,limits,qos",
    "PriorityType": "priority/multifactor",
    "PriorityWeightFairshare": 10_000,
    "PriorityWeightAge": 1000,
    "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0",
}


def site():
    chance, users, jobs, at = random.Random(1), [u for team in TEAMS.values() for u in team], [], 0
    for _ in range(200):
        minutes, gpus, nodes = (
            chance.randint(10, 150),
            chance.choice([1, 2, 4]),
            chance.randint(1, 3),
        )
        flags = chance.choice(
            [
                f"-p gpu -N1 -n{4 * gpus} --gres=gpu:{gpus} --mem={32 * gpus}G",
                f"-N{nodes} --ntasks-per-node={chance.choice([8, 16, 32])} --mem-per-cpu=2G",
            ]
        )
        at += 60 * (1 + int(chance.expovariate(1 / 12)))
        limit = 60 * (1 + int(minutes * chance.uniform(1, 2)) // 60)
        jobs.append({"at": at, "run": 60 * minutes, "user": chance.choice(users)})
        jobs[-1]["flags"] = f"{flags} -t {limit}"
    shape = "Sockets=2 CoresPerSocket=16 ThreadsPerCore=1 RealMemory=256000"
    nodes = [(f"c0{n}", shape) for n in range(1, 7)]
    nodes += [(f"g0{n}", f"{shape} Gres=gpu:a100:4") for n in (1, 2)]
    lines = ["PartitionName=cpu Nodes=c[01-06] Default=YES", "PartitionName=gpu Nodes=g[01-02]"]
    admin = [f"add account {team} fairshare={10 * len(own)}" for team, own in TEAMS.items()]
    admin += [f"add user {','.join(own)} account={team}" for team, own in TEAMS.items()]
    people = {"admin": admin, "users": users, "jobs": jobs}
    return {"settings": SETTINGS, "nodes": nodes, "lines": lines} | people


if __name__ == "__main__":
    files = files_of(sys.argv[1], site())
    rows = (row.rpartition("|")[0] + "\n" for row in files["jobs.txt"].splitlines())
    for name, text in (files | {"jobs.txt": "".join(rows)}).items():  # without SubmitLine
        (SAMPLES / name).write_text(text)
