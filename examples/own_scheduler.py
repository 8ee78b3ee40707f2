"""A scheduler of one's own, beside the built-in ones: WFP3, with backfilling.

    python examples/own_scheduler.py [TRACE PROCESSORS]

WFP3 (Tang, Lan, Desai and Buettner, 2009) favours jobs that are large, and that have waited long
for their length. Without arguments this replays a made-up trace that comes with resalg.
"""

from __future__ import annotations

import sys
from importlib.resources import files

import numpy as np

from resalg import Cluster, Replay, Simulation, Trace, read_trace, replay

SAMPLE = str(files("resalg") / "_cli/samples/jobs.swf.gz")


def wfp3(cluster: Cluster, trace: Trace) -> Replay:
    simulation = Simulation(cluster, trace)
    while simulation.advance():
        jobs = simulation.waiting
        waited = (simulation.now - trace.submit[jobs]) / np.maximum(trace.estimate[jobs], 1)
        has_promised = False
        for job in jobs[np.argsort(-(waited**3) * trace.count[jobs], kind="stable")].tolist():
            if not simulation.start(job) and not has_promised:
                simulation.promise(job)  # from here on, `start` refuses a job that would delay it
                has_promised = True
    return simulation.result()


def main(path: str = SAMPLE, processors: str = "128") -> None:
    cluster, trace = Cluster({"all": f"cpus:{processors}"}), read_trace(path)
    results = {"WFP3": wfp3(cluster, trace)}
    for backfill in ("easy", "shortest", "conservative"):
        results[backfill] = replay(cluster, trace, backfill=backfill)
    for name, result in results.items():
        summary = result.summary()
        wait, slowdown = summary["mean_wait"] / 60, summary["bounded_slowdown"]
        print(f"{name:13} mean wait {wait:6.1f} min, bounded slowdown {slowdown:5.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
