"""Coverage-guided fuzzing of the parsers. Anything but a result or a ResourceError is a fault.

usage: fuzz.py TARGET [libFuzzer's options]; `make fuzz` runs every target on an instrumented build.
"""

import contextlib
import copy
import io
import json
import pickle
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import atheris
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

with atheris.instrument_imports(include=["resalg"]):
    import resalg
    from resalg import ResourceError, Resources, slurm
    from resalg._formats.proto import forget_kinds
    from resalg._helpers.dict_form import FORMATS
    from resalg._kubernetes.quantity import billionths
    from resalg._readers import yaml_text
    from resalg._readers.tables import agents, tasks
    from resalg._slurm import hostlists
    from resalg._snapshots import read
    from resalg.messages import Offer

sys.path.append(str(Path(__file__).parent.parent / "tests/support"))
from snapshots import container, full, listing, node, pod

RICH = (
    "cpus(a):1.5; mem:4Gi; ports:[1-5, 80]; d:{x, y}; cpus{REV}:500m; disk(allocated: a)"
    "(reservations: [(STATIC,a),(DYNAMIC,a/b,p,{k: v})])[MOUNT(v,i,p):/m,v:data]<SHARED>:9<2>"
)
SUMMARY = {"cpus": 4, "disk": 20.5, "ports": "[1-9]", "cpus_revocable": 1}
HOST = {"id": {"value": "s"}, "attributes": [{"name": "k", "set": {"item": ["a"]}}]}
APP = {"matchLabels": {"app": "web"}, "matchExpressions": [{"key": "v", "operator": "Exists"}]}
TERM = {"labelSelector": APP, "topologyKey": "zone", "matchLabelKeys": ["v"], "namespaces": ["a"]}
NODE_TERM = {
    "matchExpressions": [{"key": "gen", "operator": "Gt", "values": ["4"]}],
    "matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}],
}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
POD_SPEC = {
    "containers": [
        container("1", ports=[{"containerPort": 80, "hostPort": 80, "protocol": "TCP"}]),
        {"name": "b", "resources": {"limits": {"memory": "1Gi", "nvidia.com/gpu": 1}}},
    ],
    "nodeSelector": {"zone": "a"},
    "priorityClassName": "high",
    "runtimeClassName": "kata",
    "tolerations": [{"key": "k", "operator": "Equal", "value": "v", "effect": "NoSchedule"}],
    "volumes": [{"name": "d", "persistentVolumeClaim": {"claimName": "c"}}],
    "affinity": {
        "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [NODE_TERM]}},
        "podAffinity": {REQUIRED: [TERM]},
        "podAntiAffinity": {REQUIRED: [TERM | {"namespaceSelector": APP}]},
    },
    "topologySpreadConstraints": [
        TERM | {"maxSkew": 1, "minDomains": 2, "whenUnsatisfiable": "DoNotSchedule"}
    ],
}
METADATA = {"name": "web", "namespace": "default", "labels": {"app": "web", "v": "1"}}
OWNED = METADATA | {"ownerReferences": [{"kind": "ReplicaSet", "name": "web", "controller": True}]}
TEMPLATE = {"selector": APP, "template": {"metadata": METADATA, "spec": POD_SPEC}}
CATALOG = [
    {"kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9, "globalDefault": True},
    {"kind": "RuntimeClass", "metadata": {"name": "kata"}, "overhead": {"podFixed": {"cpu": "1"}}},
    {
        "kind": "LimitRange",
        "metadata": METADATA,
        "spec": {"limits": [{"type": "Container", "default": {"cpu": "1"}}]},
    },
    {
        "kind": "PersistentVolumeClaim",
        "metadata": METADATA | {"name": "c"},
        "spec": {"volumeName": "web"},
    },
    {
        "kind": "PersistentVolume",
        "metadata": METADATA,
        "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [NODE_TERM]}}},
    },
]
GPU_NODE = node("n", {"nvidia.com/gpu": "4"}, labels={"zone": "a", "gen": "5"})
JOB = TEMPLATE | {"parallelism": 3, "completions": 2, "suspend": False}
MANIFESTS = [
    {"kind": "Deployment", "metadata": METADATA, "spec": TEMPLATE | {"replicas": 2}},
    {"kind": "DaemonSet", "metadata": METADATA, "spec": TEMPLATE},
    {"kind": "CronJob", "metadata": METADATA, "spec": {"jobTemplate": {"spec": JOB}}},
    listing({"kind": "StatefulSet", "metadata": METADATA, "spec": TEMPLATE}, *CATALOG),
]
YAML = """\
apiVersion: v1
kind: Pod
metadata: {name: web, labels: &labels {app: "web"}, annotations: {<<: *labels, b: ~}}
spec:
  containers:
  - &first
    name: a  # a comment
    args:
    - |
      text
    resources: {requests: {cpu: 0.5, memory: !!str 1Gi}}
  - *first
---
kind: Service
"""
SELECTORS = ["pool=gpu, zone in (a,b), !spot, gen>4", "a!=b,c notin (d),e,f<-1,g==h"]
RESOURCE_DOCUMENTS = [full(RICH), [{"type": "CREATE", "create": {"volumes": full(RICH)[2:3]}}]]
SNAPSHOTS = [
    {
        "slaves": [
            {"id": "a", "resources": SUMMARY, "attributes": {"rack": 1}},
            {"id": "b", "reserved_resources": {"r": SUMMARY}, "used_resources": SUMMARY},
            {"id": "c", "unreserved_resources_full": full(RICH), "used_resources_full": full(RICH)},
        ],
        "frameworks": [{"tasks": [{"slave_id": "a", "resources": SUMMARY}]}],
    },
    {"get_agents": {"agents": [{"agent_info": HOST, "total_resources": full(RICH)}]}},
    {"offers": [{**HOST, "agent_id": {"value": "s"}, "resources": full("cpus:1")}]},
    listing(
        node(taints=[{"key": "k", "effect": "x"}]),
        pod(
            container("1"),
            initContainers=[container("2", restartPolicy="Always")],
            status={"containerStatuses": [container("3")]},
        ),
    ),
    listing(
        GPU_NODE,
        pod(**POD_SPEC) | {"metadata": OWNED},
        pod(on="", status={"phase": "Pending", "nominatedNodeName": "n"}, **POD_SPEC),
        MANIFESTS[1],
        *CATALOG,
    ),
]
TABLES = [
    "Title\nid;cpus;mem;ports;used\na;0,5;1Gi;[1-9];cpus:1\n",
    "resources,role,count\ncpus:1,a,2",
    "| id | cpu | Memory (GB) | pods | count | taints |\n|-|-|-|-|-|-|\n| a | 1 | 2 | 3 | 4 | k |",
    "name,nvidia.com/gpu,where,tolerate,priority,shares\na,1,z=a,k=v:NoSchedule,1,0.5\ntotal,1",
]
ODD_VALUES = [None, True, -1, 0, 1e300, 2**64, 9e15, "", "*", "\ud800", [], {}, [[]], {"value": 1}]


def check_value(held: Resources) -> None:
    assert eval(repr(held), vars(resalg).copy()) == pickle.loads(pickle.dumps(held)) == held
    assert held - held == Resources() and held & held == held


def text(data: bytes) -> None:
    source = data.decode("utf-8", "surrogateescape")
    for build in (resalg.Ranges, resalg.Quantities, resalg.Request):
        with contextlib.suppress(ResourceError):
            build(source)
    check_value(resalg.parse(source))


def quantity(data: bytes) -> None:
    assert billionths(data.decode("utf-8", "replace")) >= 0


def places(document: Any) -> Iterator[tuple[Any, Any]]:
    for key in document if isinstance(document, dict) else range(len(document)):
        yield document, key
        if isinstance(document[key], (dict, list)):
            yield from places(document[key])


def mutated(documents: list[Any], data: bytes) -> Any:
    """A valid document with a few values changed, since random bytes are seldom JSON."""
    choose = atheris.FuzzedDataProvider(data)
    document = copy.deepcopy(choose.PickValueInList(documents))
    for _ in range(choose.ConsumeIntInRange(1, 4)):
        spots = list(places(document))
        (owner, key), (donor, donor_key) = (choose.PickValueInList(spots) for _ in range(2))
        options = [choose.PickValueInList(ODD_VALUES), donor[donor_key], choose.ConsumeUnicode(9)]
        owner[key] = copy.deepcopy(choose.PickValueInList([*options, choose.ConsumeFloat()]))
    return document


def dicts(data: bytes) -> None:
    document = mutated(RESOURCE_DOCUMENTS, data)
    if isinstance(document[0], dict) and "create" in document[0]:
        resalg.operation_from_dict(document[0])
    check_value(resalg.from_dicts(document))


def file_or_mutated(documents: list[Any], data: bytes) -> bytes:
    """Half the inputs are files as they are, and half steer changes to a valid document."""
    if data[:1] < b"\x0a" or data[:1] > b"\x7f":
        return json.dumps(mutated(documents, data[1:])).encode()
    return data


def snapshot(data: bytes) -> None:
    """Both readers: the one that keeps sums, and the one that keeps tasks."""
    data = file_or_mutated(SNAPSHOTS, data)
    with contextlib.suppress(ResourceError):
        read.read_cluster(io.BytesIO(data), assume_empty=True).fits(resalg.Request(cpus=1))
    found = read.read_snapshot(io.BytesIO(data), assume_empty=True)
    for task in found.pending:
        found.cluster.fits(task)


def manifest(data: bytes) -> None:
    found = read.read_snapshot(GPU_NODE, assume_empty=True)
    for workload in found.workloads(io.BytesIO(file_or_mutated(MANIFESTS, data))):
        assert pickle.loads(pickle.dumps(workload.task)) == workload.task
        found.cluster.fits(workload.task)


def selector(data: bytes) -> None:
    task = resalg.Task(resalg.Request(cpus=1), where=data.decode("utf-8", "surrogateescape"))
    assert eval(repr(task), vars(resalg).copy()) == pickle.loads(pickle.dumps(task)) == task
    read.read_snapshot(GPU_NODE, assume_empty=True).cluster.fits(task)


def table(data: bytes) -> None:
    for reader in (read.read_cluster, read.read_snapshot, read.read_tasks):
        with contextlib.suppress(ResourceError):
            reader(io.BytesIO(data))
    read.read_tasks(io.BytesIO(data), as_tasks=True)


def trace(data: bytes) -> None:
    found = resalg.read_trace(io.BytesIO(data))
    assert pickle.loads(pickle.dumps(found)) == found
    if found.count.sum() < 1000:
        resalg.replay(
            resalg.Cluster({"a": "cpus:8; mem:8Gi; gpus:1"}), found, backfill="easy"
        ).summary()


def slurm_site(data: bytes) -> None:
    """Files with a form feed between them. The last is the accounting, if it reads as that."""
    if b"include" in data.lower():  # it would read whatever files are on the machine
        return
    *files, last = data.split(b"\f")
    try:
        jobs = resalg.read_trace(io.BytesIO(last))
    except ResourceError:
        jobs, files = resalg.read_trace(io.StringIO(SLURM_JOBS)), [*files, last]
    site = slurm.read_site(*map(io.BytesIO, files))
    assert pickle.loads(pickle.dumps(site)) == site
    result = slurm.replay(site, jobs).replays["as it is"]
    assert np.isnan(result.start).sum() == len(result.never_started())


def wire(data: bytes) -> None:
    """A kind that is known by its bytes must be read as protobuf's parser would read it."""

    def outcome(offer: Offer) -> object:
        try:
            return resalg.from_proto(offer)._counted()
        except (ResourceError, OverflowError) as error:
            return str(error)

    with contextlib.suppress(DecodeError, UnicodeDecodeError, ResourceError, OverflowError):
        offer = Offer.FromString(data)
        forget_kinds()
        by_protobuf = outcome(offer)
        resalg.from_proto(OFFER)
        assert outcome(offer) == outcome(offer) == by_protobuf
        held = resalg.from_proto(offer)
        if len(held) < 1000 and all(
            amount < 1e12 for amount in held.scalars().quantities().values()
        ):
            assert resalg.from_proto(resalg.to_proto(held)) == held
    with contextlib.suppress(DecodeError, UnicodeDecodeError, OverflowError):
        operation = resalg.operation_from_proto(Offer.Operation.FromString(data))
        resalg.operation_to_proto(operation)


def _only_resources() -> Any:
    """The class of a message that has an Offer's resources, and no other field."""
    file = descriptor_pb2.FileDescriptorProto()
    Offer.DESCRIPTOR.file.CopyToProto(file)
    offer = file.message_type.add(name="OnlyResources")
    offer.field.add(name="resources", number=5, type=11, label=3, type_name=".resalg.v1.Resource")
    (pool := descriptor_pool.DescriptorPool()).Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("resalg.v1.OnlyResources"))


OnlyResources = _only_resources()


def _spelt(read: Callable[[], Resources]) -> object:
    try:
        return [(item, item._traits, copies) for item, copies in read()._counted()]
    except (DecodeError, UnicodeDecodeError, ResourceError):
        return "refused"


def offer_bytes(data: bytes) -> None:
    """from_bytes accepts what protobuf's parser and from_proto do, with no kind known to those."""

    def by_protobuf() -> Resources:
        messages = OnlyResources.FromString(data).resources
        return Resources.sum([(forget_kinds(), resalg.from_proto(each))[1] for each in messages])

    expected = _spelt(by_protobuf)
    resalg.from_bytes(LABELLED[0])
    for _ in range(2):
        assert _spelt(lambda: resalg.from_bytes(data, OnlyResources)) == expected
    held = resalg.from_bytes(data, OnlyResources)
    if len(held) < 1000 and all(amount < 1e12 for amount in held.scalars().quantities().values()):
        # A record with unknown fields keeps its bytes, which change with the spelling.
        again = resalg.from_bytes(written := resalg.to_bytes(held))
        assert (again, resalg.to_bytes(again)) == (held, written)


def text_column(data: bytes) -> None:
    """A column of text is read as each row is by itself."""
    rows = data.decode(errors="replace").split("|")
    try:
        expected = list(map(Resources, rows))
    except ResourceError:
        expected = None
    try:
        assert list(resalg.ResourceArray(rows)) == expected
    except ResourceError:
        assert expected is None


_CLAIM = resalg.Reservation("a", principal="p", labels={"id": "1", "k": ""})
_CLAIMED = Resources("cpus:1; ports:[1-5]; disk[MOUNT:/m,v:data]:5").push_reservation(_CLAIM)
LABELLED = [resalg.to_bytes(_CLAIMED.allocate("a"), format=each) for each in FORMATS]
TRACES = [
    "; MaxProcs: 8\n1 0 -1 60 2 -1 -1 4 90 -1 1 7 -1 -1 -1 -1 -1 -1\n",
    ";;\n;1;0;-1;6,5;2;-1;-1;-1;-1;-1;1;-1;-1;-1;-1;-1;-1;-1\n",
    "1 0 5 60 2 -1 -1 4 90 -1 2 ann -1 -1 -1 3 -1 -1 {1,2}\n1 -1 5 6 2 1 1 4 9 1 3 a 1 1 1 1 1 1\n",
    "cpus,submit (h),start,runtime,count,apart,together,user\n1,0,NA,1.5,2,yes,g,u\n-,1,2,3,1,,,\n",
    "name,cpus,gpus,shares,submit,end,estimate\nj,1,1,0.5,1/31/24 9:00 AM,2/1/24 9:00,1:00:00\n",
]
_WHEN = "2024-10-27T02:30:00|2024-10-27T02:40:00|2024-10-27T02:10:00"
SACCTS = [
    "JobID|User|Submit|Elapsed|Timelimit|AllocTRES\n"
    "1|a|2024-01-31T10:00:00|1-00:00:09|UNLIMITED|cpu=4,gres/gpu=1,mem=1.5G,node=2\n",
    "JobID|JobName|Submit|Start|End|Suspended|State|NCPUS|NNodes|ReqMem|AllocGRES|Constraints\n"
    f"2+0|a|b\nc|{_WHEN}|01:00|FAILED|2|1|1Gc|gpu:a:1|x|y\n2+1||{_WHEN}||TIMEOUT|2|2|9n||\n"
    f"2+1.0||{_WHEN}||FAILED|1|1|||\n2+1||{_WHEN}||RUNNING|2|2|9n||\n",
    ",JobID,Submit,Eligible,ElapsedRaw,ReqTRES,NodeList\n"
    "0,3.0,9,12,5,cpu=1,n1\n1,3.0,10,,1,cpu=1,\n",
]
SLURM_CONF = """\
AccountingStorageEnforce=limits
PreemptType=preempt/qos
PreemptMode=REQUEUE
PriorityWeightFairshare=9 PriorityWeightJobSize=5 PriorityDecayHalfLife=1-0
SchedulerParameters=bf_window=60,bf_max_job_test=2,bf_resolution=9,default_queue_depth=1
Licenses=cad:1
NodeName=DEFAULT CPUs=4 ThreadsPerCore=2 RealMemory=4k Features=x
NodeName=c[1-2,04] Gres=gpu:a:2 Weight=3
PartitionName=p Nodes=ALL Default=YES MaxTime=1:00:00 TRESBillingWeights=CPU=1,Mem=0.5G
PartitionName=q Nodes=c1 PriorityTier=2 OverSubscribe=EXCLUSIVE QOS=high
"""
SLURM_TABLES = [
    "Account|User|Share|GrpTRES|MaxJobs\nroot||1||\n lab||parent|node=2|\n  lab|u|2|cpu=9|2\n",
    "Name|Priority|Preempt|UsageFactor|MaxTRESPU\nnormal|0||1.5|mem=9G\nhigh|9|normal|1|\n",
    "NodeName=c2 CPUAlloc=2 CPUTot=4 Gres=gpu:a:2 GresUsed=gpu:a:1(IDX:0) RealMemory=9 AllocMem=1"
    " State=MIXED Partitions=p AllocTRES=cpu=2\n",
]
SLURM_JOBS = """\
JobID|User|Account|Partition|QOS|Submit|Eligible|ElapsedRaw|Timelimit|ReqTRES|AllocTRES|Constraints
1_1|u|lab|p|normal|0|0|600|20:00|cpu=6,mem=1G,node=1|cpu=6,mem=1G,node=2|x
1_2|u|lab|p|normal|0|0|900|20:00|cpu=2,gres/gpu:a=1,license/cad=1|cpu=2,gres/gpu=1,node=1|x&(x)
2+0|u|lab|p|normal|5|5|60|10:00|cpu=4,node=1|cpu=4,node=1|
2+1|u|lab|q|high|5|5|60|10:00|cpu=1,node=1|cpu=4,node=1|
3|v|lab|p|high|9|600|60|UNLIMITED|cpu=8,node=2|cpu=8,node=2|
"""
OFFER = Offer(resources=resalg.to_proto(Resources(RICH)))
RESERVE = resalg.operation_to_proto(
    resalg.operations.reserve(Resources(cpus=1), resalg.Reservation("a", labels={"k": "v"}))
)
TARGETS: dict[str, tuple[Callable[[bytes], None], list[Any]]] = {
    "text": (text, [RICH, "[1-5, 9]", json.dumps(full("cpus:1"))]),
    "dicts": (dicts, []),
    "quantity": (quantity, ["1.5Gi", "100m", "1e3"]),
    "snapshot": (snapshot, [json.dumps(document) for document in SNAPSHOTS]),
    "table": (table, TABLES),
    "trace": (trace, TRACES),
    "sacct": (trace, SACCTS),
    "slurm": (slurm_site, ["\f".join([SLURM_CONF, *SLURM_TABLES, SLURM_JOBS]), SLURM_CONF]),
    "manifest": (manifest, [YAML, *map(json.dumps, MANIFESTS)]),
    "selector": (selector, SELECTORS),
    "bytes": (offer_bytes, [*LABELLED, OFFER.SerializePartialToString()]),
    "column": (text_column, [f"cpus:1.5; cpus(a):2; ports:[1-5, 9]|{RICH}|cpus:2;mem:8Gi"]),
    "wire": (wire, [each.SerializePartialToString() for each in (OFFER, RESERVE)]),
}


def main() -> None:
    target, seeds = TARGETS[sys.argv[1]]
    warnings.simplefilter("ignore", resalg.SnapshotWarning)
    tasks.MAX_TASKS = agents.MAX_AGENTS = hostlists.MAX_NODES = 1000  # more are no fault, only slow
    yaml_text.MAX_EXPANSION = 1 << 16

    def run(data: bytes) -> None:
        with contextlib.suppress(ResourceError):
            target(data)

    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(seed.encode() if isinstance(seed, str) else seed)
        atheris.Setup([sys.argv[0], corpus, *sys.argv[2:]], run)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
