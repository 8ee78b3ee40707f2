# Quantities and Limits: amounts by name, with no metadata.


cdef list amount_pairs(Amounts amounts):
    return [
        ((<Kind>amounts.entries[i].kind).name, amounts.entries[i].value.amount)
        for i in range(amounts.length)
    ]


cdef Packed amounts_from(type cls, list pairs):
    """Sum (name, value) pairs. Members are counted, and only Limits keep a zero."""
    cdef Builder builder = new_builder()
    cdef Kind plain
    for name, value in pairs:
        plain = plain_kind(name)
        if type(value) is not int:
            value = int_of(members_size(value) * UNIT)
        builder.add_amount(<PyObject*>plain, wide_of(value))
        if cls is Limits:
            builder.add(<PyObject*>plain, amount_value(0))
    return builder.finish(cls)


cdef Packed amounts_of(type cls, object source, dict keywords):
    cdef list pairs
    if isinstance(source, str):
        pairs = read_bare_entries(source, "use Resources(text).quantities()")
    elif type(source) is Resources or type(source) is Resource:
        pairs = amount_pairs(quantities_of(as_resources(source, "source")))
    elif type(source) is tuple and not source:
        pairs = []
    elif isinstance(source, Mapping):
        pairs = named_values(source)
    else:
        raise wrong_type("source", "text or a mapping", source)
    return amounts_from(cls, pairs + named_values(keywords))


cdef Quantities quantities_of(Resources resources):
    cdef Packed out = new_draft(Quantities, resources.length)
    cdef Py_ssize_t start, end = 0
    cdef PyObject* plain
    while end < resources.length:
        start, plain = end, plain_of(resources.entries + end)
        end = name_end(resources, start, plain)
        append(out, plain, amount_value(quantity_in(resources, start, end)))
    return <Quantities>trimmed(out)


cdef inline wide wide_quantity_in(Packed packed, Py_ssize_t start, Py_ssize_t end) noexcept:
    cdef wide total = 0
    cdef Py_ssize_t i
    for i in range(start, end):
        total += entry_quantity(packed.entries + i)
    return total


cdef int64_t quantity_in(Packed packed, Py_ssize_t start, Py_ssize_t end) except -1:
    cdef wide total = wide_quantity_in(packed, start, end)
    if total > INT64_MAX:
        raise overflowed((<Kind>packed.entries[start].kind).name)
    return <int64_t>total


cdef bint holds_quantities(Resources resources, Quantities wanted) noexcept:
    cdef Py_ssize_t i, start, end
    for i in range(wanted.length):
        start = name_start(resources, wanted.entries[i].kind)
        end = name_end(resources, start, wanted.entries[i].kind)
        if wide_quantity_in(resources, start, end) < wanted.entries[i].value.amount:
            return False
    return True


cdef Py_ssize_t position_of_name(Packed packed, object name) except -2:
    """The first entry with a name, or -1. It interns nothing, so any object may be asked for."""
    cdef Py_ssize_t low = 0, high = packed.length, middle
    if not isinstance(name, str):
        return -1
    while low < high:
        middle = (low + high) >> 1
        if compare_text((<Kind>packed.entries[middle].kind).name, name) < 0:
            low = middle + 1
        else:
            high = middle
    return low if low < packed.length and is_named(packed.entries[low].kind, <void*>name) else -1


cdef Quantities as_quantities(object value, str what):
    if type(value) is Quantities:
        return <Quantities>value
    if type(value) is Resources or type(value) is Resource:
        return quantities_of(as_resources(value, what))
    raise wrong_type(what, "Quantities or Resources", value)


cdef object summands(object values):
    if type(values) is list:
        return values
    if isinstance(values, (str, bytes)) or not hasattr(values, "__iter__"):
        raise wrong_type("what is summed", "an iterable or mapping", values)
    return values.values() if isinstance(values, Mapping) else values


@cython.no_gc
cdef class Amounts(Packed):
    def keys(self):
        """The names, in sorted order."""
        return KeysView(self)

    def values(self):
        """The amounts, in order of name."""
        return ValuesView(self)

    def items(self):
        """The (name, amount) pairs, in order of name."""
        return ItemsView(self)

    def get(self, name, /, default=None):
        """The amount of a name, or `default` if there is none."""
        cdef Py_ssize_t found = position_of_name(self, name)
        return default if found < 0 else number_of(self.entries[found].value.amount)

    def _pairs(self):
        return amount_pairs(self)

    def __getitem__(self, name):
        cdef Py_ssize_t found = position_of_name(self, name)
        if found < 0:
            raise KeyError(name)
        return number_of(self.entries[found].value.amount)

    def __contains__(self, name):
        return position_of_name(self, name) >= 0

    def __iter__(self):
        return iter([(<Kind>self.entries[i].kind).name for i in range(self.length)])

    def __len__(self):
        return self.length

    def __str__(self):
        return "; ".join([
            f"{name}:{amount_text(<int64_t>amount)}" for name, amount in amount_pairs(self)
        ]) or "{}"

    def __repr__(self):
        return reprs.amounts(self)

    def __reduce__(self):
        return reduced("Amounts", type(self).__name__, amount_pairs(self))


@cython.final
@cython.no_gc
cdef class Quantities(Amounts):
    """A read-only mapping of name to amount, for totals and shares. A missing name counts as 0.

    It is built like Resources, from text, a mapping or keywords. Members are counted.
    `a & b` has the less of each name, `a | b` the more, and `a * n` is n times each.
    """

    def __cinit__(self, source=(), /, **amounts):
        adopt(self, amounts_of(Quantities, source, amounts))

    @staticmethod
    def sum(values, /):
        """The total of an iterable, or a mapping's values, of Resources or Quantities."""
        cdef Builder builder = new_builder()
        for value in summands(values):
            if type(value) is not Resources:
                value = as_quantities(value, "a summand")
            builder.add_quantities(<Packed>value, 0)
        return builder.finish(Quantities)

    def contains(self, other, /):
        """Whether there is at least as much of every name as in `other`."""
        return packed_contains(self, as_quantities(other, "what is contained"))

    def dominant_share(self, total, *, exclude=("ports", "ephemeral_ports")):
        """The largest own / total over the names that `total` has, less those excluded."""
        cdef Quantities pool = as_quantities(total, "total")
        cdef double largest = 0, share
        cdef Entry* entry
        cdef Py_ssize_t i, found
        if type(exclude) is not tuple:
            exclude = name_set(exclude, "exclude")
        for i in range(self.length):
            entry = self.entries + i
            found = position_of(pool, entry.kind)
            if found >= 0 and (<Kind>entry.kind).name not in exclude:
                share = <double>entry.value.amount / pool.entries[found].value.amount
                largest = max(largest, share)
        return largest

    def __add__(self, other):
        if type(other) is not Quantities:
            return NotImplemented
        return packed_sum(Quantities, self, <Packed>other)

    def __radd__(self, other):
        return self if type(other) is int and other == 0 else NotImplemented

    def __sub__(self, other):
        if type(other) is not Quantities:
            return NotImplemented
        return packed_difference(Quantities, self, <Packed>other)

    def __and__(self, other):
        if type(other) is not Quantities:
            return NotImplemented
        return packed_intersection(Quantities, self, <Packed>other)

    def __or__(self, other):
        if type(other) is not Quantities:
            return NotImplemented
        return packed_sum(Quantities, self, packed_difference(Quantities, <Packed>other, self))

    def __mul__(self, times):
        cdef Builder builder = new_builder()
        cdef Py_ssize_t i
        if isinstance(times, bool) or not PyIndex_Check(times):
            return NotImplemented
        times = PyNumber_Index(times)
        if times < 0:
            raise InvalidResource(f"Quantities can't be multiplied by {shown(times)}")
        cdef wide factor = wide_of(min(times, <object>INT64_MAX + 1))
        for i in range(self.length):
            builder.add_amount(self.entries[i].kind, factor * self.entries[i].value.amount)
        return builder.finish(Quantities)

    def __rmul__(self, times):
        return self.__mul__(times)

    def __richcmp__(self, other, int op):
        if type(other) is not Quantities:
            return NotImplemented
        return packed_compare(self, <Packed>other, op)

    def __hash__(self):
        return packed_hash(self)


@cython.final
@cython.no_gc
cdef class Limits(Amounts):
    """A read-only mapping of name to the most allowed. A missing name is unlimited; 0 is kept.

    It is built like Resources, from text, a mapping or keywords.
    """

    def __cinit__(self, source=(), /, **amounts):
        adopt(self, amounts_of(Limits, source, amounts))

    def contains(self, other, /):
        """Whether Quantities are within these limits, or other Limits are at least as strict."""
        cdef bint is_limits = type(other) is Limits
        cdef Packed that = <Packed>other if is_limits else as_quantities(other, "what is contained")
        cdef Py_ssize_t i, found
        for i in range(self.length):
            found = position_of(that, self.entries[i].kind)
            if found < 0 and is_limits:  # unlimited there
                return False
            if found >= 0 and not entry_contains(self.entries + i, that.entries + found):
                return False
        return True

    def __sub__(self, other):
        if type(other) is not Quantities:
            return NotImplemented
        return packed_difference(Limits, self, <Packed>other)

    def __eq__(self, other):
        return packed_equal(self, <Packed>other) if type(other) is Limits else NotImplemented

    def __hash__(self):
        return packed_hash(self)


def restore_amounts(type_name, pairs):
    cls = {"Quantities": Quantities, "Limits": Limits}[type_name]
    return amounts_from(cls, [(name, stored_amount(amount)) for name, amount in pairs])


Mapping.register(Quantities)
Mapping.register(Limits)
register("Amounts", restore_amounts)
