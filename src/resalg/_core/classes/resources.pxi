# Resources: the class that users hold. Its methods check arguments and call the algorithms.

cdef Py_ssize_t MAX_ITEMS = 1_000_000


cdef inline bint is_operand(object value) noexcept:
    return type(value) is Resources or type(value) is Resource


cdef inline Resources operand(object value):
    return <Resources>value if type(value) is Resources else as_resources(value, "the operand")


cdef Resources as_resources(object value, str what):
    if type(value) is Resources:
        return <Resources>value
    if type(value) is not Resource:
        raise wrong_type(what, "Resources or a Resource", value)
    cdef Entry* entry = &(<Resource>value).entry
    cdef Packed one = new_draft(Resources, 1)
    if not entry_empty(entry):
        append(one, entry.kind, entry.value)
    return <Resources>one


cdef int add_each(Builder builder, object values) except -1:
    for value in values:
        if type(value) is not Resources:
            value = as_resources(value, "each item")
        builder.add_all(<Packed>value)


cdef int add_mapping(Builder builder, object mapping) except -1:
    for name, value in named_values(mapping):
        if type(value) is int and (name == "ports" or name == "ephemeral_ports"):
            raise InvalidResource(
                f"{name} must list its members, as in {name}=[80, 443]: only a Request can ask "
                "for any so many"
            )
        add_value(builder, name, NO_TRAITS, value)


cdef int add_source(Builder builder, object source) except -1:
    if isinstance(source, str):
        return add_text(builder, source, NO_TRAITS)
    if is_operand(source):
        return builder.add_all(operand(source))
    if type(source) is not tuple and type(source) is not list:
        if isinstance(source, Mapping):
            return add_mapping(builder, source)
        if isinstance(source, (bytes, bytearray)) or not hasattr(source, "__iter__"):
            raise wrong_type("source", "text, a Resource, an iterable of them or a mapping", source)
    return add_each(builder, source)


cdef wide copy_count(Resources resources) noexcept:
    cdef wide total = 0
    cdef Py_ssize_t i
    for i in range(resources.length):
        total += copies_in(resources.entries + i)
    return total


cdef Py_ssize_t item_count(Resources resources) except -1:
    """How many items iterating or exporting gives, if that is within the limit."""
    cdef wide total = copy_count(resources)
    if total > max(MAX_ITEMS, resources.length):
        raise LimitExceeded(
            f"{int_of(total):,} copies are too many to list; the limit is {MAX_ITEMS:,}"
        )
    return <Py_ssize_t>total


cdef list counted(Resources resources):
    """(Resource, copies) for each entry."""
    cdef Entry* entries = resources.entries
    return [
        (resource_of(entries[i].kind, entries[i].value), copies_in(entries + i))
        for i in range(resources.length)
    ]


cdef object value_at(Resources resources, Py_ssize_t start):
    """The value over all roles of the name whose entries begin at `start`."""
    cdef Py_ssize_t end = name_end(resources, start, plain_of(resources.entries + start))
    if flags_of(resources.entries + start) & MEMBERS:
        return members_among(resources.entries + start, end - start)
    return number_of(quantity_in(resources, start, end))


cdef object value_or(Resources resources, Kind plain, unsigned int value_type, object absent):
    cdef Py_ssize_t start = name_start(resources, <PyObject*>plain)
    if name_end(resources, start, <PyObject*>plain) == start:
        return absent
    cdef unsigned int flags = flags_of(resources.entries + start)
    if flags & MEMBERS != value_type:
        raise InvalidResource(
            f"{plain.name} is {type_name(flags)} here, not {type_name(value_type)}: "
            f"use get('{plain.name}')"
        )
    return value_at(resources, start)


@cython.final
@cython.no_gc
cdef class Resources(Packed):
    """An immutable collection of resources, in which those of one kind are combined.

    `source` is text like "cpus(web):1; mem:8Gi; ports:[80-90]", a Resource, an iterable of them,
    or a mapping of name to value. In `amounts` a list means those members: ports=[80, 443].
    `a + b` adds, `a - b` subtracts and clamps at nothing, and `a & b` is what both have.
    Comparisons go by containment. Iteration gives one Resource per copy, in canonical order.
    """

    ndim = 0  # so that pandas takes it for one cell, although it can be iterated

    def __cinit__(self, source=(), /, **amounts):
        cdef Builder builder = new_builder()
        add_source(builder, source)
        if amounts:
            add_mapping(builder, amounts)
        adopt(self, builder.finish(Resources))

    # Arithmetic

    @staticmethod
    def sum(values, /):
        """The total of an iterable, or a mapping's values, in one pass."""
        cdef Builder builder = new_builder()
        add_each(builder, summands(values))
        return builder.finish(Resources)

    def subtract(self, other, /):
        """`self - other` if all of `other` is there; else raise InsufficientResources."""
        cdef Resources that = operand(other)
        if not packed_contains(self, that):
            raise lacking(self, that)
        return packed_difference(Resources, self, that)

    def __add__(self, other):
        return packed_sum(Resources, self, operand(other)) if is_operand(other) else NotImplemented

    def __radd__(self, other):
        if type(other) is int and other == 0:  # where the builtin `sum` starts
            return self
        return packed_sum(Resources, operand(other), self) if is_operand(other) else NotImplemented

    def __sub__(self, other):
        if not is_operand(other):
            return NotImplemented
        return packed_difference(Resources, self, operand(other))

    def __and__(self, other):
        if not is_operand(other):
            return NotImplemented
        return packed_intersection(Resources, self, operand(other))

    # Comparison

    def contains(self, other, /):
        """Whether all of `other` is here: Resources, a Resource, or Quantities over all roles."""
        if type(other) is Quantities:
            return holds_quantities(self, <Quantities>other)
        return packed_contains(self, operand(other))

    def count(self, resource, /):
        """The copies of an indivisible resource; for any other, 1 if exactly that value is held."""
        if type(resource) is not Resource:
            raise wrong_type("what is counted", "a Resource", resource)
        cdef Entry* sought = &(<Resource>resource).entry
        cdef Py_ssize_t found = position_of(self, sought.kind)
        if found < 0:
            return 0
        if flags_of(sought) & INDIVISIBLE:
            return self.entries[found].value.amount
        return <int>entry_equals(self.entries + found, sought)

    def __contains__(self, other):
        return self.contains(other)

    def __richcmp__(self, other, int op):
        if type(other) is Resources or type(other) is Resource and op != Py_EQ and op != Py_NE:
            return packed_compare(self, operand(other), op)
        return NotImplemented

    def __hash__(self):
        return packed_hash(self)

    def __len__(self):
        if copy_count(self) > INT64_MAX:
            raise OverflowError("there are too many copies for len()")
        return <Py_ssize_t>copy_count(self)

    def __iter__(self):
        if item_count(self) == self.length:
            return iter([resource for resource, _ in counted(self)])
        return chain.from_iterable([repeat(resource, copies) for resource, copies in counted(self)])

    # Reading

    def get(self, name):
        """The value of a name over all roles, or None."""
        cdef Py_ssize_t start = position_of_name(self, exact_text(name, "a resource's name"))
        return None if start < 0 else value_at(self, start)

    def names(self):
        """The set of names."""
        return frozenset(self.types())

    def types(self):
        """Each name's type: "SCALAR", "RANGES" or "SET"."""
        return {
            (<Kind>self.entries[i].kind).name: type_name(flags_of(self.entries + i))
            for i in range(self.length)
        }

    def quantities(self):
        """The amount of each name, without metadata. Members are counted."""
        return quantities_of(self)

    @property
    def cpus(self):
        """The cpus over all roles, or 0.0."""
        return value_or(self, CPUS, SCALAR, 0.0)

    @property
    def gpus(self):
        """The gpus over all roles, or 0.0."""
        return value_or(self, GPUS, SCALAR, 0.0)

    @property
    def mem(self):
        """The memory in MiB over all roles, or 0.0."""
        return value_or(self, MEM, SCALAR, 0.0)

    @property
    def disk(self):
        """The disk in MiB over all roles, or 0.0."""
        return value_or(self, DISK, SCALAR, 0.0)

    @property
    def ports(self):
        """The ports over all roles, or an empty Ranges."""
        return value_or(self, PORTS, RANGES, NO_RANGES)

    @property
    def ephemeral_ports(self):
        """The ephemeral ports over all roles, or an empty Ranges."""
        return value_or(self, EPHEMERAL_PORTS, RANGES, NO_RANGES)

    # Filters

    def filter(self, predicate):
        """The resources for which `predicate(resource)` is true."""
        if not callable(predicate):
            raise wrong_type("predicate", "callable", predicate)
        return filtered(self, predicate)

    def named(self, name):
        """The resources with this name."""
        name = exact_text(name, "a resource's name")
        return passing(self, is_named, <void*>name)

    def scalars(self):
        """The resources that are numbers."""
        return selected(self, MEMBERS, 0)

    def reserved(self, role=None):
        """The reserved resources, or those whose last reservation is for exactly `role`."""
        if role is None:
            return selected(self, RESERVED, RESERVED)
        role = checked_role(role)
        return passing(self, is_reserved_to, <void*>role)

    def unreserved(self):
        """The resources with no reservation."""
        return selected(self, RESERVED, 0)

    def allocatable_to(self, role):
        """The resources that are unreserved, or reserved to `role` or an ancestor of it."""
        role = checked_role(role)
        return passing(self, is_allocatable_to, <void*>role)

    def reserved_to_subtree(self, role):
        """The resources reserved to `role` or a descendant of it."""
        role = checked_role(role)
        return passing(self, is_reserved_within, <void*>role)

    def allocated_to_subtree(self, role):
        """The resources allocated to `role` or a descendant of it."""
        role = checked_role(role)
        return passing(self, is_allocated_within, <void*>role)

    def persistent_volumes(self):
        """The persistent volumes."""
        return selected(self, VOLUME, VOLUME)

    def revocable(self):
        """The revocable resources."""
        return selected(self, REVOCABLE, REVOCABLE)

    def non_revocable(self):
        """The resources that aren't revocable."""
        return selected(self, REVOCABLE, 0)

    def shared(self):
        """The shared volumes."""
        return selected(self, SHARED, SHARED)

    def non_shared(self):
        """Everything but the shared volumes."""
        return selected(self, SHARED, 0)

    # Grouping

    def reservations(self):
        """The reserved resources, by the role of their last reservation."""
        return grouped(selected(self, RESERVED, RESERVED), False)

    def allocations(self):
        """The resources by allocation role. Raises InvalidResource if one has none."""
        return grouped(self, True)

    # Rewriting

    def allocate(self, role):
        """Everything allocated to `role`."""
        return rewritten(self, with_allocation, checked_role(role))

    def unallocate(self):
        """Everything without its allocation role."""
        return unallocated(self)

    def push_reservation(self, reservation):
        """Everything with one more reservation on its stack."""
        return rewritten(self, pushing, checked_reservations((reservation,))[0])

    def pop_reservation(self):
        """Everything without its last reservation. Raises InvalidResource if one has none."""
        return rewritten(self, popping, None)

    def to_unreserved(self):
        """Everything without any of its reservations."""
        return rewritten(self, unreserving, None)

    def stripped_scalars(self, *, keep_roles=False):
        """Each scalar's name and amount. `keep_roles` also keeps the role and revocability."""
        return stripped(self, checked_flag(keep_roles, "keep_roles"))

    def shrink_to(self, target, /):
        """As much of each scalar as Quantities or Limits allow, reserved first.

        A scalar that the target doesn't name is dropped by Quantities and kept by Limits.
        """
        if type(target) is not Quantities and type(target) is not Limits:
            raise wrong_type("the target", "Quantities or Limits", target)
        return shrunk(self, <Amounts>target)

    def apply(self, *conversions):
        """The result of conversions or operations, in order. Raises if one can't be made."""
        return converted(self, conversions)

    # Matching

    def find(self, targets):
        """The pieces that match `targets` apart from reservations, or None if some are missing.

        Each target draws on its own role, then on the unreserved, then on other roles.
        """
        return find_in(self, as_resources(targets, "targets"))

    def fits(self, request):
        """Whether `take(request)` would succeed."""
        return request_fits(self, as_request(request, "request"))

    def take(self, request):
        """Cut a request out, and return (taken, rest). Raises InsufficientResources."""
        return take(self, as_request(request, "request"))

    def take_each(self, requests):
        """Cut several requests out together, and return (list of taken, rest). All or nothing."""
        return take_all(self, tuple([as_request(item, "each request") for item in requests]))

    def shortfall(self, request):
        """How much of each name is missing for a request; empty if it fits."""
        missing = missing_for(self, as_request(request, "request")) or {}
        return amounts_from(Quantities, list(missing.items()))

    def capacity(self, request):
        """How many times `take(request)` would succeed in a row."""
        return int_of(request_capacity(self, as_request(request, "request")))

    # Text and pickles

    def _counted(self):
        return counted(self)

    def __str__(self):
        return "; ".join([notation.entry_text(*pair) for pair in counted(self)]) or "{}"

    def __repr__(self):
        return reprs.resources(self)

    def __reduce__(self):
        return reduced("Resources", [
            (resource.name, resource._traits, resource._exact, copies)
            for resource, copies in counted(self)
        ])


def restore_resources(rows):
    cdef Builder builder = new_builder()
    for name, traits, value, copies in rows:
        name, traits, value = exact_text(name, "a name"), stored_traits(traits), stored_value(value)
        if type(value) is int:
            builder.add_scalar(name, traits, value, stored_amount(copies))
        else:
            builder.add_members(name, traits, value)
    return builder.finish(Resources)


register("Resources", restore_resources)
