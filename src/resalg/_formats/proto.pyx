"""Resources to and from protobuf messages, ours or the caller's."""

cimport cython
from cpython.buffer cimport PyObject_CheckBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Free, PyMem_Malloc, PyMem_Realloc
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

from resalg._core cimport (
    INDIVISIBLE, MEMBERS, NO_TRAITS, RANGES, Builder, Entry, Kind, Ranges, Reservation, Resources,
    Traits, Value, amount_of_double, as_resources, distinct_items, exact_text, is_missing,
    item_count, kind_of, new_reservation, number_of, ranges_from, reserved_traits,
    unreserved_traits,
)
from resalg._formats.dicts cimport WIRE, traits_from
from resalg._kernels.intervals cimport Interval

from operator import attrgetter

from google.protobuf.message import DecodeError, Message

from resalg._helpers.dict_form import check_format, traits_dict
from resalg._errors import INPUT_FAULTS, InvalidResource, ParseError, located, shown, wrong_type
from resalg.messages import Offer, Resource

include "wire.pxi"
include "reservations.pxi"

# Resource's field numbers. The three values come in the order of Value.Type.
cdef enum:
    NAME = 1
    TYPE = 2
    FIRST_VALUE = 3
    LAST_VALUE = 5
    ROLE = 6


# protobuf makes a Python object for each descriptor that ListFields returns, unless one is alive.
cdef tuple FIELDS = tuple(sorted(Resource.DESCRIPTOR.fields, key=attrgetter("number")))


cdef object read_an_offer = Offer.FromString
cdef object write_an_offer = Offer.SerializePartialToString  # a message is slow to find a method
# Messages that are parsed together are freed together, so one that is kept holds at most this much.
cdef Py_ssize_t MOST_BYTES_AT_ONCE = 1 << 16


cpdef object as_ours(object message, object cls):
    """A private copy of a message in our own class, which knows every field that we read."""
    return parsed(message.SerializePartialToString(), cls)


cdef object parsed(bytes wire, object cls):
    ours = cls()
    try:
        ours.MergeFromString(wire)
    except (DecodeError, UnicodeDecodeError) as error:
        raise ParseError(f"the message is not a Mesos {cls.__name__}: {error}") from None
    return ours


cdef dict fields_of(object message):
    """The known fields of one of our messages, shaped like Mesos's JSON."""
    cdef dict fields = {}
    for field, value in message.ListFields():
        if field.message_type is None:
            fields[field.name] = value
        elif isinstance(value, Message):
            fields[field.name] = fields_of(value)
        else:
            fields[field.name] = [fields_of(item) for item in value]
    return fields


cdef bytes wire_if_extended(object message):
    """A message's bytes if it has unknown fields, which this removes from it."""
    cdef bytes wire = message.SerializePartialToString()
    message.DiscardUnknownFields()
    return None if message.SerializePartialToString() == wire else wire


cdef int keep_unknown_fields(object message, dict fields) except -1:
    """Give each record the bytes it came from, if they hold more than we know."""
    for info, reservation in zip(message.reservations, fields.get("reservations", ())):
        reservation[WIRE] = wire_if_extended(info)
    if "reservation" in fields:
        fields["reservation"][WIRE] = wire_if_extended(message.reservation)
    if "disk" not in fields:
        return 0
    disk, disk_fields = message.disk, fields["disk"]
    if "source" in disk_fields:
        disk_fields["source"][WIRE] = wire_if_extended(disk.source)
    use = type(disk)(**{
        key: getattr(disk, key) for key in ("persistence", "volume") if key in disk_fields
    })
    if "persistence" in disk_fields:
        disk_fields["persistence"][WIRE] = wire_if_extended(use)
    for key in ("source", "persistence", "volume"):
        disk.ClearField(key)
    disk_fields[WIRE] = wire_if_extended(disk)


cdef Traits traits_of(object message):
    ours = as_ours(message, Resource)
    for key in ("name", "type", "scalar", "ranges", "set"):
        ours.ClearField(key)
    cdef dict fields = fields_of(ours)
    if "disk" in fields or "reservations" in fields or "reservation" in fields:
        wire = wire_if_extended(ours)
        if wire is not None:
            keep_unknown_fields(Resource.FromString(wire), fields)
    return traits_from(fields, NO_TRAITS)


cdef object fingerprint(object content):
    """Something hashable that differs whenever a field's content does."""
    if isinstance(content, Message):
        return content.SerializePartialToString()
    if isinstance(content, (str, bytes, int, float)):
        return content
    return tuple([fingerprint(item) for item in content[:]])


cpdef int check_complete(object message, str place) except -1:
    """protobuf reads a required field that is missing as 0, so a 0 needs a second look."""
    for name in message.FindInitializationErrors():
        raise InvalidResource(f"{place}{name} is missing")


cdef Ranges ranges_of(object spans):
    cdef Py_ssize_t count = len(spans), i
    cdef Interval* items = <Interval*>PyMem_Malloc(count * sizeof(Interval))
    if items == NULL:
        raise MemoryError()
    try:
        for i in range(count):
            span = spans[i]
            items[i].first, items[i].last = span.begin, span.end
            if items[i].first == 0 or items[i].last == 0:
                check_complete(span, f"ranges.range[{i}].")
        return ranges_from(items, count, True)
    finally:
        PyMem_Free(items)


cdef Traits add_message(Builder builder, object message, dict seen):
    """Field by field. Resources mostly repeat their metadata, so `seen` keeps each one's traits."""
    cdef Py_ssize_t number = 0, value_count = 0, value_number = 0, value_type = -1
    cdef tuple metadata = ()
    cdef bint says_unreserved = False
    cdef double amount
    cdef Traits traits = NO_TRAITS
    name = value = None
    for field, content in <list?>message.ListFields():
        is_next = number < len(FIELDS) and field is FIELDS[number]
        number = number + 1 if is_next else field.number
        if number == NAME:
            name = content
        elif number == TYPE:
            value_type = content
        elif number <= LAST_VALUE:
            value, value_number = content, number
            value_count += 1
        elif number == ROLE and content == "*":
            says_unreserved = True
        elif number <= len(FIELDS):
            metadata += (number, fingerprint(content))
    if name is None or value_type < 0:
        raise InvalidResource("a resource needs a name and a type")
    if value_count != 1 or value_number - FIRST_VALUE != value_type:
        raise InvalidResource("a resource has the value that its type names, and no other")
    name = exact_text(name, "name")
    if metadata:
        metadata += (says_unreserved,)
        traits = seen.get(metadata)
        if traits is None:
            traits = seen[metadata] = traits_of(message)
    if value_type == 0:
        amount = value.value
        if amount == 0:
            check_complete(value, "scalar.")
        builder.add_scalar(name, traits, amount_of_double(amount), 1)
    elif value_type == 1:
        builder.add_members(name, traits, ranges_of(value.range))
    else:
        builder.add_members(name, traits, distinct_items(list(value.item)))
    return traits


cdef inline dict add_bytes(Builder builder, Span resource, dict seen):
    """Gives `seen` back. It is None until it is needed, which for most offers is never."""
    cdef Parts parts = Parts(resource, resource, resource)
    cdef bint is_usual = split(resource, &parts)
    cdef Kind kind = known_kind(&parts) if is_usual else None
    if kind is None and is_usual:
        kind = reserved_kind(&parts)
    if kind is not None and add_value(builder, kind, parts.value):
        return seen
    message, seen = parsed(bytes_of(resource), Resource), {} if seen is None else seen
    cdef Traits traits = add_message(builder, message, seen)
    # More fields could follow that protobuf has merged into the value, or put in place of the name.
    if is_usual and message.SerializePartialToString() == bytes_of(resource):
        kind = kind_of(message.name, message.type, traits, 0)
        remember_unreserved(&parts, kind)
        remember(&parts, kind)
    return seen


cdef bint is_resource(object message) except -1:
    return isinstance(message, Message) and message.DESCRIPTOR.name == "Resource"


cpdef Resources read_messages(object messages, str place):
    cdef Builder builder = Builder()
    cdef dict seen = None
    cdef Py_ssize_t i = 0
    known_class = Resource
    for message in messages:
        if type(message) is not known_class:
            if not is_resource(message):
                raise wrong_type(f"{place}[{i}]", "a Resource message", message)
            known_class = type(message)
        try:
            wire = message.SerializePartialToString()
            seen = add_bytes(builder, span_of(<bytes?>wire), seen)
        except INPUT_FAULTS as error:
            raise located(error, f"{place}[{i}] ({shown(message.name)})") from None
        i += 1
    return <Resources>builder.finish(Resources)


cdef Resources read_field(bytes wire, uint64_t wanted):
    """The resources under one tag. None if that won't do, as when something is wrong."""
    cdef Span rest = span_of(wire), field = rest
    cdef Builder builder = Builder.__new__(Builder)
    cdef dict seen = None
    cdef uint64_t tag
    while rest.at < rest.end:
        if not take_field(&rest, &tag, &field):
            return None
        if tag == wanted:
            try:
                seen = add_bytes(builder, field, seen)
            except INPUT_FAULTS:
                return None
    return <Resources>builder.finish(Resources)


cdef inline Resources read_offer(object offer):
    """With one call into protobuf."""
    wire = write_an_offer(offer) if type(offer) is Offer else offer.SerializePartialToString()
    return read_field(<bytes?>wire, RESOURCES_TAG)


cdef inline bint is_offer(object data) except -1:
    if type(data) is Offer:
        return True
    if not isinstance(data, Message) or data.DESCRIPTOR.name != "Offer":
        return False
    field = data.DESCRIPTOR.fields_by_name.get("resources")
    return field is not None and field.number == RESOURCES_TAG >> 3


def from_proto(data):
    """Resources from protobuf: one Resource message, an iterable of them, or an offer or a task.

    The messages may be resalg's or of the caller's own generated Mesos classes.
    """
    cdef Resources offered = read_offer(data) if is_offer(data) else None
    if offered is not None:
        return offered
    if hasattr(data, "resources"):
        data = data.resources[:]  # a slice is quicker to walk than the container
    elif isinstance(data, Message):
        data = (data,)
    elif isinstance(data, (str, bytes)) or data is None:
        raise wrong_type("data", "a message or an iterable of them", data)
    return read_messages(data, "resources")


cdef uint64_t resources_tag(object cls) except 0:
    if cls is None or cls is Offer:
        return RESOURCES_TAG
    is_class = isinstance(cls, type) and issubclass(cls, Message) and cls.DESCRIPTOR is not None
    field = cls.DESCRIPTOR.fields_by_name.get("resources") if is_class else None
    if field is None or getattr(field.message_type, "name", None) != "Resource":
        raise TypeError("message must be a generated Mesos class that has a list of `resources`")
    return <uint64_t>field.number << 3 | SIZED


cdef Resources read_bytes(object data, object cls, uint64_t tag):
    if type(data) is not bytes:
        if not PyObject_CheckBuffer(data):
            raise wrong_type("data", "bytes", data)
        data = memoryview(data).tobytes()
    cdef Resources found = read_field(<bytes>data, tag)
    if found is None:
        found = read_messages(parsed(data, cls or Offer).resources[:], "resources")
    return found


def from_bytes(data, message=None):
    """The resources of a serialized message. Its other fields are skipped.

    `message` is its class: by default an Offer, or any other that has a field `resources`.
    """
    return read_bytes(data, message, resources_tag(message))


def each_from_bytes(buffers, message):
    """Gives None for a buffer that is missing."""
    cdef uint64_t tag = resources_tag(message)
    for row, data in enumerate(buffers):
        try:
            found = None if is_missing(data) else read_bytes(data, message, tag)
        except INPUT_FAULTS as error:
            error.args = (f"row {row}: {error}",)
            raise
        yield found


cdef int restore_reservation(object info, bytes wire) except -1:
    """Swap in the bytes that were read, but keep the spelling that was asked for."""
    if wire is None:
        return 0
    spelling = {key: getattr(info, key) for key in ("role", "type") if info.HasField(key)}
    info.Clear()
    info.MergeFromString(wire)
    info.ClearField("role")
    info.ClearField("type")
    info.MergeFrom(type(info)(**spelling))


cdef bytes traits_wire(Traits traits, str format):
    """A Resource message with nothing but the metadata."""
    cdef dict fields = traits_dict(traits, format)
    message = Resource(**fields)
    for info, reservation in zip(message.reservations, traits.reservations):
        restore_reservation(info, reservation._wire)
    if "reservation" in fields:
        restore_reservation(message.reservation, traits.reservations[0]._wire)
    if traits.source is not None and traits.source._wire is not None:
        message.disk.source.Clear()
        message.disk.source.MergeFromString(traits.source._wire)
    if traits.volume is not None and traits.volume._wire is not None:
        message.disk.MergeFromString(traits.volume._wire)
    if traits.disk_wire is not None:
        message.disk.MergeFromString(traits.disk_wire)
    return message.SerializePartialToString()


cdef bytes tail_of(Kind kind, str format, dict tails):
    cdef Traits traits = kind.traits
    if format != "refined" or traits.identity is not None:
        return traits_wire(traits, format)
    if not traits.reservations:
        return b"" if traits is NO_TRAITS else traits_wire(traits, format)
    unreserved = kind_of(kind.name, kind.flags & MEMBERS, unreserved_traits(traits), kind.size)
    return with_reservations(kept_bytes(unreserved, format, tails).tail, traits.reservations)


cdef inline Written kept_bytes(Kind kind, str format, dict tails):
    """`tails` lasts for one call."""
    cdef Written kept = <Written>PyList_GET_ITEM(kinds_written, kind.hash % KEPT_KINDS)
    if kept is not None and kept.kind is kind and (kept.format is format or kept.format == format):
        return kept
    if kind.traits not in tails:
        tails[kind.traits] = tail_of(kind, format, tails)
    kept = Written.__new__(Written)
    kept.kind, kept.format, kept.head, kept.tail = kind, format, head_of(kind), tails[kind.traits]
    if len(kept.head) + len(kept.tail) <= LONGEST_KEPT:
        kinds_written[kind.hash % KEPT_KINDS] = kept
    return kept


cpdef object checked_class(object cls, object ours):
    """The caller's own class for one of our messages, or ours if they name none."""
    if cls is None:
        return ours
    if not (isinstance(cls, type) and issubclass(cls, Message)) or (
        getattr(cls.DESCRIPTOR, "name", None) != ours.DESCRIPTOR.name
    ):
        raise TypeError(f"cls must be a generated Mesos {ours.__qualname__} class")
    return cls


cdef inline str checked_format(object format):
    if format != "refined":
        check_format(format)
    return exact_text(format, "format")


def to_bytes(resources, message=None, format="refined"):
    """A serialized message with only its field `resources`, for `MergeFromString` or to append to
    other bytes. `message` is as for `from_bytes`, and `format` as for `to_proto`."""
    cdef Resources held = as_resources(resources, "resources")
    cdef uint64_t tag = resources_tag(message)
    cdef str spelling = checked_format(format)
    cdef Output out = Output.__new__(Output)
    cdef dict tails = {}
    cdef Entry* entry
    cdef Py_ssize_t i
    item_count(held)
    for i in range(held.length):
        entry = held.entries + i
        kept = kept_bytes(<Kind>entry.kind, spelling, tails)
        for _ in range(copies_of(entry)):
            out.put_resource(tag, entry, kept.head, kept.tail)
    return out.since(0) if held.length else b""


cdef inline Py_ssize_t copies_of(Entry* entry) noexcept:
    return entry.value.amount if (<Kind>entry.kind).flags & INDIVISIBLE else 1


def to_proto(resources, cls=None, *, format="refined"):
    """Resource messages, one per copy, of `cls` or else of resalg.messages.Resource.

    `format` is "refined" (Mesos 1.4 and later), "legacy" or "endpoint".
    """
    cdef Resources held = as_resources(resources, "resources")
    cdef Output out = Output.__new__(Output)
    cdef list messages = []
    cdef dict tails = {}
    cdef Entry* entry
    cdef Py_ssize_t start, i
    cdef str spelling = checked_format(format)
    cls = checked_class(cls, Resource)
    item_count(held)
    for i in range(held.length):
        entry = held.entries + i
        kept = kept_bytes(<Kind>entry.kind, spelling, tails)
        for _ in range(copies_of(entry)):
            start = out.put_resource(RESOURCES_TAG, entry, kept.head, kept.tail)
            if cls is not Resource:
                messages.append(parsed(out.since(start), cls))
                out.size = 0
        if out.size > MOST_BYTES_AT_ONCE or out.size and i == held.length - 1:
            more = read_an_offer(out.since(0)).resources[:]
            if messages:
                messages += more
            else:
                messages = more
            out.size = 0
    return messages
