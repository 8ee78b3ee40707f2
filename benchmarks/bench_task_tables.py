"""`resalg place` on a million tasks, from starting Python to the last line of CSV."""

import random
import subprocess
import sys
import time

import pytest

TASKS, AGENTS = 1_000_000, 40_000


@pytest.mark.parametrize("shapes", [256, 32_000, TASKS])
def test_task_table(benchmark, tmp_path, shapes):
    chance = random.Random(0)
    agents, tasks = tmp_path / "agents.csv", tmp_path / "tasks.csv"
    agents.write_text("id,cpus,mem\n" + "".join(f"n{n},64,262144\n" for n in range(AGENTS)))
    with tasks.open("w") as file:
        file.write("name,cpus,mem\n")
        for n in range(TASKS):
            shape = n if shapes == TASKS else chance.randrange(shapes)
            file.write(f"task-{n},{(1 + shape % 128) / 40},{128 + shape // 128}\n")
    command = [sys.executable, "-m", "resalg", "place", agents, "--tasks", tasks, "--format", "csv"]
    turns = []

    def turn():
        start = time.perf_counter_ns()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            assert child.stdout.read().count(b",n") == TASKS
        turns.append(time.perf_counter_ns() - start)

    benchmark.pedantic(turn, rounds=1 if shapes == TASKS else 3)
    benchmark.extra_info.update(ns={"resalg": min(turns)})
