"""One small case for each rule of Slurm's scheduler. Times are in minutes."""

import re

import pytest
from slurm_sites import LIMITED, MULTIFACTOR, job, nodes, replayed, site, starts, trace

from resalg import slurm

ASSOC = "Account|User|Share|ParentName|GrpJobs|GrpTRES|MaxJobs|MaxTRES|MaxWall\n"
QOS = "Name|Priority|Preempt|PreemptMode|Flags|UsageFactor|GrpTRES|MaxTRESPU|MaxJobsPA\n"
TWO = "NodeName=c[1-2] CPUs=4 RealMemory=4000\n"


def tuned(parameters, count=2):
    return site(f"SchedulerParameters={parameters}\n{nodes(count)}")


@pytest.mark.parametrize(
    ("setting", "limit", "start"),
    [
        ("", 9, 0),
        ("", 10, 20),  # it would end just as the promise begins
        ("SchedulerType=sched/builtin", 9, 20),
        ("SchedulerParameters=bf_interval=-1", 9, 20),
        ("SchedulerParameters=bf_max_job_test=1", 9, 20),
        ("SchedulerParameters=bf_max_job_user=1", 9, 20),
        ("SchedulerParameters=bf_max_job_part=1", 9, 20),
        ("SchedulerParameters=bf_window=9", 60, 0),  # the wide job is promised nothing
    ],
)
def test_a_short_job_passes_a_wide_one(setting, limit, start):
    jobs = job(), job(nodes=2), job(runtime=5, limit=limit)
    assert starts(site(f"{setting}\n{nodes(2)}"), *jobs) == [0, 10, start]


def test_a_promise_is_of_whole_nodes():
    assert starts(site(nodes()), job(cpus=2), job(cpus=3), job(cpus=1, runtime=60)) == [0, 10, 10]


def test_a_job_that_waits_withholds_its_partitions_nodes_and_no_others():
    conf = f"SchedulerType=sched/builtin\n{TWO}PartitionName=a Nodes=c1\nPartitionName=b Nodes=ALL"
    jobs = [
        job(cpus=cpus, partition=name) for cpus, name in [(1, "a"), (4, "a"), (4, "b"), (1, "b")]
    ]
    assert starts(site(conf), *jobs) == [0, 10, 0, 10]


def test_cpus_go_in_whole_cores_and_memory_counts_unless_the_site_says_otherwise():
    threaded, three = nodes(more="ThreadsPerCore=2"), [job(cpus=1)] * 3
    assert starts(site(threaded), *three) == [0, 0, 10]
    assert starts(site(f"SelectTypeParameters=CR_CPU_Memory\n{threaded}"), *three) == [0, 0, 10]
    large = [job(cpus=1, mem=3000)] * 2
    assert starts(site(nodes()), *large) == [0, 10]
    assert starts(site(f"SelectTypeParameters=CR_Core\n{nodes()}"), *large) == [0, 0]


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [("x", [0, 0, 10]), ("x&y", [0, 10, 20]), ("y|z", [0, 0, 10]), ("x&y|z", [0, 0, 10])],
)
def test_constraints(constraint, expected):
    lines = [f"NodeName={name} CPUs=4 Features={','.join(name)}" for name in ("x", "xy", "z")]
    conf = "\n".join([*lines, "PartitionName=p Nodes=ALL Default=YES"])
    assert starts(site(conf), *[job(constraints=constraint)] * 3) == expected


def test_a_job_in_two_partitions_takes_the_first_with_room():
    conf = f"{TWO}PartitionName=a Nodes=c1\nPartitionName=b Nodes=c2"
    assert starts(site(conf), *[job(partition="a", partitions="a,b")] * 3) == [0, 0, 10]


def test_a_partition_that_might_refuse_such_a_job_is_named():
    conf = f"{TWO}PartitionName=a Nodes=c1\nPartitionName=b Nodes=c2 AllowAccounts=x"
    assert slurm.replay(site(conf), trace(job(partition="b"))).unmodelled == ()
    (note,) = slurm.replay(site(conf), trace(job(partition="a", partitions="a,b"))).unmodelled
    assert "may use b" in note


def test_a_heterogeneous_jobs_parts_start_together():
    parts = [job(together="1", id=f"1+{n}") for n in range(2)]
    assert starts(site(nodes(2)), job(), *parts) == [0, 10, 10]


def test_an_array_counts_once_against_the_caps():
    tasks = [job(nodes=2, id=f"1_{n}") for n in range(3)]
    others = [job(nodes=2, id=str(n)) for n in (1, 2, 3)]
    capped = tuned("bf_max_job_test=4,bf_max_job_array_resv=1,bf_node_space_size=99")
    assert starts(capped, job(), *tasks, job(nodes=2, id="4"), job(runtime=5, id="5"))[-1] == 0
    assert starts(capped, job(), *others, job(nodes=2, id="4"), job(runtime=5, id="5"))[-1] == 50


def test_past_the_queue_depth_a_job_waits_for_the_periodic_pass():
    jobs = job(), *[job(submit=1, cpus=1)] * 4
    assert starts(tuned("bf_interval=-1,default_queue_depth=1", 1), *jobs) == [0, 10, 10, 11, 11]


def test_licences_are_shared_by_all_jobs():
    licensed = job(cpus=1, reqtres="cpu=1,license/cad=2")
    assert starts(site(f"Licenses=cad:3\n{nodes()}"), licensed, licensed, job(cpus=1)) == [0, 10, 0]


def of_users(*users, **more):
    return [job(cpus=1, account="lab", user=user, **more) for user in users]


@pytest.mark.parametrize(
    ("above", "lab", "expected"),
    [
        ("||||", "||||", [0, 0, 0]),
        ("2||||", "||||", [0, 0, 10]),
        ("|cpu=1|||", "||||", [0, 10, 20]),
        ("|node=1|||", "||||", [0, 0, 0]),
        ("||1||", "||||", [0, 10, 0]),
        ("||1||", "||2||", [0, 0, 0]),
    ],
)
def test_an_accounts_limits_bind_those_below_it(above, lab, expected):
    table = f"{ASSOC}dept||1|root|{above}\nlab||1|dept|{lab}\nlab|u|1||||||\nlab|v|1||||||"
    assert starts(site(LIMITED + nodes(), table), *of_users(*"uuv")) == expected
    assert starts(site(nodes(), table), *of_users(*"uuv")) == [0, 0, 0]  # they aren't enforced


@pytest.mark.parametrize(
    ("limits", "expected"),
    [("cpu=2||", [0, 0, 10]), ("|cpu=1|", [0, 10, 0]), ("||1", [0, 10, 20])],
)
def test_the_limits_of_a_qos(limits, expected):
    table = f"{QOS}normal|0||||1|{limits}"
    assert starts(site(LIMITED + nodes(), table), *of_users(*"uuv")) == expected


def test_a_partitions_qos_overrides_the_jobs_unless_that_is_flagged():
    conf = f"{LIMITED}{TWO}PartitionName=p Nodes=ALL Default=YES QOS=part"
    for flag, second in ("", 10), ("OverPartQOS", 0):
        table = f"{QOS}part|0||||1||cpu=1|\nnormal|0|||{flag}|1||cpu=2|"
        assert starts(site(conf, table), *of_users(*"uu")) == [0, second]


@pytest.mark.parametrize(
    ("weight", "first", "second"),
    [
        ("PriorityWeightJobSize=1000", {"cpus": 3}, {"cpus": 4}),
        ("PriorityWeightJobSize=1000\nPriorityFavorSmall=YES", {"cpus": 4}, {"cpus": 3}),
        ("PriorityWeightQOS=1000", {"qos": "normal"}, {"qos": "high"}),
        ("PriorityWeightFairshare=1000", {"user": "u"}, {"user": "v"}),
    ],
)
def test_a_later_job_goes_first_by_priority(weight, first, second):
    tables = f"{QOS}normal|0||||1|||\nhigh|9||||1|||", f"{ASSOC}root|u|1||||||\nroot|v|1||||||"
    jobs = job(user="u"), job(submit=1, **first), job(submit=6, **second)
    assert starts(site(f"{MULTIFACTOR}{weight}\n{nodes()}", *tables), *jobs) == [0, 20, 10]
    assert starts(site(f"{weight}\n{nodes()}", *tables), *jobs) == [0, 10, 20]


def test_fair_share_ranks_by_the_highest_account_first():
    """Neither b nor c has used anything, but b's department has."""
    accounts = {"x": "root", "y": "root", "a": "x", "b": "x", "c": "y"}
    rows = [f"{name}||1|{parent}|||||" for name, parent in accounts.items()]
    table = ASSOC + "\n".join([*rows, *(f"{name}|u|1||||||" for name in "abc")])
    jobs = [
        job(submit, account=name, user="u") for submit, name in zip((0, 1, 6), "abc", strict=True)
    ]
    conf = f"{MULTIFACTOR}PriorityWeightFairshare=1000\n{nodes()}"
    assert starts(site(conf, table), *jobs) == [0, 20, 10]


@pytest.mark.parametrize(("half_life", "first"), [("0", "v"), ("10", "u")])
def test_usage_decays(half_life, first):
    conf = f"{MULTIFACTOR}PriorityWeightFairshare=1000\nPriorityDecayHalfLife={half_life}\n"
    used = job(runtime=30, user="u"), job(200, user="v"), job(210, user="w")
    found = starts(site(conf + nodes()), *used, job(211, user="u"), job(216, user="v"))
    assert found[3:] == ([220, 230] if first == "u" else [230, 220])


BY_PARTITION = f"""PreemptType=preempt/partition_prio
{TWO}PartitionName=low Nodes=c1 Default=YES
PartitionName=high Nodes=c1 PriorityTier=2
"""


@pytest.mark.parametrize(
    ("mode", "ends"), [("REQUEUE", [75, 15]), ("CANCEL", [5, 15]), ("OFF", [60, 70])]
)
def test_preemption_by_partition(mode, ends):
    result = replayed(
        site(f"PreemptMode={mode}\n{BY_PARTITION}"), job(runtime=60), job(5, partition="high")
    )
    assert (result.to_columns()["end"] / 60).tolist() == ends


def test_preemption_by_qos_takes_only_what_it_needs_and_the_victim_waits_out_its_delay():
    conf = f"PreemptType=preempt/qos\nPreemptMode=REQUEUE\n{nodes(2)}"
    table = f"{QOS}normal|0||cluster||1|||\nhigh|9|normal|cluster||1|||"
    result = replayed(site(conf, table), *[job(runtime=60)] * 2, job(5, 1, qos="high"))
    assert sorted(result.to_columns()["end"].tolist()) == [360, 3600, 300 + 121 + 3600]


@pytest.mark.parametrize(
    ("wanted", "why"),
    [
        (job(partition="gone"), "slurm.conf has no partition 'gone'"),
        (job(partition="off"), "its partition 'off' is down"),
        (job(cpus=5), "the partition 'p' has too few nodes with its features and size"),
        (job(constraints="x"), "the partition 'p' has too few nodes with its features and size"),
        (job(nodes=2), "it is past MaxNodes of the partition 'p'"),
        (job(limit=61), "its time limit is past MaxTime or MaxWall"),
        (job(user="u"), "it is past MaxTRES on cpu of the user u"),
    ],
)
def test_a_job_that_can_never_start_is_named_and_holds_nobody_up(wanted, why):
    conf = f"{LIMITED}{TWO}PartitionName=off Nodes=ALL State=DOWN\n"
    conf += "PartitionName=p Nodes=ALL Default=YES MaxNodes=1 MaxTime=1:00:00"
    result = replayed(site(conf, f"{ASSOC}root|u|1|||||cpu=2|"), wanted, job())
    assert (result.never_started(), result.start[1]) == ({0: why}, 0)


@pytest.mark.parametrize(
    ("wanted", "named"),
    [
        (job(account="lab", user="w"), "association isn't listed.*w in lab"),
        (job(qos="odd"), "QOS isn't listed.*odd"),
        (job(reqtres="cpu=4,gres/fpga=1"), "gres/fpga"),
        (job(reqtres="cpu=4,gres/gpumem=1"), "gres/gpumem"),
        (job(reqtres="cpu=4,license/cad=1"), "licence cad"),
        (job(constraints="[x|y]"), "brackets"),
        (job(nodes=2, alloctres="cpu=2,node=2,gres/gpu=3"), "GPUs, where their nodes"),
    ],
)
def test_what_is_not_followed_about_a_job_is_named(wanted, named):
    where = site(
        nodes(2, "Gres=gpu:2 Features=x"), f"{ASSOC}root||1||||||", f"{QOS}normal|0||||1|||"
    )
    study = slurm.replay(where, trace(wanted))
    assert study.replays["as it is"].start.tolist() == [0]
    (note,) = study.unmodelled
    assert re.search(named, note)
