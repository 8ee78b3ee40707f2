"""What makes a verdict unknown, and what `pending` says."""

import json

import pytest
from random_releases import thing
from releases import UNREADY, autoscaler, fit, nodes, running, snapshot_of, spec, workload
from snapshots import listing, node

from resalg import ParseError, ResourceError, SnapshotWarning, planning, read_snapshot
from resalg._cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::resalg.SnapshotWarning")
ASKING = {"resources": {"requests": {"storage": "900Gi"}}}


def custom(kind, version="example.com/v1", **fields):
    return thing(kind, "thing", "shop", version, spec=fields)


def labelled(item, **metadata):
    return item | {"metadata": item["metadata"] | metadata}


@pytest.mark.parametrize(
    "item",
    [
        custom("Database", instances=[{"storage": ASKING}]),
        custom("Cache", resources={"limits": {"memory": "1Gi"}}),
        custom("Rollout", template={"spec": spec()}),
        custom("Job", "batch.volcano.sh/v1alpha1", tasks=[{"template": {"spec": spec()}}]),
        custom("JobSet", "jobset.x-k8s.io/v1alpha2", template={"spec": spec()}),
        custom("Deploymnet", "apps/v1", template={"spec": spec()}),
        custom("SparkApplication", "sparkoperator.k8s.io/v1beta2", template={"spec": spec()}),
        custom("AllowList", template={"spec": spec()}),
        custom("PodGroup", minMember=3),
        custom("Alarm"),
        custom("Namespace", anything=[1]),
        custom("ServiceMonitor"),
        custom("ScaledObject", "keda.sh/v1alpha1", minReplicaCount=99),
        custom("NextYearsKind", "apps/v1"),
        workload(name="thing", pod=spec(nextYearsField=1)),
        workload(name="thing", pod=spec(schedulingGroup={"podGroupName": "g"})),
        workload(name="thing", pod=spec(volumes=[{"name": "v", "nextYearsVolume": {}}])),
        workload(name="thing", pod=spec(priorityClassName="unsaved")),
        workload(name="thing", nextYearsField=1),
        workload(name="thing", pod=spec(schedulerName="other")),
        workload(name="thing", pod=spec(schedulingGates=[{"name": "g"}])),
        workload(name="thing", pod=spec(resourceClaims=[{"name": "c"}])),
        workload(name="thing", pod=spec(tolerations=[{"key": "k", "operator": "Gt"}])),
        workload(name="thing", pod=spec(1, {"cpu": None})),
        workload(name="thing", pod={"containers": [{"resources": {"requests": {"a/b": 1}}}]}),
        labelled(workload("Job", "thing"), labels={"kueue.x-k8s.io/queue-name": "q"}),
    ],
)
def test_what_could_need_room_makes_the_verdict_unknown_and_is_named(item):
    for manifests in ([item], [item, workload()]):
        rollout = planning.fit(snapshot_of(*nodes(9)), *manifests)
        assert rollout.verdict == "unknown" and rollout.doubts[0].endswith(f"/{item['kind']}/thing")


@pytest.mark.parametrize(
    "item",
    [
        custom("ServiceMonitor", "monitoring.coreos.com/v1", resources=["pods"]),
        custom("Certificate", "cert-manager.io/v1"),
        custom("HTTPRoute", "gateway.networking.k8s.io/v1"),
        custom("PersistentVolumeClaim", "v1", **ASKING),
        custom("ResourceClaimTemplate", "resource.k8s.io/v1", **ASKING),
        custom("PodTemplate", "v1", template={"spec": spec()}),
        custom("CustomResourceDefinition", "apiextensions.k8s.io/v1", default=ASKING),
        labelled(custom("Check", **ASKING), annotations={"helm.sh/hook": "test"}),
        workload(name="off", pod=spec(schedulerName="other"), replicas=0),
    ],
)
def test_other_objects_leave_no_trace(item):
    rollout = fit(nodes(9), workload(), item)
    assert (rollout.verdict, rollout.doubts, rollout.unmodelled) == ("fits", (), ())


def test_a_namespace_with_a_node_selector():
    selector = {"scheduler.alpha.kubernetes.io/node-selector": "pool=a"}
    saved = [*nodes(9), labelled(thing("Namespace", "shop"), annotations=selector)]
    assert not fit(saved, workload()).fits and fit(saved, workload(namespace="other")).fits


@pytest.mark.parametrize("name", ["kustomization.yaml", "Kustomization"])
def test_a_kustomization_must_be_built_first(name, tmp_path):
    (tmp_path / name).write_text("resources: [web.json]\n")
    (tmp_path / "web.json").write_text(json.dumps(workload()))
    with pytest.warns(SnapshotWarning, match="kustomize build"):
        assert planning.fit(snapshot_of(*nodes(9)), tmp_path).verdict == "unknown"
    (tmp_path / "patch.json").write_text(
        json.dumps(thing("Deployment", "web", spec={"replicas": 2}))
    )
    with pytest.raises(ParseError, match="kustomize build"):
        planning.fit(snapshot_of(*nodes(9)), tmp_path)


def test_slips_dont_pass(tmp_path):
    snapshot, path = snapshot_of(*nodes(9)), tmp_path / "web.json"
    for right, wrong in (("requests", "request"), ("resources", "Resources")):
        path.write_text(json.dumps(workload()).replace(right, wrong))
        assert wrong in snapshot.workloads(path)[0].unmodelled[0]
        assert planning.fit(snapshot, path).verdict == "unknown"
    path.write_text(json.dumps(workload()).replace("limits", "requests"))
    with pytest.warns(SnapshotWarning, match=r"repeated.*'requests'"):
        snapshot.workloads(path)


def test_a_saved_pod_may_have_any_toleration_operator():
    pod = spec(tolerations=[{"key": "k", "operator": "Newer"}])
    saved = [*nodes(1, 1), *running([0], pod=pod), workload("DaemonSet", "logs", pod)]
    scenario = planning.drain(snapshot_of(*saved), ["n0"])
    assert scenario.unmodelled == ("a toleration with the operator Newer: shop/Deployment/web",)
    with pytest.raises(ParseError, match="'Newer' must be Exists or Equal"):
        fit(nodes(1), workload(pod=pod))


@pytest.fixture
def command(tmp_path, capsys):
    def run(words, saved, *manifests):
        cluster, release = tmp_path / "cluster.json", tmp_path / "release.json"
        cluster.write_text(json.dumps(listing(*saved)))
        release.write_text(json.dumps(listing(*manifests)))
        name, *flags = words.split()
        flags += ["-f", str(release)] * bool(manifests)
        status = main([name, str(cluster), "--assume-empty", "--format", "json", *flags])
        return status, json.loads(capsys.readouterr().out)

    return run


def test_strict_fails_on_a_warning_or_a_caution_but_not_on_a_kind_that_wasnt_saved(command):
    status, report = command("fit --strict", nodes(9), workload())
    assert (status, report["unseen"]) == (0, ["hpa", "limitranges", "resourcequotas"])
    assert command("fit", [*nodes(9), autoscaler(1, 1)], workload())[1]["unseen"][0] != "hpa"
    for name in ("fit", "capacity"):
        statuses = [
            command(name + flag, nodes(9), workload(), workload())[0] for flag in ("", " --strict")
        ]
        assert statuses == [0, 1]
    saved = [*nodes(9, 9), *running([0], pod=spec(volumes=[{"emptyDir": {}}]))]
    assert [command(f"drain --agents n0 {flag}", saved)[0] for flag in ("", "--strict")] == [0, 1]


def test_a_skipped_kind_is_named_in_json(command):
    status, report = command("fit", nodes(9), custom("Database", **ASKING))
    assert (status, report["fits"], report["verdict"]) == (1, False, "unknown")
    assert report["doubts"][0].endswith("shop/Database/thing")


def test_a_drain_and_a_purchase_at_the_peak(command, tmp_path):
    def verdict(flag, most):
        saved = [*nodes(2, 2), *running([0]), autoscaler(1, most)]
        return command(f"drain --agents n0 {flag}", saved)[1]["scenarios"][0]["verdict"]

    assert [verdict("", 3), verdict("--peak", 2), verdict("--peak", 3)] == ["fits", "fits", "short"]
    (types := tmp_path / "types.csv").write_text("name,cpus,mem\nm,1,4Gi\n")
    saved = [*nodes(1), *running([0]), autoscaler(1, 3)]
    assert command(f"size --machines {types} --peak", saved)[1]["buy"] == {"m": 2}
    found = command(f"size --machines {types} --peak", saved, workload(name="new"))
    assert found[1]["buy"] == {"m": 3}


def test_pending_names_every_obstacle_and_what_the_scheduler_said(command):
    idle = node("idle", taints=[{"key": "starting", "effect": "NoSchedule"}])
    (waiting,) = running([None], pod=spec(2))
    waiting["status"] = {"conditions": [{"type": "PodScheduled", "message": "0/2 nodes"}]}
    (backlog,) = planning.pending(snapshot := snapshot_of(*nodes(1), idle, waiting))
    assert backlog.obstacles == (
        "taint, such as starting:NoSchedule: 1 node; nothing else keeps it off idle",
        "short of cpus (nearest node by 1): 1 node; nothing else keeps it off n0",
    )
    assert planning.pending(snapshot, tolerate="starting")[0].placed == 1
    status, report = command("pending", [*nodes(1), idle, waiting])
    assert (status, report["owners"][0]["message"]) == (1, "0/2 nodes")


def test_a_gpu_pod_that_only_its_resources_taint_refuses():
    def reasons(*keys):
        taints = [{"key": key, "value": "present", "effect": "NoSchedule"} for key in keys]
        gpus, pod = node("g", {"nvidia.com/gpu": "1"}, taints=taints), spec()
        pod["containers"][0]["resources"]["requests"]["nvidia.com/gpu"] = 1
        (backlog,) = planning.pending(snapshot_of(gpus, *running([None], pod=pod)))
        return backlog.obstacles[-1], fit([gpus], workload(pod=pod)).workloads[0].reason

    assert all("ExtendedResourceToleration" in text for text in reasons("nvidia.com/gpu"))
    assert not any("Extended" in text for text in reasons("nvidia.com/gpu", "other"))


@pytest.fixture
def types(tmp_path):
    (path := tmp_path / "types.csv").write_text("name,cpus,mem\nm,9,4Gi\n")
    return path


def test_a_doubt_fails_every_command_until_its_kind_is_ignored(command, types):
    for name in ("fit", "capacity", f"size --machines {types}"):
        status, report = command(name, nodes(9), workload(), custom("Alarm"))
        assert status == 1 and report["unmodelled"][0].endswith(": shop/Alarm/thing")
        assert command(f"{name} --ignore-kind alarm", nodes(9), workload(), custom("Alarm"))[0] == 0
    snapshot = read_snapshot(listing(*nodes(9)), assume_empty=True, ignore_kinds=["Alarm"])
    assert planning.fit(snapshot, workload(), custom("Alarm")).fits
    snapshot = snapshot_of(*nodes(9))
    assert "Alarm" in snapshot.workloads(workload(), custom("Alarm"))[0].unmodelled[0]
    assert not planning.size(snapshot, types, manifests=custom("Alarm")).ok
    with pytest.raises(ResourceError, match="Alarm"):
        snapshot.workloads(custom("Alarm"))


def test_pods_that_wait_for_claimed_devices_are_in_doubt(command, types):
    devices = {"driver": "gpu.example.com", "devices": [{"name": "0"}, {"name": "1"}]}
    saved = [
        *nodes(9),
        *running([None], pod=spec(resourceClaims=[{"name": "gpu"}])),
        thing("ResourceSlice", "s", None, "resource.k8s.io/v1", spec=devices),
    ]
    for name in ("pending", f"size --machines {types}"):
        status, report = command(name, saved)
        assert status == 1 and "resource claims" in report["unmodelled"][0]
    status, report = command("summary", saved)
    assert (status, report["uncounted"]) == (0, ["2 devices of gpu.example.com"])
    assert [command(f"capacity --task {name}:1", saved)[0] for name in ("cpus", "gpus")] == [0, 1]


def test_a_resource_that_a_device_class_supplies_isnt_short():
    supply = {"extendedResourceName": "example.com/gpu"}
    saved = [*nodes(9), thing("DeviceClass", "c", None, "resource.k8s.io/v1", spec=supply)]
    asking = workload(pod=spec(1, {"example.com/gpu": 1}))
    assert (fit(saved, asking).verdict, fit(nodes(9), asking).verdict) == ("unknown", "short")


def test_size_buys_nothing_for_a_hook_that_runs_alone(command, types):
    manifests = (
        workload(replicas=2, strategy={"type": "Recreate"}),
        workload("Job", "hook", hook="pre-upgrade"),
    )
    status, report = command(f"size --machines {types}", [*nodes(2), *running([0])], *manifests)
    assert (status, report["buy"]) == (0, {})


def test_size_buys_the_room_that_a_rollout_needs(types):
    snapshot, web = snapshot_of(*nodes(2), *running([0, 0])), workload(replicas=2)
    purchase = planning.size(snapshot, types, manifests=web)
    assert (dict(purchase.buy), purchase.ok, purchase.is_priced) == ({"m": 1}, True, False)
    unplayed = planning.size(snapshot, types, snapshot.workloads(web))
    assert not unplayed.ok and "take the place of the old" in unplayed.unmodelled[0]


def test_size_buys_nothing_for_a_rollout_that_no_machine_lets_through(types):
    unready = [pod | {"status": UNREADY} for pod in running([0], "StatefulSet")]
    saved = [*nodes(9), *unready, running([0, 0], "StatefulSet")[1]]
    purchase = planning.size(snapshot_of(*saved), types, manifests=workload("StatefulSet"))
    assert not purchase.buy and "isn't ready" in purchase.at_risk[0][1]


def test_a_new_node_gets_the_usual_limit_on_pods(types):
    full = [
        node(name, {"cpu": "0", "pods": pods})
        for name, pods in zip("abc", (5, 20, 20), strict=True)
    ]
    many = workload(pod=spec("1m"), replicas=41)
    assert planning.size(snapshot_of(*full), types, manifests=many).buy == {"m": 3}
