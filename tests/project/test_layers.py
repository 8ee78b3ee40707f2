"""The layers of docs/contributing.md, read from the source."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2] / "src/resalg"

# Each may import from its own line and from those below it.
LAYERS = [
    ["__init__", "pandas", "_public", "__main__", "_cli"],
    ["planning", "_planning", "slurm"],
    ["_sweep"],
    ["_snapshots"],
    ["_kubernetes", "_slurm"],
    ["_readers", "_simulation"],
    ["messages", "_formats", "operations", "_api"],
    ["_replay"],
    ["_scheduler"],
    ["_ledger"],
    ["_arrays"],
    ["_core"],
    ["_kernels", "_helpers", "_pickling", "_errors"],
]
DEPTHS = {name: depth for depth, names in enumerate(LAYERS) for name in names}
ENGINE = {"_ledger", "_scheduler", "_replay"}
# Of values and tasks: hidden from users, but meant for the whole package.
SHARED_MEMBERS = {"_exact", "_named", "_names", "_of", "_pairs", "_sheet", "_split", "_without"}
KUBERNETES_WORDS = re.compile(
    r"kubernetes\.io|k8s\.io|\b(Deployment|StatefulSet|DaemonSet|ReplicaSet|PodDisruptionBudget)"
)
SLURM_WORDS = re.compile(r"Slurm|TRES|QOS")


def part_of(path):
    return path.relative_to(ROOT).parts[0].split(".")[0]


def sources(*suffixes):
    return [path for path in sorted(ROOT.rglob("*")) if path.suffix in suffixes]


def imported_by(text):
    """The parts of the package that some Python or Cython imports when it runs."""
    text = re.sub(r"if TYPE_CHECKING:\n(    .*\n)+", "", text)
    found = re.findall(r"^\s*(?:from|c?import) resalg\.(\w+)", text, re.MULTILINE)
    for names in re.findall(r"^\s*from resalg import (\(.*?\)|[^\n]*)", text, re.M | re.S):
        found += [name if name in DEPTHS else "__init__" for name in re.findall(r"\w+", names)]
    return set(found)


def private_reads(text):
    """The private members of other objects, less a NamedTuple's and this file's own fields."""
    own = {
        "_replace",
        "_asdict",
        "_fields",
        *SHARED_MEMBERS,
        *re.findall(r"(?m)^    (_\w+): ", text),
    }
    return [
        f"{node.attr}, line {node.lineno}"
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Attribute)
        and re.match("_[a-z]", node.attr)
        and node.attr not in own
        and ast.unparse(node.value) not in ("self", "cls", "super()")
    ]


def test_the_readers_of_source_see_what_they_look_for():
    text = "from resalg import Task, _ledger\nif x:\n    from resalg._cli.fit import run\n"
    assert imported_by(text) == {"__init__", "_ledger", "_cli"}
    assert private_reads("self._own; self.cluster._engine") == ["_engine, line 1"]


def test_imports_run_one_way():
    upward = [
        f"{path.relative_to(ROOT)} imports {part}"
        for path in sources(".py", ".pyx", ".pxd", ".pxi")
        for part in imported_by(path.read_text())
        if DEPTHS[part] < DEPTHS[part_of(path)]
    ]
    assert upward == []


def test_nothing_above_the_api_reads_private_members():
    above = [path for path in sources(".py") if DEPTHS[part_of(path)] < DEPTHS["_api"]]
    above.remove(ROOT / "pandas.py")  # the names of pandas's own interface start with _
    assert len(above) > 30
    assert {path.name: found for path in above if (found := private_reads(path.read_text()))} == {}


@pytest.mark.parametrize("part", ["_core", *sorted(ENGINE), "_api", "_simulation", "_planning"])
def test_the_engine_and_planning_know_neither_kubernetes_nor_slurm(part):
    paths = [path for path in sources(".py", ".pyx", ".pxd", ".pxi") if part_of(path) == part]
    assert paths
    for path in paths:
        text = path.read_text()
        assert "_kubernetes" not in imported_by(text), path.name
        assert not KUBERNETES_WORDS.search(text), path.name
        assert "_slurm" not in imported_by(text) and not SLURM_WORDS.search(text), path.name


def cimported_by(text):
    lists = re.findall(r"(?m)^from resalg\._(?:core|ledger|scheduler) cimport (\([^)]*\)|.*)", text)
    return set(re.findall(r"\w+", " ".join(lists)))


@pytest.mark.parametrize("part", sorted(ENGINE))
def test_an_include_names_what_it_takes_from_other_extensions(part):
    """The compiler would let it use what any other include of its extension has cimported."""
    paths = [p for p in sources(".pxi") if part_of(p) == part and p.parent.name != "headers"]
    foreign = set().union(*(cimported_by(path.read_text()) for path in paths))
    assert len(foreign) > 20
    for path in paths:
        text = path.read_text()
        code = re.sub(r'(?s)""".*?"""|"[^"\n]*"|#[^\n]*|cdef [^(\n]*\(self', "", text)
        used = set(re.findall(r"(?<![.\w])([A-Z]\w*|\w+(?=\())", code))
        assert not (used & foreign) - cimported_by(text), path.name
