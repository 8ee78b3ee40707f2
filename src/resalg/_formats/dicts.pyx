"""Reads Mesos's JSON. Messages bring their metadata here too, so its rules stand in one place."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int64_t, uint64_t

from resalg._core cimport (
    NO_TRAITS, Builder, Ranges, Reservation, Resources, Traits, amount_of, as_resources,
    checked_role, distinct_items, exact_text, item_count, member_of, ranges_from, read_amount,
    read_resources, reserved_to,
)
from resalg._kernels.intervals cimport Interval

import json
import re
from collections.abc import Mapping

from resalg._core import check_text_size, read_reservation, read_source, read_traits, read_volume
from resalg._helpers.dict_form import check_format, resource_dict
from resalg._errors import (
    INPUT_FAULTS, InvalidResource, LimitExceeded, ParseError, located, shown, wrong_type,
)
from resalg._helpers.notation import MAX_RESERVATIONS

# The key under which a message that had unknown fields brings its bytes along.
WIRE = object()

# Names by number, since protobuf's JSON may give either.
cdef tuple VALUE_TYPES = ("SCALAR", "RANGES", "SET")
cdef tuple RESERVATION_TYPES = (None, "STATIC", "DYNAMIC")
cdef tuple SOURCE_TYPES = (None, "PATH", "MOUNT", "BLOCK", "RAW")
cdef tuple MODES = (None, "RW", "RO")

# JSON leaves out an empty list, so these mark an offer or a task that has no resources.
cdef tuple OWNER_KEYS = (
    "agent_id", "agentId", "slave_id", "slaveId", "task_id", "taskId", "executor_id", "executorId"
)
cdef object JSON_ARRAY = re.compile(r"\s*\[")


cdef inline dict as_dict(object value, str what):
    """A plain dict, because some mappings invent any key that they are asked for."""
    if type(value) is dict:
        return <dict>value
    if not isinstance(value, Mapping):
        raise wrong_type(what, "an object", value)
    return dict(value.items())


cdef inline object optional(dict fields, str key, str camel_key=None):
    value = fields.get(key)
    return fields.get(camel_key) if value is None and camel_key is not None else value


cdef object required(dict fields, str key, str owner, str camel_key=None):
    value = optional(fields, key, camel_key)
    if value is None:
        raise InvalidResource(f"{owner}{key} is missing")
    return value


cdef dict child(dict fields, str key, str camel_key=None):
    value = optional(fields, key, camel_key)
    return None if value is None else as_dict(value, key)


cdef tuple repeated(dict fields, str key):
    value = fields.get(key)
    if value is None:
        return ()
    if type(value) is not list and not isinstance(value, (list, tuple)):
        raise wrong_type(key, "a list", value)
    return tuple(value)


cdef str enum_name(dict fields, str key, str owner, tuple names):
    value = required(fields, key, owner)
    if type(value) is int and value >= 0 and value < len(names) and names[value] is not None:
        return names[value]
    if not isinstance(value, str) or value not in names:
        raise InvalidResource(
            f"{owner}{key} is one of {', '.join(filter(None, names))}, not {shown(value)}"
        )
    return exact_text(value, key)


cdef list labels_from(dict fields, str key):
    cdef dict labels = child(fields, key), label
    cdef list pairs = []
    if labels is None:
        return None
    for item in repeated(labels, "labels"):
        label = as_dict(item, "a label")
        pairs.append((required(label, "key", "a label's "), label.get("value")))
    return pairs


cdef Reservation reservation_from(dict fields, object role, bint dynamic):
    return read_reservation(
        role, dynamic, fields.get("principal"), labels_from(fields, "labels"), fields.get(WIRE)
    )


cdef list stack_from(dict fields):
    """The reservations, from whichever of the three spellings is there."""
    cdef list stack = []
    cdef dict legacy = child(fields, "reservation"), info
    role = fields.get("role")
    for item in repeated(fields, "reservations"):
        if len(stack) > MAX_RESERVATIONS:
            return stack  # enough for the traits to be refused
        try:
            info = as_dict(item, "a reservation")
            dynamic = enum_name(info, "type", "", RESERVATION_TYPES) == "DYNAMIC"
            stack.append(reservation_from(info, required(info, "role", ""), dynamic))
        except INPUT_FAULTS as error:
            raise located(error, f"reservations[{len(stack)}]") from None
    if stack:
        if role is not None or legacy is not None:
            check_agreement(stack, role, legacy)
    elif legacy is not None:
        if legacy.get("type") is not None or legacy.get("role") is not None:
            raise InvalidResource("without reservations, reservation has no type or role")
        stack.append(reservation_from(legacy, "*" if role is None else role, True))
    elif role is not None and role != "*":
        stack.append(Reservation(role, dynamic=False))
    return stack


cdef int check_agreement(list stack, object role, dict legacy) except -1:
    cdef Reservation refined = stack[0], older
    if len(stack) > 1:
        raise InvalidResource("role and reservation can't stand beside several reservations")
    if role is not None and role != refined.role:
        raise InvalidResource(f"role is {shown(role)} but reservations has {shown(refined.role)}")
    if not refined.dynamic:
        if legacy is not None:
            raise InvalidResource("a static reservation has no reservation field")
        return 0
    if role is None or legacy is None:
        raise InvalidResource("a dynamic reservation has both role and reservation, or neither")
    older = reservation_from(legacy, role, True)
    same_principal = (older.principal or "") == (refined.principal or "")
    if not same_principal or (older._pairs or ()) != (refined._pairs or ()):
        raise InvalidResource("reservation and reservations differ in principal or labels")


cdef object root_from(dict source, str key):
    cdef dict place = child(source, key)
    return None if place is None else (place.get("root"),)


cdef object source_from(dict disk):
    cdef dict source = child(disk, "source")
    if source is None:
        return None
    return read_source(
        enum_name(source, "type", "disk.source.", SOURCE_TYPES), root_from(source, "path"),
        root_from(source, "mount"), source.get("vendor"), source.get("id"), source.get("profile"),
        labels_from(source, "metadata"), source.get(WIRE),
    )


cdef object volume_from(dict disk):
    cdef dict persistence = child(disk, "persistence"), use = child(disk, "volume")
    if persistence is None:
        if use is not None:
            raise InvalidResource("disk.volume needs disk.persistence")
        return None
    volume_id = required(persistence, "id", "disk.persistence.")
    principal = persistence.get("principal")
    if use is None:
        return read_volume(volume_id, None, "RW", principal, None, persistence.get(WIRE))
    return read_volume(
        volume_id, required(use, "container_path", "disk.volume.", "containerPath"),
        enum_name(use, "mode", "disk.volume.", MODES), principal,
        optional(use, "host_path", "hostPath"), persistence.get(WIRE),
    )


cdef Traits traits_from(dict fields, Traits default):
    """A resource's metadata. `default` has the reservations for one that names no role."""
    cdef dict disk = child(fields, "disk")
    cdef dict allocation = child(fields, "allocation_info", "allocationInfo")
    cdef dict provider = child(fields, "provider_id", "providerId")
    cdef bint revocable = child(fields, "revocable") is not None
    cdef bint shared = child(fields, "shared") is not None
    stack = stack_from(fields)
    if not stack and fields.get("role") is None:
        stack = default.reservations
    if disk is None and allocation is None and provider is None:
        if not (stack or revocable or shared):
            return NO_TRAITS
    return read_traits(
        stack, None if allocation is None else allocation.get("role"), revocable, shared,
        None if disk is None else source_from(disk), None if disk is None else volume_from(disk),
        None if provider is None else required(provider, "value", "provider_id."),
        allocation is not None, disk is not None, None if disk is None else disk.get(WIRE),
    )


cpdef int64_t scalar_from(object scalar) except -1:
    """The thousandths in a {"value": ...}."""
    value = required(as_dict(scalar, "scalar"), "value", "scalar.")
    try:
        if isinstance(value, str):
            return read_amount("", exact_text(value, "the value"))
        return amount_of(value)
    except INPUT_FAULTS as error:
        raise located(error, "scalar.value") from None


cdef uint64_t bound_from(dict span, str key) except? 0:
    value = required(span, key, "")
    if type(value) is int:
        pass
    elif isinstance(value, str):
        if not (value.isascii() and value.isdigit() and len(value) < 40):
            raise ParseError(f"{key} must be a whole number, not {shown(value)}")
        value = int(value)
    elif type(value) is float and value.is_integer():
        value = int(value)
    return member_of(value)


cdef Ranges ranges_of(dict ranges):
    cdef tuple spans = repeated(ranges, "range")
    cdef Interval* items = <Interval*>PyMem_Malloc(len(spans) * sizeof(Interval))
    cdef Py_ssize_t i
    cdef dict span
    if items == NULL:
        raise MemoryError()
    try:
        for i in range(len(spans)):
            try:
                span = as_dict(spans[i], "a range")
                items[i].first, items[i].last = bound_from(span, "begin"), bound_from(span, "end")
            except INPUT_FAULTS as error:
                raise located(error, f"ranges.range[{i}]") from None
        return ranges_from(items, len(spans), True)
    finally:
        PyMem_Free(items)


cdef int add_dict(Builder builder, dict fields, Traits default) except -1:
    cdef str name = exact_text(required(fields, "name", ""), "name")
    cdef str value_type = enum_name(fields, "type", "", VALUE_TYPES)
    cdef dict scalar = child(fields, "scalar"), ranges = child(fields, "ranges")
    cdef dict listed = child(fields, "set")
    cdef Traits traits = default if len(fields) == 3 else traits_from(fields, default)
    if (scalar is not None) + (ranges is not None) + (listed is not None) == 1:
        if scalar is not None and value_type == "SCALAR":
            return builder.add_scalar(name, traits, scalar_from(scalar), 1)
        if ranges is not None and value_type == "RANGES":
            return builder.add_members(name, traits, ranges_of(ranges))
        if listed is not None and value_type == "SET":
            return builder.add_members(name, traits, distinct_items(list(repeated(listed, "item"))))
    raise InvalidResource(f"a {value_type} resource has {value_type.lower()} and no other value")


cdef int add_dicts(Builder builder, object items, str place, Traits default) except -1:
    cdef Py_ssize_t i = 0
    cdef dict fields
    for item in items:
        fields = None
        try:
            fields = as_dict(item, "a resource")
            add_dict(builder, fields, default)
        except INPUT_FAULTS as error:
            name = fields and fields.get("name")
            named = f" ({shown(name)})" if isinstance(name, str) else ""
            raise located(error, f"{place}[{i}]{named}") from None
        i += 1


cpdef Resources read_dicts(object items, str place):
    """Resources from a list in a larger document. `place` is its JSON path."""
    cdef Builder builder = Builder()
    if not isinstance(items, (list, tuple)):
        raise located(wrong_type("resources", "a list", items), place)
    add_dicts(builder, items, place, NO_TRAITS)
    return <Resources>builder.finish(Resources)


def from_dicts(data):
    """Resources from Mesos's JSON: one resource, an iterable of them, or an offer or a task.

    All three reservation spellings are read, and so are camelCase keys and quoted integers.
    """
    cdef Builder builder = Builder()
    if type(data) is list:
        pass
    elif isinstance(data, Mapping):
        if "resources" in data:
            return read_dicts(data["resources"], "resources")
        data = () if any([key in data for key in OWNER_KEYS]) and "type" not in data else (data,)
    elif hasattr(data, "resources"):
        data = data.resources
    elif isinstance(data, (str, bytes)) or not hasattr(data, "__iter__"):
        raise wrong_type("data", "a mapping or an iterable of them", data)
    add_dicts(builder, data, "resources", NO_TRAITS)
    return builder.finish(Resources)


def to_dicts(resources, *, format="refined"):
    """Mesos's JSON, one dict per copy. `format` is "refined", "legacy" or "endpoint"."""
    cdef Resources held = as_resources(resources, "resources")
    check_format(format)
    item_count(held)
    return [resource_dict(item, format) for item, copies in held._counted() for _ in range(copies)]


def parse(text, *, default_role="*"):
    """Resources from what an agent's --resources flag takes: text, or a JSON array.

    `default_role` reserves the entries that name no role.
    """
    cdef Traits default = reserved_to(checked_role(default_role))
    cdef Builder builder = Builder()
    text = exact_text(text, "text")
    if not JSON_ARRAY.match(text):
        return read_resources(text, default)
    check_text_size(text)
    try:
        items = json.loads(text)
    except RecursionError:
        raise LimitExceeded("the JSON is nested too deeply") from None
    except ValueError as error:
        raise ParseError(f"invalid JSON: {error}") from None
    add_dicts(builder, items, "$", default)
    return builder.finish(Resources)
