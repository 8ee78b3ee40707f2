"""Tells which of Mesos's replies a document is, and hands it to that one's reader."""

from resalg._errors import ParseError
from resalg._readers.documents import NULL, Document, Outline
from resalg._readers.loader import Loader
from resalg._readers.mesos import api
from resalg._readers.mesos.state import StateReader


def read_mesos(document: Document, loader: Loader) -> None:
    _, outline, data = document
    if outline.slaves is not None or outline.recovered_slaves is not None:
        reader = StateReader(loader, outline.frameworks)
        reader.read_master(outline.slaves or [], outline.recovered_slaves or [])
    elif outline.offers != NULL or outline.type == "OFFERS":
        api.read_offers(outline.offers, loader)
    elif outline.type in ("GET_AGENTS", "GET_STATE") or _has_agents(outline):
        api.read_reply(data, loader)
    elif bytes(outline.resources).startswith(b"["):
        api.read_offers(b"[" + data + b"]", loader)
    elif outline.resources != NULL:
        StateReader(loader, outline.frameworks).read_agent(data)
    else:
        raise ParseError(
            "this JSON is no snapshot: it has none of slaves, get_agents, offers, resources "
            "and items"
        )


def _has_agents(outline: Outline) -> bool:
    wrappers = ("subscribed", "get_state", "getState", "get_agents", "getAgents")
    return any(getattr(outline, key) != NULL for key in wrappers)
