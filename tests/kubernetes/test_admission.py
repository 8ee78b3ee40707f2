"""LimitRanges, quotas and classes: in `fit`, and with the same counts in `capacity` and `size`."""

import io
import json

import pytest
from random_releases import thing
from releases import (
    autoscaler,
    counts,
    fit,
    nodes,
    quota,
    rolling,
    running,
    snapshot_of,
    spec,
    workload,
)
from snapshots import listing

from resalg import planning
from resalg._cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")


def limit_range(kind="Container", **bounds):
    limit = {"type": kind} | {key: {"cpu": amount} for key, amount in bounds.items()}
    return thing("LimitRange", "bounds", "shop", spec={"limits": [limit]})


@pytest.mark.parametrize(
    ("bounds", "pod", "refusal"),
    [
        (limit_range(), spec(2, {"cpu": 1}), "requests more cpu than its limit"),
        (limit_range(default=1), spec(2), "requests more cpu than its limit"),
        (limit_range(default=2), spec(2), None),
        (limit_range(max=2), spec(1, {"cpu": 3}), "limit cpu to at most 2"),
        (limit_range(max=2), spec(1), None),
        (limit_range(min=2), spec(1), "request cpu of at least 2"),
        (limit_range(min=2), spec(0), None),
        (limit_range(maxLimitRequestRatio=1.5), spec(2, {"cpu": 3}), None),
        (limit_range(maxLimitRequestRatio=1.5), spec(2, {"cpu": 3.001}), "1.5 times"),
        (limit_range(maxLimitRequestRatio=1.5), spec(2), "1.5 times"),
        (limit_range("Pod", max=2), spec(1), "refuses the pod"),
        (limit_range("Pod", max=2), spec(1, {"cpu": 2}), None),
        (limit_range(), spec(resources={"limits": {"cpu": 0.5}}), "the pod requests more cpu"),
        (thing("PriorityClass", "a"), spec(priorityClassName="b"), "class b doesn't exist"),
    ],
)
def test_what_the_api_server_refuses(bounds, pod, refusal):
    rollout = fit([*nodes(9), bounds], workload(pod=pod))
    assert counts(rollout) == (("short", 0) if refusal else ("fits", 1))
    assert refusal is None or refusal in rollout.workloads[0].reason


def test_the_releases_objects_replace_saved_ones_of_the_same_name():
    saved = [*nodes(9), limit_range(max=0.5), quota(pods=0)]
    assert fit(saved, workload(), limit_range(max=1), quota(pods=1)).fits
    assert not fit(saved, workload(), limit_range(max=1), quota("other", pods=1)).fits


def scoped(operator, *values):
    scope = {"scopeName": "PriorityClass", "operator": operator, "values": list(values)}
    return {"scopeSelector": {"matchExpressions": [scope]}}


@pytest.mark.parametrize(
    ("limit", "pod", "placed"),
    [
        (quota(cpu=2), spec(), 2),
        (quota(requests_cpu="2500m"), spec(), 2),
        (quota(limits_cpu=4), spec(1, {"cpu": 2}), 2),
        (quota(limits_cpu=99), spec(), 0),
        (quota(memory="9Gi"), spec(), 0),
        (quota(pods=1), spec(), 1),
        (quota(**{"count/pods": 1, "services": 0}), spec(), 1),
        (quota(pods=3) | {"status": {"used": {"pods": "2"}}}, spec(), 1),
        (quota(pods=1, scope={"scopes": ["BestEffort"]}), spec(), 3),
        (quota(pods=1, scope={"scopes": ["BestEffort"]}), spec(0), 1),
        (quota(pods=1, scope={"scopes": ["Terminating"]}), spec(), 3),
        (quota(pods=1, scope={"scopes": ["Terminating"]}), spec(activeDeadlineSeconds=1), 1),
        (quota(pods=1, scope=scoped("In", "a")), spec(priorityClassName="a"), 1),
        (quota(pods=1, scope=scoped("In", "a")), spec(), 3),
        (quota(pods=1, scope=scoped("NotIn", "a")), spec(), 1),
    ],
)
def test_quotas(limit, pod, placed):
    rollout = fit([*nodes(9), limit, thing("PriorityClass", "a")], workload(pod=pod, replicas=3))
    assert counts(rollout) == ("fits" if placed == 3 else "short", placed)
    assert placed == 3 or "the quota shop/team" in rollout.workloads[0].reason


def test_old_and_waiting_pods_count_against_a_quota():
    saved = [*nodes(9), *running([0, 0]), *running([None], name="stuck", pod=spec(99))]
    assert counts(fit([*saved, quota(pods=3)], workload(replicas=2))) == ("unknown", 0)
    assert fit([*saved, quota(pods=3)], workload(replicas=2, strategy=rolling(1, 1))).fits
    assert fit([*saved, quota(pods=4)], workload(replicas=2)).fits


def test_old_pods_count_by_their_own_limits():
    old = running([0], pod=spec(1, {"cpu": 1})) + running([0, 0], name="b", pod=spec(1, {"cpu": 1}))
    old[2]["spec"] = old[2]["spec"] | spec(1, {"cpu": 5})
    manifest = workload(name="new", pod=spec(1, {"cpu": 1}), replicas=3)
    assert counts(fit([*nodes(9), *old, quota(limits_cpu=9)], manifest)) == ("short", 2)


def test_size_buys_nothing_for_what_is_refused_and_buys_for_the_peak():
    def bought(*saved, **options):
        snapshot = snapshot_of(*nodes(0), *saved)
        types = io.StringIO("name,cpus,mem\nm,1,4Gi\n")
        purchase = planning.size(snapshot, types, snapshot.workloads(workload(), **options))
        return purchase.buy, [count for _, count, _ in purchase.unplaced]

    assert bought(autoscaler(3, 5)) == ({"m": 3}, [])
    assert bought(autoscaler(3, 5), peak=True) == ({"m": 5}, [])
    assert bought(autoscaler(3, 5), quota(pods=2)) == ({"m": 2}, [1])


@pytest.mark.parametrize(
    ("limit", "copies"), [(quota(pods=3), 2), (quota(pods=99), 8), (limit_range(max=0.5), 0)]
)
def test_capacity_counts_only_what_is_admitted(limit, copies, tmp_path, capsys):
    cluster, release = tmp_path / "cluster.json", tmp_path / "web.json"
    cluster.write_text(json.dumps(listing(*nodes(9), *running([0]), limit)))
    release.write_text(json.dumps(workload()))
    main(["capacity", str(cluster), "-f", str(release), "--by", "zone", "--format", "json"])
    (found,) = json.loads(capsys.readouterr().out)["tasks"]
    assert found["copies"] == found["groups"][0]["copies"] == copies
