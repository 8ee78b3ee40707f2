# The two kinds of members, a Ranges or a frozenset of str, behind one set of functions.
# Where a function takes two, the caller has made sure that they are of one type.


cdef inline unsigned int members_type(object members) noexcept:
    return RANGES if type(members) is Ranges else SET


cdef inline bint members_empty(object members) noexcept:
    return ((<Ranges>members).length if type(members) is Ranges else set_size(members)) == 0


cdef wide members_size(object members) noexcept:
    return ranges_size(<Ranges>members) if type(members) is Ranges else set_size(members)


cdef object members_union(object a, object b):
    return ranges_union(<Ranges>a, <Ranges>b) if type(a) is Ranges else a | b


cdef object members_difference(object a, object b):
    return ranges_difference(<Ranges>a, <Ranges>b) if type(a) is Ranges else a - b


cdef object members_intersection(object a, object b):
    return ranges_intersection(<Ranges>a, <Ranges>b) if type(a) is Ranges else a & b


cdef inline bint members_contain(object a, object b) except -1:
    return ranges_contain(<Ranges>a, <Ranges>b) if type(a) is Ranges else a >= b


cdef inline bint members_overlap(object a, object b) except -1:
    return ranges_overlap(<Ranges>a, <Ranges>b) if type(a) is Ranges else not a.isdisjoint(b)


cdef inline bint members_equal(object a, object b) except -1:
    return ranges_equal(<Ranges>a, <Ranges>b) if type(a) is Ranges else a == b


cdef object members_union_all(list many):
    """The union of one or more, in O(n log n) however many there are."""
    if len(many) == 1:
        return many[0]
    if len(many) == 2:
        return members_union(many[0], many[1])
    return ranges_of(many) if type(many[0]) is Ranges else frozenset().union(*many)


@cython.final
@cython.internal
cdef class SortedSet(set):
    """Stands in for a working copy's frozenset while many requests draw on it, so that none of
    them sorts or copies it again. It only shrinks, and never leaves `take_all`."""

    cdef list descending  # None until needed; may still list members that have gone

    cdef frozenset next_lowest(self, wide wanted):
        """The caller must remove these."""
        cdef list lowest = []
        if self.descending is None:
            self.descending = sorted(self, reverse=True)
        while self.descending and len(lowest) < wanted:
            member = self.descending.pop()
            if member in self:
                lowest.append(member)
        return frozenset(lowest)


cdef object members_lowest(object members, wide wanted):
    """The first `wanted` members in sorted order, or all if there are fewer."""
    if type(members) is Ranges:
        return ranges_lowest(<Ranges>members, wanted)
    if type(members) is SortedSet:
        return (<SortedSet>members).next_lowest(wanted)
    if wanted >= set_size(members):
        return members
    return frozenset(sorted(members)[:<Py_ssize_t>wanted])


cdef frozenset distinct_items(list items):
    """A set's items as text, a message or a dict lists them, where a repeat is a mistake."""
    cdef set seen = set()
    for item in items:
        item = exact_text(item, "an item of a set")
        if item in seen:
            raise InvalidResource(f"the set repeats {shown(item)}")
        seen.add(item)
    return frozenset(seen)


cdef object members_of(object source):
    """The Ranges or frozenset that a user's collection stands for."""
    if type(source) is Ranges:
        return source
    if isinstance(source, (bytes, bytearray, Mapping)) or not hasattr(source, "__iter__"):
        raise wrong_type("a value", "a number, Ranges or set of str", source)
    if isinstance(source, range) or isinstance(source, np.ndarray) and source.dtype.kind != "U":
        return ranges_of((source,))
    items = source if isinstance(source, tuple) else list(source)
    if isinstance(items[0], str) if items else isinstance(source, (set, frozenset)):
        return frozenset([exact_text(item, "an item of a set") for item in items])
    return ranges_of((items,))


cdef object value_of(str name, object value):
    """A user's value as an int of thousandths, a Ranges or a frozenset."""
    try:
        if is_number(value):
            return amount_of(value)
        if isinstance(value, str):
            return read_value(name, exact_text(value, "a value"))
        return members_of(value)
    except INPUT_FAULTS as error:
        error.args = (f"{shown(name)}: {error}",)
        raise


cdef int64_t scalar_of(str name, object number) except -1:
    """A user's number, or text like "4Gi", in thousandths."""
    value = value_of(name, number)
    if type(value) is not int:
        raise wrong_type(f"the amount of {shown(name)}", "a number", number)
    return value
