"""Planning on inputs whose small differences once changed the answer."""

import io

import pytest
from snapshots import container, listing, node, pod

from resalg import Cluster, ParseError, Request, Task, planning, read_snapshot

pytestmark = pytest.mark.filterwarnings("ignore:.*one namespace")


def named(name, item):
    return item | {"metadata": {"name": name, "namespace": "default"}}


def limited(name, cpu):
    return {"name": name, "resources": {"requests": {"cpu": "1"}, "limits": {"cpu": cpu}}}


def deployment(replicas):
    template = {"metadata": {"labels": {"app": "w"}}, "spec": {"containers": [limited("c", "1")]}}
    return named("w", {"kind": "Deployment", "spec": {"replicas": replicas, "template": template}})


@pytest.mark.parametrize(
    ("limits", "verdict"), [("14", "short"), ("41", "short"), ("13", "fits"), ("31", "fits")]
)
def test_each_pod_counts_against_a_quota_with_its_own_limits(limits, verdict):
    pods = [named(f"p{n}", pod(container("1"), initContainers=[limited("i", n)])) for n in limits]
    quota = named("q", {"kind": "ResourceQuota", "spec": {"hard": {"limits.cpu": "5"}}})
    snapshot = read_snapshot(listing(node(), *pods, quota))
    assert planning.fit(snapshot, deployment(1)).verdict == verdict


def test_a_limit_on_the_root_binds_what_is_added():
    cluster = Cluster({"a": "cpus:8", "b": "cpus:8"})
    cluster.place([Task(Request(cpus=2))] * 3)
    cluster.accounts.set("", limit="cpus:10")
    assert planning.fit(cluster, deployment(4)).fits and planning.drain(cluster, ["a"]).ok
    assert "root account's limit on cpus" in planning.fit(cluster, deployment(5)).doubts[0]
    purchase = planning.size(
        cluster, io.StringIO("name,cpus,mem\nm,8,8Gi\n"), {Request(cpus=1): 40}
    )
    assert not purchase.buy and purchase.unplaced[0][1:] == (
        36,
        "the root account's limit on cpus refuses it",
    )
    cluster.accounts.set("", limit="cpus:4")
    assert planning.drain(cluster, ["a"]).verdict == "unknown"
    assert cluster.start(Request(cpus=1)) is None


def test_a_pending_pod_is_no_rival_of_its_own_manifest():
    waiting = pod(container("10"), on="", status={"phase": "Pending"})
    snapshot = read_snapshot(listing(node(), named("big", pod(container("10"))), waiting))
    types = io.StringIO("name,cpus,mem (MiB),price\nm,16,1,1\n")
    purchase = planning.size(snapshot, types, snapshot.workloads(waiting), time_limit=0.5)
    assert purchase.buy == {"m": 1} and not any("compete" in n for n in purchase.unmodelled)


def priced(price):
    cluster = Cluster(
        {"a": "cpus:8", "b": "cpus:8"}, attributes={"a": {"price": price}, "b": {"price": "900"}}
    )
    cluster.start(Task(Request(cpus=2)))
    return cluster


@pytest.mark.parametrize(("price", "goes"), [("1,200.50", "a"), ("$3", "b"), ("900,5", "a")])
def test_the_dearest_goes_however_its_price_is_written(price, goes):
    assert planning.removable(priced(price)).lost == (goes,)


def test_an_ambiguous_price_is_refused():
    with pytest.raises(ParseError, match="agent 'a': '1,200' is ambiguous"):
        planning.removable(priced("1,200"))
