"""slurm.conf, and what scontrol, sinfo and sacctmgr print."""

import io
import pickle

import pytest
from slurm_sites import BASIC, LIMITED, MULTIFACTOR, job, nodes, site, starts

from resalg import LimitExceeded, ParseError, Request, Resources, read_cluster, read_snapshot, slurm

SHOWN = """NodeName={name} Arch=x86_64 CoresPerSocket=4
   CPUAlloc={cpus} CPUEfctv=8 CPUTot=8 CPULoad=0.01
   AvailableFeatures=ib,fast
   Gres=gpu:a100:2(S:0)
   GresUsed=gpu:a100:{gpus}(IDX:0)
   RealMemory=1000 AllocMem=100 FreeMem=900 Sockets=2 Boards=1
   State={state} ThreadsPerCore=1 TmpDisk=0 Weight=1
   Partitions=gpu,long
   AllocTRES=
   Comment=was State=IDLE RealMemory=1
"""


def shown(name="g1", state="MIXED", cpus=2, gpus=1):
    return SHOWN.format(name=name, state=state, cpus=cpus, gpus=gpus)


def totals(conf):
    cluster = site(conf).cluster()
    return {name: cluster[name].total for name in cluster.ids}


@pytest.mark.parametrize(
    ("listed", "names"),
    [
        ("c[08-10,3]", "c3 c08 c09 c10"),
        ("a,b[1-2]x[0-1]", "a b1x0 b1x1 b2x0 b2x1"),
        ("n[9-11]-ib", "n9-ib n10-ib n11-ib"),
    ],
)
def test_host_lists(listed, names):
    assert list(totals(f"NodeName={listed}")) == names.split()


@pytest.mark.parametrize(
    ("keys", "total"),
    [
        ("", "cpus:1; mem:1"),
        ("Sockets=2 CoresPerSocket=3 ThreadsPerCore=2 RealMemory=1k", "cpus:12; mem:1024"),
        ("Boards=2 SocketsPerBoard=2 CoresPerSocket=3", "cpus:12; mem:1"),
        ("Procs=8 ThreadsPerCore=2 CoreSpecCount=1 RealMemory=9 MemSpecLimit=2", "cpus:6; mem:7"),
        ("Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 CPUs=64 Weight=-1", "cpus:16; mem:1"),
        ("Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 CPUs=8", "cpus:8; mem:1"),
        ("CPUs=8 CpuSpecList=0-1,7", "cpus:5; mem:1"),
        ('Gres="gpu:a100:2,gpu:t4:1,gpu,shard:9,gpu:x:no_consume:4"', "cpus:1; mem:1; gpus:4"),
    ],
)
def test_a_nodes_size(keys, total):
    assert totals(f"NodeName=n {keys}") == {"n": Resources(total)}


def test_defaults_comments_case_and_long_lines():
    conf = """
        nodename=default cpus=2 REALMEMORY=5  # for all
        NodeName=a
        NodeName=DEFAULT CPUs=4
        NodeName = b \\
            RealMemory=7
        # NodeName=c
    """
    expected = {"a": Resources(cpus=2, mem=5), "b": Resources(cpus=4, mem=7)}
    assert totals(conf) == totals(conf.replace("\n", "\r\n")) == expected


def test_nodes_that_take_no_jobs_are_left_out():
    conf = """
        NodeName=a,b,c,e Features=x
        NodeName=d State=FUTURE Features=x
        NodeName=f
        DownNodes=b State=DRAIN Reason="a fan"
        NodeSet=some Feature=x
        PartitionName=p Nodes=some
    """
    assert list(totals(conf)) == ["a", "c", "e"]


def test_an_include_is_read_in_its_place_or_from_a_copy_beside_the_file(tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/a.conf").write_text("NodeName=a\n")
    (tmp_path / "lab.conf").write_text("NodeName=b\nNodeName=DEFAULT CPUs=9\n")
    lines = "ClusterName=lab", "NodeName=DEFAULT CPUs=2", "include more/*.conf"
    lines += (f"Include {tmp_path}/elsewhere/%c*.conf", "NodeName=c")
    (conf := tmp_path / "slurm.conf").write_text("\n".join(lines))
    cluster = slurm.read_site(conf).cluster()
    assert [cluster[name].total.cpus for name in "abc"] == [2, 2, 9]
    (tmp_path / "lab.conf").write_text("\nNodeName=b CPUs=many\n")
    with pytest.raises(ParseError, match=r"lab\.conf: line 2: CPUs must be a whole number"):
        slurm.read_site(conf)
    (tmp_path / "lab.conf").write_text("Include lab.conf\n")
    with pytest.raises(LimitExceeded, match="include itself"):
        slurm.read_site(conf)
    (tmp_path / "lab.conf").unlink()
    with pytest.raises(ParseError, match=r"^[^:]*slurm\.conf: line 4: there is no file"):
        slurm.read_site(conf)


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("NodeName=c[1-", "brackets"),
        ("NodeName=c[3-1]", "expected numbers"),
        ("NodeName=a", "listed twice"),
        ("NodeName=b CPUs", "expected KEY=VALUE"),
        ("NodeName=b CPUs=2 CoreSpecCount=2", "no cpus or memory left"),
        ("NodeName=b Gres=gpu:a:b:1", "expected Gres"),
        ("PartitionName=p Nodes=z", "no NodeName line has the node 'z'"),
        ("PartitionName=p MaxTime=soon", "MaxTime must be a time"),
        ("PartitionName=p Default=maybe", "YES or NO"),
        ("PartitionName=p TRESBillingWeights=CPU", "billing weights"),
        ("SchedulerParameters=bf_window=long", "bf_window must be a whole number"),
        ("PreemptType=preempt/youngest", "no PreemptType"),
    ],
)
def test_a_line_that_cannot_be_read_gets_its_number(line, fault):
    with pytest.raises(ParseError, match=f"line 4: .*{fault}"):
        site(f"NodeName=a\n{line}")


@pytest.mark.parametrize(
    "line",
    [
        "NodeName=c[1-200001]",
        "NodeName=a[1-999999]b[1-999999]c[1-999999]",
        "NodeName=c[0-999999999999999999]",
        "NodeName=c CPUs=1048577",
        "NodeName=c Sockets=9999 CoresPerSocket=9999",
        "NodeName=c Gres=gpu:4097",
    ],
)
def test_limits(line):
    with pytest.raises(LimitExceeded, match="line 3"):
        site(line)


@pytest.mark.parametrize(
    ("conf", "named"),
    [
        ("TopologyPlugin=topology/tree", "TopologyPlugin=topology/tree"),
        ("SomethingNew=1", "SomethingNew=1"),
        ("PreemptMode=SUSPEND,GANG", "PreemptMode=SUSPEND,GANG"),
        ("SchedulerParameters=bf_window=60,defer", "defer"),
        ("PriorityFlags=NO_FAIR_TREE", "NO_FAIR_TREE"),
        ("PartitionName=q Nodes=ALL OverSubscribe=FORCE:2", "OverSubscribe=FORCE:2"),
        ("SelectType=select/linear", "select/linear"),
        ("Account|User|Share|GrpTRESMins\nroot||1|cpu=9", "grptresmins"),
        ("Account|User|Share|GrpTRES\nroot||1|gres/fpga=1", "a limit on gres/fpga"),
        ("Name|GraceTime\nnormal|00:01:00", "gracetime"),
        ("Name|UsageFactor|Flags\nnormal|1|NoReserve", "noreserve"),
    ],
)
def test_what_is_not_modelled_is_named(conf, named):
    (note,) = (site(nodes(), conf) if "|" in conf else site(nodes() + conf)).unmodelled
    assert named in note


def test_harmless_settings_are_not():
    conf = (
        "SlurmctldPort=6817\nAuthType=auth/munge\nSchedulerParameters=bf_continue,bf_interval=60s\n"
    )
    conf += "PartitionName=DEFAULT MaxNodes=-1 TRESBillingWeights=CPU=.0357142857142857,Mem=9e-5,\n"
    assert site(conf + nodes(more="NodeAddr=x TmpDisk=1")).unmodelled == ()


def test_a_default_that_changed_between_releases_is_not_guessed_in_silence():
    found = slurm.read_site(io.StringIO(f"PriorityWeightAge=1\n{nodes()}")).unmodelled
    assert [each.rpartition(" ")[2] for each in found] == ["SelectType", "PriorityType"]


@pytest.mark.parametrize("on_one_line", [False, True])
def test_scontrol_shows_what_is_free(on_one_line):
    states = "MIXED", "IDLE+DRAIN", "DOWN*", "IDLE+POWERED_DOWN", "IDLE+RESERVED"
    each = [shown(f"g{n}", state) for n, state in enumerate(states)]
    text = "\n".join(record.replace("\n", " ") if on_one_line else record for record in each)
    cluster = read_cluster(io.StringIO(text))
    assert cluster.where(**{"gpu.a100": "true"}).capacity(Request(gpus=1)).sum() == 2
    assert (list(cluster.ids), cluster["g0"].free) == (
        ["g0", "g3"],
        Resources(cpus=6, mem=900, gpus=1),
    )
    assert read_snapshot(io.StringIO(text)).cluster.capacity(Request(gpus=1)).sum() == 2


@pytest.mark.parametrize(
    ("shared", "free"), [("shard:0", 2), ("shard:a100:5(5/8,0/8)", 1), ("shard:5", 0), ("mps:1", 1)]
)
def test_a_gpu_that_is_shared_out_is_not_free(shared, free):
    text = shown(gpus=0).replace("(IDX:0)", f"(IDX:N/A),{shared}")
    assert read_cluster(io.StringIO(text))["g1"].free.gpus == free


def test_a_node_that_one_user_owns_has_nothing_free():
    assert not read_cluster(io.StringIO(shown().replace("Weight=1", "Owner=u(1)")))["g1"].free


def test_scontrol_must_show_the_gpus_in_use_and_all_of_a_node():
    with pytest.raises(ParseError, match="line 1: .*scontrol -d show node"):
        read_cluster(io.StringIO(shown().replace("GresUsed", "Other")))
    with pytest.raises(ParseError, match="line 11: the node has no RealMemory"):
        read_cluster(io.StringIO(shown() + shown("g2")[:120]))


def test_scontrol_beside_slurm_conf_takes_out_the_drained():
    found = site(nodes(2), shown("c1", "IDLE+DRAIN") + shown("c2"))
    assert starts(found, job(), job()) == [0, 10]
    assert len(site(nodes(1, "State=FUTURE"), shown("c1")).cluster()) == 1


@pytest.mark.parametrize(
    "text",
    [
        "PARTITION AVAIL NODES STATE NODELIST\ncpu* up 2 mix c[02,04],d1\n",
        "NODELIST|CPUS|MEMORY|GRES\ng1|8|1000|gpu:2\n",
        "NODELIST|CPUS|STATE\nc1|8|mixed\n",
        "NODELIST|CPUS|NODES\nc[1-3]|8+|3\n",
        "NODELIST|CPUS|PARTITION\nc1|8|a\nc1|8|b\n",
    ],
)
def test_sinfo_is_refused_where_it_would_mislead(text):
    with pytest.raises(ParseError, match="sinfo's output.*scontrol -d show node"):
        read_cluster(io.StringIO(text))


TREE = ["root|||1|", " dept|||1|2", "  lab|||1|", "   lab|u||1|", " other|||1|", "  other|u||1|"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace("\n", "|\r\n"),
        lambda text: text.replace("|", ","),
        lambda text: "\ufeff" + text.replace("|", ";").replace("GrpJobs", "grpjobs"),
        lambda text: "Our accounts\n\n" + text.replace("|", "\t").replace("2", "2.0"),
    ],
)
def test_a_tree_of_associations_however_it_is_saved(saved):
    table = "\n".join(["Account|User|Partition|Share|GrpJobs", *TREE, ""])
    jobs = [job(cpus=1, account=name, user="u") for name in ("lab", "lab", "lab", "other")]
    assert starts(site(LIMITED + nodes(), saved(table)), *jobs) == [0, 0, 10, 0]


def test_accounts_that_seem_nested_need_the_tree():
    table = "\n".join(["Account|User|Partition|Share|GrpJobs", *map(str.strip, TREE)])
    (note,) = site(f"{MULTIFACTOR}PriorityWeightFairshare=1\n{nodes()}", table).unmodelled
    assert "sacctmgr -P show assoc tree" in note


@pytest.mark.parametrize(
    ("table", "fault"),
    [
        ("Account|User|Share\nlab||many", "row 2"),
        ("Account|User|Share\nlab||1\nlab||2", "row 3.*listed twice"),
        ("Account|User|Share|GrpJobs\nlab||1|\nx||1", "row 3.*truncated"),
        ("Account|User|Share|ParentName\na||1|b\nb||1|a", "the account .a. is below itself"),
        ("Cluster|Account|User|Share\nx|a||1\ny|a||1", "several clusters"),
        ("   Cluster    Account       User\n---------- ---------- ----------", "add -P"),
        ("NodeName=c1 Name=gpu File=/dev/nvidia0", "gres.conf, which isn't needed"),
        ("Name|Preempt\na|b\nb|c\nc|a", "in a loop of Preempt"),
        ("id,cpus\na,1", "not slurm.conf"),
    ],
)
def test_a_table_that_cannot_be_read(table, fault):
    with pytest.raises(ParseError, match=fault):
        site(nodes(), table)


def test_a_stored_site_needs_its_files_no_more(tmp_path):
    (tmp_path / "slurm.conf").write_text(f"{BASIC}Include nodes.conf\n")
    (tmp_path / "nodes.conf").write_text(nodes())
    larger = slurm.read_site(tmp_path / "slurm.conf").with_nodes({"c1": 2})
    (tmp_path / "nodes.conf").unlink()
    again = pickle.loads(pickle.dumps(larger))
    assert again == larger and list(again.cluster().ids) == ["c1", "c2", "c3"]
