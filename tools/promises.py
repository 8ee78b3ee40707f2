"""What resalg promises to keep: its public surface, and the data that it has stored.

Running this adds what is new to tests/data. It never changes what is recorded there.
"""

import argparse
import ast
import contextlib
import inspect
import io
import json
import pickle
import tempfile
from pathlib import Path
from typing import Any

from sync_stub_docs import stub_path

import resalg
from resalg import Request, Resources, operations, planning, slurm
from resalg._cli.main import build_parser
from resalg._cli.main import main as run_command
from resalg._formats.arrow_in import EXTENSION_METADATA
from resalg._pickling import FORMAT_VERSION

DATA = Path(__file__).parent.parent / "tests/data"
SURFACE = DATA / "public_surface.json"
MODULES = {"operations": operations, "planning": planning, "slurm": slurm}
OPERATORS = {
    f"__{name}__"
    for name in "add radd sub and or contains len iter getitem bool".split()  # noqa: SIM905
}


def public_names() -> dict[str, Any]:
    names = {name: getattr(resalg, name) for name in resalg.__all__ if name not in MODULES}
    return names | {
        f"{prefix}.{name}": getattr(module, name)
        for prefix, module in MODULES.items()
        for name in module.__all__
        if name not in names
    }


def members_of(value: object) -> dict[str, Any]:
    if not isinstance(value, type) or issubclass(value, Exception):
        return {}
    names = (name for name in dir(value) if name in OPERATORS or not name.startswith("_"))
    return {name: getattr(value, name) for name in names}


def _stub_constructors() -> dict[str, str]:
    """Cython gives a compiled class no signature, but stubs have one."""
    found = {}
    for cls in ast.parse(stub_path("resalg._core").read_text()).body:
        for node in cls.body if isinstance(cls, ast.ClassDef) else ():
            if isinstance(node, ast.FunctionDef) and node.name == "__new__":
                for argument in ast.walk(node.args):
                    if isinstance(argument, ast.arg):
                        argument.annotation = None
                found[cls.name] = ast.unparse(node.args).removeprefix("cls, ")
    return found


def signature_of(name: str, value: Any) -> list[str] | None:
    """The parameters without their types, or None for what isn't called by name."""
    if name in _CONSTRUCTORS:
        return _CONSTRUCTORS[name].split(", ")
    is_returned_only = name in (
        "Accounts",
        "Agent",
        "Explanation",
        "Operation",
        "Placement",
        "Replay",
        "Running",
        "Snapshot",
        "Workload",
        "planning.Backlog",
        "planning.Outcome",
        "planning.Purchase",
        "planning.Rollout",
        "planning.Scenario",
        "slurm.Site",
        "slurm.Study",
    )
    is_error = isinstance(value, type) and issubclass(value, Exception)
    if not callable(value) or is_returned_only or is_error or name.endswith("__"):
        return None
    signature = inspect.signature(value)
    plain = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    text = str(signature.replace(parameters=plain, return_annotation=signature.empty))
    return text[1:-1].split(", ") if plain else []


_CONSTRUCTORS = _stub_constructors()


def _flags() -> dict[str, Any]:
    (commands,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    return {
        f"resalg {command} {(action.option_strings or [action.dest])[-1]}": list(
            action.choices or ()
        )
        for command, parser in commands.choices.items()
        for action in parser._actions
    }


def _json_keys(document: Any, path: str) -> dict[str, Any]:
    if isinstance(document, list):
        return _json_keys(document[0], f"{path}[]")
    keys = {path: [type(document).__name__]}
    for key, value in document.items() if isinstance(document, dict) else ():
        keys |= _json_keys(value, f"{path}.{key}")
    return keys


def _outputs() -> dict[str, Any]:
    keys: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        table.write_text("id,cpus,mem (MiB),rack\na,1,1,r\n")
        for command, *flags in (
            ["summary", "--by", "rack"],
            ["capacity", "--task", "cpus:1", "--by", "rack"],
            ["place", "--tasks", str(table)],
        ):
            with contextlib.redirect_stdout(io.StringIO()) as output:
                run_command([command, str(table), *flags, "--format", "json"])
            keys |= _json_keys(json.loads(output.getvalue()), f"json of {command}")
    return keys


def surface() -> dict[str, list[str] | None]:
    """Each name, flag and JSON key, with its parameters, choices or type."""
    found: dict[str, list[str] | None] = {"messages.Offer": None, "messages.Resource": None}
    for name, value in public_names().items():
        is_error = isinstance(value, type) and issubclass(value, Exception)
        found[name] = [value.__base__.__name__] if is_error else signature_of(name, value)
        for member, attribute in members_of(value).items():
            found[f"{name}.{member}"] = signature_of(f"{name}.{member}", attribute)
    return found | _flags() | _outputs()


def specimens() -> dict[str, Any]:
    """One of every type that can be stored, with every field in use. Only ever add to these."""
    text = (
        "cpus:0.1; cpus{REV}:2; mem(a):9000000000000000; ports:[1-5, 18446744073709551615];"
        "d:{x, é}; disk(allocated: a/b)(reservations: [(STATIC,a),(DYNAMIC,a/b,p,{k: 1, k: 2})])"
        "[MOUNT(v,i,f):/m,vol:/host:data:ro]<SHARED>:9<3>"
    )
    held, source = Resources(text), resalg.DiskSource("RAW", id="r", metadata={"k": "v"})
    wants = resalg.Block("ports", 2, align=2), resalg.WholeDisk(1, type="RAW", profile="f")
    wants += (resalg.PathDisk(0.5), resalg.ExistingVolume("vol"))
    reservation = resalg.Reservation("a", principal="p", labels={"k": "v"})
    columns = resalg.Cluster.from_columns({"cpus": [1, 2, 3]}, attributes={"rack": [1, None, 2]})
    columns.remove("0")
    columns.add("s", held.scalars(), used="cpus:0.1", attributes={"rack": "x"})
    task = resalg.Task(
        Request(cpus=1, ports=1), name="t", labels={"k": "v"}, namespace="n", owner="o", priority=-1
    )
    busy = resalg.Cluster.from_columns({"cpus": [1, 2, 3]}, attributes={"rack": [2, 1, 1]})
    busy.add("s", held, used="cpus:0.1", attributes={"rack": 1})
    busy.update("1", taints=["k=v:NoExecute"])
    busy.update("2", total="cpus:2; ports:[1-9]")
    rules = [resalg.Apart(None), resalg.Near("rack", "k"), resalg.AtMost("rack", 2)]
    rules += [resalg.Spread("rack", 2), resalg.HostPort(80, "UDP")]
    sharing = resalg.Task(
        Request(),
        labels={"k": "w"},
        where="rack=1",
        tolerate="*",
        rules=rules,
        shares={"gpus": 0.4},
    )
    devices = resalg.Cluster({"g": "gpus:2"}, attributes={"g": {"rack": 1}})
    shared_out = resalg.Cluster({"a": "cpus:8; gpus:1"})
    shared_out.accounts.set("eng", weight=0.5, guarantee="cpus:2", limit="gpus:0", waiting=True)
    shared_out.stop(shared_out.start(Request(cpus=1), account="eng/gone") or ())
    shared_out.accounts.set("ops/é", waiting=True)
    half = resalg.Task(Request(cpus=1), shares={"gpus": 0.5})
    trace = resalg.Trace(
        [half, Request(cpus=2)],
        [0, 0.5],
        [9, 3],
        estimate=[4, 5],
        count=[1, 2],
        account=["a", None],
    )
    detailed = resalg.Trace(
        [Request(cpus=1)] * 3,
        0,
        5,
        count=[2, 1, 9],
        apart=[True, False, False],
        eligible=[1, 0, 0],
        together=["x", "x", None],
        started=[2, 2, float("nan")],
        ids=["7+0", "7+1", "é"],
        labels={"user": ["a", None, "b"]},
    )
    simulation = resalg.Simulation(resalg.Cluster(dict.fromkeys("ab", "cpus:2")), detailed)
    while simulation.advance(3) and simulation.now < 3:
        for job in simulation.waiting:
            simulation.start(job)
    simulation.stop(0, resume=True)
    numa = {"numa": ["cpus:[0-1]; gpus:{a}", "cpus:[2-3]; gpus:{b}"]}
    wired = resalg.Cluster({"g": "cpus:[0-3]; gpus:{a, b}"}, cells={"g": numa})
    sixth = resalg.Task(Request(cpus=1), shares={"gpus": 1 / 6}, within="numa")
    wired.accounts.set("eng", guarantee="cpus:2; mem:1", waiting=sixth)
    wired.accounts.set("any", waiting=True)
    provided = resalg.Resource("cpus", 1, provider_id="rp")
    array = resalg.ResourceArray([held, None, provided, *["cpus:1.5; ports:[1-9]; d:{x}"] * 9])
    files = "NodeName=c[1-2] CPUs=2\nPartitionName=p Nodes=ALL Default=YES\n"
    site = slurm.read_site(*map(io.StringIO, [files, "Account|User|Share\nroot|a|2\n"]))
    larger = site.with_nodes({"c1": 1})
    inactive = {"id": "t", "active": False}
    return {
        "Resources": held,
        "Resource": resalg.Resource("disk", 1, source=source, provider_id="rp"),
        "records": (
            reservation,
            reservation.labels,
            source,
            resalg.Volume("v", "p", principal="o"),
        ),
        "Ranges": held.ports,
        "amounts": (resalg.Quantities(cpus=0.5), resalg.Limits(gpus=0)),
        "Request": Request(
            *wants,
            "ports:[1]; d:{x}",
            cpus=1,
            role="a",
            revocable=["cpus"],
            labels={"k": "1"},
            name="n",
        ),
        "Conversion": resalg.Conversion(held, Resources()),
        "Operation": operations.reserve(Resources(cpus=1), reservation),
        "Placement": columns.place([Request(cpus=1), Request(cpus=9)]),
        "Explanation": columns.explain(Request(cpus=2)),
        "Agent": columns["s"],
        "clusters": (
            columns,
            resalg.Cluster({"s": "pods:1"}, per_task=Request(pods=1)),
            resalg.read_cluster({"slaves": [inactive]}),
        ),
        "Task": task,
        "Running": busy.start(task, name="t-0"),
        "busy cluster": busy.where(rack=1),
        "Running with a share": devices.start(sharing),
        "cluster with devices": devices,
        "Pack": resalg.Pack([task, sharing, task]),
        "Running with an account": shared_out.adopt(
            half, "a", account="ops/é", devices={"gpus": 1}
        ),
        "cluster with accounts": shared_out,
        "Running within a cell": wired.start(sixth, account="eng"),
        "cluster with cells": wired,
        "Trace": trace,
        "Replay": resalg.replay(resalg.Cluster({"a": "cpus:4; gpus:1"}), trace),
        "Trace in detail": detailed,
        "Replay with a preemption": simulation.result(),
        "ResourceArray": array,
        "cluster from arrays": resalg.Cluster.from_arrays(array, array.named("ports")),
        "slurm.Site": larger,
        "slurm.Study": slurm.replay(site, detailed[:2], {"larger": larger}, runs=1),
        "error": resalg.InsufficientResources("short", resalg.Quantities(cpus=1)),
    }


def specimen_column() -> Any:
    """A pandas Series, whose last row is missing."""
    array = specimens()["ResourceArray"]
    return array.to_pandas(name="held").reindex(range(len(array) + 1))


def exports(values: dict[str, Any]) -> dict[str, Any]:
    held, operation = values["Resources"], values["Operation"]
    return {
        "text": str(held),
        "dicts": resalg.to_dicts(held, format="endpoint"),
        "messages": [message.SerializeToString().hex() for message in resalg.to_proto(held)],
        "operation dict": resalg.operation_to_dict(operation, format="legacy"),
        "operation message": resalg.operation_to_proto(operation).SerializeToString().hex(),
    }


def main() -> None:
    recorded = json.loads(SURFACE.read_text()) if SURFACE.exists() else {}
    rows = (f" {json.dumps(k)}: {json.dumps(v)}" for k, v in sorted((surface() | recorded).items()))
    SURFACE.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    stored = DATA / f"format_{FORMAT_VERSION}.pickle"
    if not stored.exists():
        stored.write_bytes(pickle.dumps(specimens(), protocol=4))
        stored.with_suffix(".json").write_text(json.dumps(exports(specimens())) + "\n")
    column = DATA / f"column_{json.loads(EXTENSION_METADATA)['version']}.parquet"
    if not column.exists():
        specimen_column().to_frame().to_parquet(column)


if __name__ == "__main__":
    main()
