"""Tells a whole snapshot from part of one."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from resalg._errors import ParseError, shown
from resalg._helpers.wording import a_few


@dataclass
class Contents:
    """What the documents have had, so far."""

    has_pod_list: bool = False
    pod_namespaces: set[str | int | None] = field(default_factory=set)
    namespaces: set[str] = field(default_factory=set)  # that are saved as objects
    other_kinds: set[str | None] = field(default_factory=set)
    serving: list[tuple[str, str]] = field(default_factory=list)  # workloads with ready pods
    owners: Collection[tuple[str | None, str]] | None = None  # of the pods, if those are kept
    # By kind: a file, and whether the last page is here.
    pages: dict[str, tuple[str, bool]] = field(default_factory=dict)

    def check(self, nodes: Collection[str], hosts: Collection[str], assume_empty: bool) -> None:
        """`hosts` are the nodes that pods are on."""
        if self.other_kinds and not (nodes or self.has_pod_list):
            kinds = ", ".join(sorted(shown(f"{kind}List") for kind in self.other_kinds))
            raise ParseError(f"expected nodes or pods, but there is only {kinds[:200]}")
        if hosts and not nodes:
            raise ParseError("there are pods but no nodes: add `kubectl get nodes -o json`")
        if nodes and not (self.has_pod_list or assume_empty):
            raise ParseError(
                "there are nodes but no pod list, so they would look empty: add `kubectl get pods "
                "-A -o json`, or pass assume_empty (--assume-empty)"
            )
        for file, has_last_page in self.pages.values():
            if not has_last_page:
                raise ParseError(
                    f"{file}: a list lacks its last page: save it with kubectl, which gets them all"
                )
        if hosts and not any(host in nodes for host in hosts):
            raise ParseError(
                f"the pods are on none of the nodes, but on {a_few([*map(shown, hosts)])}: are "
                "they another cluster's?"
            )

    def doubts(self, has_nodes: bool) -> Iterator[str]:
        """About pods that may be missing."""
        seen = self.pod_namespaces
        if self.owners is None:
            missing = [owner for owner in self.serving if owner[0] not in seen]
        else:
            missing = [owner for owner in self.serving if owner not in self.owners]
        if missing:
            names = a_few([f"{namespace}/{name}" for namespace, name in missing])
            yield f"a workload has ready pods, none of which was saved: {names}"
        if len(self.namespaces) == 1 and {*map(str, seen)} <= self.namespaces:
            return
        if len(seen) == 1 and not seen & {None, "kube-system"}:
            yield f"the pods are all of the namespace {shown(*seen)}: save them with -A"
        elif "Event" in self.other_kinds and seen <= {"default", "kube-system"}:
            yield "this dump has only two namespaces: save it with --all-namespaces"
        elif has_nodes and not seen:
            yield "there is no pod at all: save them all with -A, or pass --assume-empty"

    @property
    def may_lack_budgets(self) -> bool:
        """kubectl leaves no trace of a kind that it finds none of. Its dump never has budgets."""
        kinds = self.other_kinds
        return not kinds or ("Event" in kinds and "PodDisruptionBudget" not in kinds)
