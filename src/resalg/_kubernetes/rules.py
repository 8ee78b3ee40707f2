"""A pod's selectors, tolerations, affinity and spread, as a Task's."""

from collections.abc import Iterator, Mapping

from msgspec import Raw, field
from msgspec.json import Decoder

from resalg._api.rules import Apart, Near, Rule, Spread
from resalg._api.selectors import checked_size
from resalg._errors import INPUT_FAULTS, ParseError, located, shown
from resalg._helpers.requirements import Requirement, Selector, Term, term_of
from resalg._helpers.taints import normal_tolerations
from resalg._kubernetes.objects import Part, Taint, Text, texts_of
from resalg._ledger import attribute_text
from resalg._readers.sources import decoded
from resalg._scheduler import TaskSelector

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
LABEL_OPERATORS = {"In": "in", "NotIn": "notin", "Exists": "exists", "DoesNotExist": "absent"}
_NODE_OPERATORS = LABEL_OPERATORS | {"Gt": ">", "Lt": "<"}


class Expression(Part):
    key: str
    operator: str
    values: list[Text] | None = None


class LabelSelector(Part, forbid_unknown_fields=True):
    match_labels: dict[str, Text | None] | None = None
    match_expressions: list[Expression] | None = None


class NodeTerm(Part, forbid_unknown_fields=True):
    match_expressions: list[Expression] | None = None
    match_fields: list[Expression] | None = None


class NodeSelector(Part):
    node_selector_terms: list[NodeTerm]


class PodTerm(Part):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: list[str] | None = None
    namespace_selector: LabelSelector | None = None
    match_label_keys: list[str] | None = None
    mismatch_label_keys: list[str] | None = None


class Constraint(PodTerm):
    max_skew: int = 0
    when_unsatisfiable: str = ""
    min_domains: int | None = None
    node_affinity_policy: str | None = None
    node_taints_policy: str | None = None


class Preferring(Part, forbid_unknown_fields=True):
    """A misspelt key here would quietly drop a rule."""

    preferred: object = field(default=None, name="preferredDuringSchedulingIgnoredDuringExecution")


class NodeAffinity(Preferring):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)


class PodAffinity(Preferring):
    required: list[PodTerm] | None = field(default=None, name=_REQUIRED)


class Affinity(Part, forbid_unknown_fields=True):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


AFFINITY: Decoder[Affinity | None] = Decoder(Affinity | None)
_CONSTRAINTS: Decoder[list[Constraint] | None] = Decoder(list[Constraint] | None)
TOLERATIONS: Decoder[list[Taint] | None] = Decoder(list[Taint] | None)


def requirements_of(
    expressions: list[Expression] | None, operators: Mapping[str, str], place: str
) -> Iterator[Requirement]:
    for index, item in enumerate(expressions or ()):
        at, values = f"{place}[{index}]", frozenset(map(attribute_text, item.values or ()))
        if item.operator not in operators:
            known = ", ".join(operators)
            raise ParseError(f"{at}.operator: {shown(item.operator)} is not one of {known}")
        if bool(values) == (item.operator in ("Exists", "DoesNotExist")):
            needs = "takes no values" if values else "needs values"
            raise ParseError(f"{at}.values: {item.operator} {needs}")
        if len(values) > 1 and item.operator in ("Gt", "Lt"):
            raise ParseError(f"{at}.values: {item.operator} takes one value")
        yield Requirement(item.key, operators[item.operator], values)


def all_of(labels: Mapping[str, str]) -> list[Requirement]:
    return [Requirement(key, "in", frozenset([value])) for key, value in labels.items()]


def label_term(selector: LabelSelector | None, place: str) -> Term | None:
    if selector is None:
        return None
    place += ".matchExpressions"
    listed = requirements_of(selector.match_expressions, LABEL_OPERATORS, place)
    return checked_size((term_of([*all_of(texts_of(selector.match_labels)), *listed]),))[0]


def node_terms(selector: NodeSelector, place: str) -> Selector:
    terms = []
    for index, term in enumerate(selector.node_selector_terms):
        at = f"{place}.nodeSelectorTerms[{index}]"
        by_label = requirements_of(
            term.match_expressions, _NODE_OPERATORS, f"{at}.matchExpressions"
        )
        by_name = list(requirements_of(term.match_fields, LABEL_OPERATORS, f"{at}.matchFields"))
        if any(item.key != "metadata.name" or not item.values for item in by_name):
            raise ParseError(f"{at}.matchFields: only metadata.name, with In or NotIn, is matched")
        terms.append(term_of([*by_label, *(item._replace(key=None) for item in by_name)]))
    return checked_size(tuple(filter(None, terms)))  # an empty term matches nothing


def where_of(affinity: Affinity, also: list[Requirement], place: str) -> Selector | None:
    required = affinity.node_affinity and affinity.node_affinity.required
    if not required:
        return (term_of(also),) if also else None
    terms = node_terms(required, f"{place}.affinity.nodeAffinity.{_REQUIRED}")
    return tuple(term_of([*term, *also]) for term in terms)


def tolerations_of(tolerations: list[Taint] | None, place: str, unknown: list[str]) -> list[str]:
    """One with an operator that isn't known tolerates nothing, and is added to `unknown`."""
    texts: list[str] = []
    for index, item in enumerate(tolerations or ()):
        key = attribute_text("" if item.key is None else item.key)
        value = attribute_text("" if item.value is None else item.value)
        if item.operator not in (None, "", "Equal", "Exists"):
            unknown.append(item.operator or "")
            continue
        if not (key or item.operator == "Exists"):
            raise ParseError(f"{place}[{index}].operator: it must be Exists, or with a key Equal")
        text = (key or "*") + ("" if item.operator == "Exists" else f"={value}")
        try:
            texts += normal_tolerations(text + (f":{item.effect}" if item.effect else ""))
        except INPUT_FAULTS as error:
            raise located(error, f"{place}[{index}]") from None
    return texts


def _sought(term: PodTerm, labels: Mapping[str, str], namespace: str, place: str) -> TaskSelector:
    selected = label_term(term.label_selector, f"{place}.labelSelector")
    if not term.topology_key:
        raise ParseError(f"{place}.topologyKey: it is empty")
    if selected is not None:
        wanted = [(key, "in") for key in term.match_label_keys or ()]
        wanted += [(key, "notin") for key in term.mismatch_label_keys or ()]
        own = [Requirement(k, op, frozenset([labels[k]])) for k, op in wanted if k in labels]
        selected = term_of([*selected, *own])
    others = label_term(term.namespace_selector, f"{place}.namespaceSelector")
    listed = term.namespaces or ([namespace] if others is None else [])
    return TaskSelector(selected, tuple(sorted(set(listed))), others)


def rules_between_pods(
    affinity: Affinity, constraints: Raw, labels: Mapping[str, str], namespace: str, place: str
) -> Iterator[Rule]:
    for cls, key, terms in (
        (Near, "podAffinity", affinity.pod_affinity),
        (Apart, "podAntiAffinity", affinity.pod_anti_affinity),
    ):
        for index, term in enumerate((terms and terms.required) or ()):
            at = f"{place}.affinity.{key}.{_REQUIRED}[{index}]"
            yield cls(term.topology_key, _sought(term, labels, namespace, at))  # type: ignore[arg-type]
    place += ".topologySpreadConstraints"
    listed = decoded(_CONSTRAINTS, constraints, place)
    for index, item in enumerate(listed or ()):
        at = f"{place}[{index}]"
        if item.when_unsatisfiable == "DoNotSchedule":
            yield _spread(item, labels, namespace, at)
        elif item.when_unsatisfiable != "ScheduleAnyway":
            raise ParseError(f"{at}.whenUnsatisfiable: it must be DoNotSchedule or ScheduleAnyway")


def _spread(item: Constraint, labels: Mapping[str, str], namespace: str, place: str) -> Spread:
    sought = _sought(item, labels, namespace, place)
    if {item.node_affinity_policy, item.node_taints_policy} - {None, "Honor", "Ignore"}:
        raise ParseError(f"{place}: a policy must be Honor or Ignore")
    try:
        return Spread(
            item.topology_key,
            item.max_skew,
            sought,  # type: ignore[arg-type]
            min_domains=item.min_domains or 1,
            ignore_where=item.node_affinity_policy == "Ignore",
            skip_tainted=item.node_taints_policy == "Honor",
        )
    except INPUT_FAULTS as error:
        raise located(error, place) from None
