"""Small sites and their jobs, written as Slurm's files."""

import io

from resalg import Request, Trace, slurm

BASIC = "SelectType=select/cons_tres\nPriorityType=priority/basic\n"
LIMITED = "AccountingStorageEnforce=limits\n"
MULTIFACTOR = "PriorityType=priority/multifactor\n"
_LABELS = ("user", "partition", "partitions", "qos", "constraints", "reqtres", "alloctres")


def nodes(count=1, more=""):
    """Of four cpus, in the partition p."""
    line = f"NodeName=c[1-{count}] CPUs=4 RealMemory=4000 {more}"
    return f"{line}\nPartitionName=p Nodes=ALL Default=YES\n"


def site(conf, *tables):
    return slurm.read_site(*(io.StringIO(text + "\n") for text in (BASIC + conf, *tables)))


def job(submit=0, runtime=10, cpus=4, **more):
    """Times are in minutes."""
    return {"submit": submit, "runtime": runtime, "limit": runtime, "cpus": cpus} | more


def trace(*jobs):
    def column(name, default=None):
        return [each.get(name, default) for each in jobs]

    return Trace(
        [Request({name: each.get(name, 0) for name in ("cpus", "mem", "gpus")}) for each in jobs],
        [60 * each for each in column("submit")],
        [60 * each for each in column("runtime")],
        estimate=[60 * each for each in column("limit")],
        count=column("nodes", 1),
        account=column("account"),
        together=column("together"),
        ids=[each.get("id", str(number)) for number, each in enumerate(jobs)],
        labels={name: column(name) for name in _LABELS},
    )


def replayed(where, *jobs):
    return slurm.replay(where, trace(*jobs)).replays["as it is"]


def starts(where, *jobs):
    return (replayed(where, *jobs).start / 60).tolist()
