"""The JSON documents in a source, however they were saved: alone, one after another, or as YAML."""

from typing import NamedTuple

from msgspec import Raw, Struct
from msgspec.json import Decoder

from resalg._errors import ParseError
from resalg._readers.notes import Notes
from resalg._readers.sources import Content, decoded, decoded_each

NULL = Raw(b"null")


class Outline(Struct, gc=False):
    """The top of a JSON document: enough to tell its format, with the bulk left undecoded."""

    kind: str | None = None
    items: list[Raw] | None = None
    metadata: object = None
    message: object = None
    type: object = None
    slaves: list[Raw] | None = None
    recovered_slaves: list[Raw] | None = None
    frameworks: Raw = NULL
    offers: Raw = NULL
    resources: Raw = NULL
    subscribed: Raw = NULL
    get_state: Raw = NULL
    getState: Raw = NULL
    get_agents: Raw = NULL
    getAgents: Raw = NULL


class Document(NamedTuple):
    place: str  # "" if it is the only one in its source, else like "document 2: "
    outline: Outline
    data: bytes


_OUTLINE: Decoder[Outline | list[Raw] | None] = Decoder(Outline | list[Raw] | None)
_RAW = Decoder(Raw)
_FIELDS = Decoder(dict[str, Raw])
_WRAPPERS = {"items", "slaves", "get_state", "getState", "get_agents", "getAgents", "offers"}


def documents_in(content: Content, notes: Notes, is_handwritten: bool = False) -> list[Document]:
    """A file that people write is YAML unless it looks like JSON."""
    if content.is_yaml() or (is_handwritten and not content.is_json()):
        from resalg._readers.yaml_text import json_documents

        data = content.as_utf8()
        with notes.watch_yaml(content.name, len(data)) as advance:
            texts = json_documents(data, notes, advance)
        if any(text.startswith(b'"') for text in texts):
            raise ParseError("expected Kubernetes objects in YAML or JSON, but found plain text")
        return _numbered(texts)
    data = content.as_utf8()
    outlines = decoded_each(_OUTLINE, data)
    if len(outlines) == 1:
        return _documents("", outlines[0], data)
    return _numbered([bytes(raw) for raw in decoded_each(_RAW, data)])


def _numbered(texts: list[bytes]) -> list[Document]:
    documents = []
    for number, data in enumerate(texts, 1):
        place = f"document {number}: " if len(texts) > 1 else ""
        documents += documents_of(place, data)
    return documents


def documents_of(place: str, data: bytes) -> list[Document]:
    """Those in one JSON value: none in null, and several in an array of whole documents."""
    return _documents(place, decoded(_OUTLINE, data, f"{place}$"), data)


def _has_a_list(place: str, items: list[Raw]) -> bool:
    return any(
        "items" in decoded(_FIELDS, raw, f"{place}$[{at}]")
        for at, raw in enumerate(items)
        if b'"items"' in bytes(raw)
    )


def _documents(place: str, outline: Outline | list[Raw] | None, data: bytes) -> list[Document]:
    if outline is None:
        return []
    if isinstance(outline, list):  # as jq gives it: tell by the look of the first item
        first = decoded(_FIELDS, outline[0], f"{place}$[0]") if outline else {}
        if _WRAPPERS & first.keys() or ("metadata" in first and _has_a_list(place, outline)):
            texts = [bytes(raw) for raw in outline]
            if any(text.startswith(b"[") for text in texts):
                raise ParseError(f"{place}$: expected an array of objects, but it holds an array")
            return _numbered(texts)
        if "metadata" in first:
            outline = Outline(items=outline)
        elif bytes(first.get("id", NULL)).startswith(b'"'):
            outline = Outline(slaves=outline)
        else:
            outline = Outline(offers=Raw(data))
    return [Document(place, outline, data)]
