"""Holds the replay to a real Slurm, on made-up sites that it has never seen.

usage: check.py SLURM_FOLDER SITES [FIRST_SEED [RECORDING.jsonl.gz]]

The folder is from unpack.sh. The first seed is random by default. A site takes about a minute, and
three run at once.
"""

import gzip
import io
import json
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import sites
from real_slurm import files_of

from resalg import read_trace, slurm

LEAST_ON_TIME = 0.9


def replayed(files):
    """Whether each job starts within a minute of when it really did, and both mean waits."""
    site = slurm.read_site(*(io.StringIO(files[n]) for n in ("slurm.conf", "assoc.txt", "qos.txt")))
    study = slurm.replay(site, read_trace(io.StringIO(files["jobs.txt"])))
    ours, real = study.replays["as it is"], study.recorded
    assert not study.unmodelled, study.unmodelled
    waits = ours.summary()["mean_wait"], real.summary()["mean_wait"]
    return abs(ours.start - real.start) <= 60, *waits


def main(root, count, first=None, recording=None):
    first = random.randrange(1000, 10**9) if first is None else int(first)
    seeds, cases, on_time = range(first, first + int(count)), [], []
    with ThreadPoolExecutor(3) as pool:
        played = pool.map(lambda seed: files_of(root, sites.site(seed)), seeds)
        for seed, files in zip(seeds, played, strict=True):
            features = sorted(sites.features_of(seed))
            cases.append({"name": f"site {seed}", "features": features, "files": files})
            is_close, ours, real = replayed(files)
            on_time += is_close.tolist()
            waits = f"mean wait {real / 60:.1f} min, replayed {ours / 60:.1f}"
            print(f"{seed}: {is_close.mean():4.0%} on time, {waits}: {features}", flush=True)
    if recording:
        with gzip.GzipFile(recording, "wb", mtime=0) as file:
            file.write("".join(json.dumps(case) + "\n" for case in cases).encode())
    print(f"{np.mean(on_time):.1%} of {len(on_time):,} jobs start within a minute")
    return int(np.mean(on_time) < LEAST_ON_TIME)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if 3 <= len(sys.argv) <= 5 else __doc__)
