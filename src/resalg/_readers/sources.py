"""Turns a path, an open file or decoded JSON into bytes, within the size limit."""

from __future__ import annotations

import codecs
import errno
import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar

import charset_normalizer
import msgspec

from resalg._errors import INPUT_FAULTS, LimitExceeded, ParseError, located, shown, wrong_type
from resalg._helpers.wording import a_few
from resalg._readers.binary_tables import as_csv, is_a_binary_table

Source = str | os.PathLike[str] | IO[bytes] | IO[str] | Mapping[str, Any] | Sequence[Any]
Decoded = TypeVar("Decoded")

MAX_BYTES = 4 << 30
_CHUNK = 1 << 22
_UNMEASURED_BYTES = 1 << 27  # how much is unpacked before the whole is known to be in bounds

_JSON_START = re.compile(r'\s*(\{|\[\s*([{\[\]"]|$))')
_YAML_START = re.compile(r"(?m)^(?:- |  )?(?:apiVersion|api_version|kind|items):(?:\s|$)")
_KUBECTL_ERROR = re.compile(
    r"\s*(error: |Error from server|The connection to the server|Unable to connect to the server"
    r"|No resources found|[EW]\d{4} \d\d:\d\d:\d\d|Warning: .*\n\s*(\{|apiVersion:))"
)
_JSON_FAULTS = (RecursionError, msgspec.DecodeError, UnicodeError)
_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml")
_TAR_MARKS = (b"ustar\x0000", b"ustar  \x00")  # POSIX's and GNU's
# Files that get saved in place of a snapshot, and what to say about each.
_MISTAKES = (
    (re.compile(r"\s*<"), "this is an HTML or XML page, perhaps an error page, not a snapshot"),
    (
        re.compile(r"ARROW1"),
        "this is an Arrow file: save it as Parquet, or load it and use Cluster.from_columns",
    ),
    (
        re.compile(r"\ufffd\ufffd\x11\ufffd|\ufffd\x11\u0871"),
        "this is an old Excel workbook: save it as .xlsx or CSV",
    ),
    (
        re.compile(r"BZh\d1AY|\ufffd7zXZ|\(\ufffd/\ufffd"),
        "this is compressed, and not with gzip: unpack it",
    ),
    (
        re.compile(r"(NAMESPACE +)?NAME {2,}[A-Z]|Name: {3,}\S"),
        "this is kubectl's output for people: run kubectl get with -o json",
    ),
    (re.compile(r'(?s)\s*(HTTP/|```|#|//).*\n\{\s*"'), "there is text before the JSON: remove it"),
    (re.compile(r"\s*```"), "there is a code fence around the data: remove it"),
    (re.compile(r"\d+\r?\n\{"), "this is a stream of events: save one event, without its length"),
)


@dataclass
class Content:
    """One source's bytes, and the name that errors give it."""

    name: str
    data: bytes

    def start(self, size: int = 4096) -> str:
        return self.data[:size].decode(json.detect_encoding(self.data), "replace")

    def check_is_no_mistake(self) -> None:
        start = self.start()
        if self.data[257:265] in _TAR_MARKS:
            raise ParseError("this is a tar archive: unpack it, and name its files or their folder")
        if _KUBECTL_ERROR.match(start):
            raise ParseError(f"this is a message from kubectl, not data: {shown(start.strip())}")
        for pattern, mistake in _MISTAKES:
            if pattern.match(start):
                raise ParseError(mistake)

    def is_json(self) -> bool:
        return _JSON_START.match(self.start()) is not None

    def is_yaml(self) -> bool:
        return not self.is_json() and _YAML_START.search(self.start(1 << 16)) is not None

    def as_utf8(self) -> bytes:
        """With no byte-order mark, whichever of JSON's and YAML's encodings it came in."""
        encoding = json.detect_encoding(self.data)
        try:
            return self.data if encoding == "utf-8" else codecs.decode(self.data, encoding).encode()
        except UnicodeError as error:
            raise ParseError(f"invalid JSON: {error}") from None

    def as_text(self) -> str:
        """The text of a table, in any encoding that spreadsheets save."""
        encodings = ["utf_8", "utf_16", "utf_32", "utf_16_le", "cp1252"]
        readings = charset_normalizer.from_bytes(self.data, cp_isolation=encodings, threshold=1000)
        if not readings:
            raise ParseError("this is neither JSON nor text: save the table as CSV in UTF-8")
        # They come likeliest first, but a symbol such as € makes valid UTF-8 look unlikely.
        return str(min(readings, key=lambda text: text.encoding != "utf_8" or "\0" in str(text)))


@contextmanager
def faults_at(place: str) -> Iterator[None]:
    """Gives the input's faults that are raised inside it their place."""
    try:
        yield
    except INPUT_FAULTS as error:
        raise located(error, place) from None


def decoded(
    decoder: msgspec.json.Decoder[Decoded], data: bytes | msgspec.Raw, place: str = "$"
) -> Decoded:
    """Decode the part of a document that lies at the JSON path `place`."""
    try:
        return decoder.decode(data)
    except _JSON_FAULTS as error:
        raise _json_error(error, place, len(data)) from None


def converted(value: object, into: type[Decoded], place: str) -> Decoded:
    """Like `decoded`, for a part that is Python objects already."""
    try:
        return msgspec.convert(value, into)
    except _JSON_FAULTS as error:
        raise _json_error(error, place, 0) from None


def _json_error(error: Exception, place: str, size: int) -> Exception:
    if isinstance(error, RecursionError):
        return LimitExceeded("the JSON is nested too deeply")
    if isinstance(error, msgspec.ValidationError):
        cause, _, path = str(error).partition(" - at `$")
        return ParseError(f"{place}{path.rstrip('`')}: {cause}")
    at_end = f" (byte {size})" if "truncated" in str(error) else ""
    return ParseError(f"{place}: invalid JSON: {error}{at_end}")


def decoded_each(decoder: msgspec.json.Decoder[Decoded], data: bytes) -> list[Decoded]:
    """Documents that follow one another, with white space or nothing between them."""
    try:
        return decoder.decode_lines(data)
    except _JSON_FAULTS as error:
        raise _json_error(error, "$", len(data)) from None


def expanded(sources: Iterable[Source]) -> list[Source]:
    """With each folder replaced by the JSON and YAML files under it, in order of name."""
    found: list[Source] = []
    for source in sources:
        if isinstance(source, (str, os.PathLike)) and os.path.isdir(source):
            files = [
                path
                for path in sorted(Path(source).rglob("*"))
                if path.name.lower().removesuffix(".gz").endswith(_SUFFIXES) and path.is_file()
            ]
            if not files:
                raise IsADirectoryError(errno.EISDIR, "Is a directory with no JSON or YAML", source)
            found += files
        else:
            found.append(source)
    return found


def names_of(sources: Sequence[Source]) -> str:
    return a_few([name_of(source) for source in sources], 5)


def name_of(source: Source) -> str:
    if isinstance(source, (str, os.PathLike)):
        return os.fsdecode(source)
    if isinstance(source, (Mapping, list)):  # first, since some mappings invent any attribute
        return "<JSON>"
    if hasattr(source, "read"):
        return str(getattr(source, "name", "<file>"))
    if hasattr(source, "openapi_types"):
        return f"<{type(source).__name__}>"
    raise wrong_type("a source", "a path, an open file or decoded JSON", source)


def load(source: Source) -> Content:
    if isinstance(source, (str, os.PathLike)):
        _check_size(os.stat(source).st_size)
        path = Path(source)
        with path.open("rb") as file:
            data = file.read() if path.is_file() else _drained(file)
    elif isinstance(source, (Mapping, list)) or not hasattr(source, "read"):
        data = _encoded(source)
    else:
        data = _drained(source)
    if data.startswith(b"\x1f\x8b"):
        data = _unzipped(data)
    return Content(name_of(source), as_csv(data) if is_a_binary_table(data) else data)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise LimitExceeded("a snapshot may be 4 GiB, after decompression")


def _drained(file: Any) -> bytes:
    collected = io.BytesIO()
    try:
        while chunk := file.read(_CHUNK):
            collected.write(chunk.encode() if isinstance(chunk, str) else chunk)
            _check_size(collected.tell())
    except (UnicodeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ParseError(f"the open file can't be read: {error}") from None
    return collected.getvalue()


def _encoded(document: object) -> bytes:
    def plain(value: object) -> object:
        if hasattr(type(value), "openapi_types"):  # a Kubernetes client's object, like V1PodList
            kind = re.sub(r"^V\d+((alpha|beta)\d+)?", "", type(value).__name__)
            return value.to_dict() | {"kind": kind, "api_version": ""}  # type: ignore[attr-defined]
        if not isinstance(value, Mapping):
            raise wrong_type("decoded JSON", "dicts, lists, text and numbers", value)
        return dict(value)

    try:
        return msgspec.json.encode(document, enc_hook=plain)
    except RecursionError:
        raise LimitExceeded("the JSON is nested too deeply") from None
    except UnicodeError as error:
        raise ParseError(f"invalid JSON: {error}") from None


def _unzipped(packed: bytes) -> bytes:
    """A large file is measured first, or 4 MiB of input could take 4 GiB before it is refused."""
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(packed)) as file:
            kept = io.BytesIO()
            while chunk := file.read(_CHUNK):
                _check_size(file.tell())
                if kept.tell() < _UNMEASURED_BYTES:
                    kept.write(chunk)
            file.seek(kept.tell())
            while chunk := file.read(_CHUNK):
                kept.write(chunk)
            return kept.getvalue()
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ParseError(f"the gzip data is damaged or truncated: {error}") from None
