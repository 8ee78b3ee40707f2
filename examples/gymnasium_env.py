"""A Gymnasium environment: schedule 256 consecutive jobs of a trace.

    python examples/gymnasium_env.py

An action is a place in the queue. If that job fits it starts, and else time moves on.
"""

from importlib.resources import files

import gymnasium
import numpy as np

from resalg import Cluster, Simulation, read_trace

JOBS, PLACES, HOUR = 256, 16, 3600


class Queue(gymnasium.Env):
    def __init__(self, cluster, trace):
        self.cluster, self.trace = cluster, trace
        self.action_space = gymnasium.spaces.Discrete(PLACES)
        # For each place: whether its job fits, and its copies, estimate and wait, squashed.
        self.observation_space = gymnasium.spaces.Box(0, 1, (PLACES, 4), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        first = self.np_random.integers(len(self.trace) - JOBS + 1)
        self.simulation = Simulation(self.cluster, self.trace[first : first + JOBS])
        self.simulation.advance()
        return self.observe(), {}

    def step(self, action):
        simulation, jobs = self.simulation, self.simulation.waiting[:PLACES]
        before, queued, goes_on = simulation.now, len(simulation.waiting), True
        if not (action < len(jobs) and simulation.start(jobs[action])):
            # With no event left nothing runs, so the head fits.
            goes_on = simulation.advance() or (queued > 0 and simulation.start(simulation.head))
        reward = -queued * (simulation.now - before) / HOUR / JOBS  # these add up to the mean wait
        info = {} if goes_on else simulation.result().summary()
        return self.observe(), reward, not goes_on, False, info

    def observe(self):
        simulation, trace = self.simulation, self.simulation.trace
        seen = np.zeros((PLACES, 4), np.float32)
        for place, job in enumerate(simulation.waiting[:PLACES]):
            hours = np.array([trace.estimate[job], simulation.now - trace.submit[job]]) / HOUR
            seen[place] = simulation.fits(job), 1 - 1 / trace.count[job], *(hours / (1 + hours))
        return seen


def new_env():
    trace = read_trace(str(files("resalg") / "_cli/samples/jobs.swf.gz"))
    return Queue(Cluster({"all": "cpus:128"}), trace)


def play(env, seed):
    """Start the first job that fits. Gives the sum of the rewards, and the figures."""
    (seen, _), total, is_over = env.reset(seed=seed), 0, False
    while not is_over:
        seen, reward, is_over, _, info = env.step(seen[:, 0].argmax())
        total += reward
    return total, info


if __name__ == "__main__":
    print(f"mean wait {play(new_env(), seed=0)[1]['mean_wait'] / 60:.1f} min")
