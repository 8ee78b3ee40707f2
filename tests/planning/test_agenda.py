"""The loop that plays a change out, with actors that know nothing of clusters."""

from random import Random

from resalg._simulation.stage import Actor, EventQueue


class Writer(Actor):
    """It writes its name some times, once the log has so many entries."""

    def __init__(self, log, name, times, after=0):
        self.log, self.name, self.times, self.after = log, name, times, after

    def is_done(self):
        return not self.times

    def step(self):
        if len(self.log) < self.after:
            return False
        self.log.append(self.name)
        self.times -= 1
        return True


def played(seed, *writers):
    events, log = EventQueue(Random(seed)), []
    for writer in writers:
        events.wake(Writer(log, *writer))
    events.settle()
    return "".join(log)


def test_every_order_comes_up_and_so_do_the_extreme_ones_of_a_long_change():
    assert len({played(seed, ("a", 2), ("b", 2)) for seed in range(200)}) == 6
    orders = {played(seed, ("a", 20), ("b", 20)) for seed in range(64)}
    assert {"a" * 20 + "b" * 20, "b" * 20 + "a" * 20} <= orders


def test_it_ends_only_when_nobody_can_move():
    chain = [(name, 1, after) for after, name in enumerate("abcdefgh")]
    assert {played(seed, ("z", 1, 99), *chain) for seed in range(50)} == {"abcdefgh"}
