# The bytes of reservations. Frameworks put a new id in the labels of each, so a cache of whole
# kinds would keep missing. These read and write the reservations directly, and leave only the other
# metadata to the cache. Whatever looks unusual is again left to protobuf.

cdef enum:
    # In a Resource
    ROLE_TAG = 0x32
    LEGACY_TAG = 0x42
    RESERVATION_TAG = 0x6A
    # In a ReservationInfo
    PRINCIPAL_TAG = 0x0A
    LABELS_TAG = 0x12
    OWN_ROLE_TAG = 0x1A
    OWN_TYPE_TAG = 0x20
    STATIC = 1
    DYNAMIC = 2
    # In a Label
    KEY_TAG = 0x0A
    VALUE_TAG = 0x12
    USUAL_STACK = 4  # reservations

cdef struct Info:
    # A ReservationInfo. A span that begins at NULL is absent.
    Span principal
    Span labels
    Span role
    int type  # 0 if absent

cdef struct Metadata:
    Info stack[USUAL_STACK]
    int depth
    Py_ssize_t rest_size
    uint8_t rest[LONGEST_KEPT]  # the other fields


cdef inline bint take_optional(Span* span, uint8_t tag, Span* content) noexcept:
    content[0] = Span(NULL, NULL)
    return not take_byte(span, tag) or take_sized(span, content)


cdef inline bint are_same(Span a, Span b) noexcept:
    if a.at == NULL or b.at == NULL:
        return a.at == b.at
    return a.end - a.at == b.end - b.at and memcmp(a.at, b.at, a.end - a.at) == 0


cdef bint read_info(Span span, Info* info) noexcept:
    info.type = 0
    if not (
        take_optional(&span, PRINCIPAL_TAG, &info.principal)
        and take_optional(&span, LABELS_TAG, &info.labels)
        and take_optional(&span, OWN_ROLE_TAG, &info.role)
    ):
        return False
    if take_byte(&span, OWN_TYPE_TAG):
        info.type = STATIC if take_byte(&span, STATIC) else DYNAMIC * take_byte(&span, DYNAMIC)
        return info.type and span.at == span.end
    return span.at == span.end


cdef bint read_metadata(Span tail, Metadata* found) noexcept:
    """Returns whether it has reservations, in one of the three spellings and written as usual."""
    cdef Span role = Span(NULL, NULL), legacy = role, content
    cdef const uint8_t* start
    cdef Info* info
    found.depth = found.rest_size = 0
    while tail.at < tail.end:
        start = tail.at
        tail.at += 1
        if not (ROLE_TAG <= start[0] <= RESERVATION_TAG and start[0] & 7 == SIZED):
            return False
        if not take_sized(&tail, &content):
            return False
        if start[0] == RESERVATION_TAG:
            info = found.stack + found.depth
            if found.depth == USUAL_STACK or not read_info(content, info):
                return False
            if info.role.at == NULL or not info.type:
                return False
            found.depth += 1
        elif start[0] == ROLE_TAG:
            role = content
        elif start[0] != LEGACY_TAG:
            memcpy(found.rest + found.rest_size, start, tail.at - start)
            found.rest_size += tail.at - start
        elif legacy.at == NULL:
            legacy = content
        else:
            return False
    if role.at == NULL or legacy.at == NULL:  # a static role alone has no labels, and is cached
        return found.depth and role.at == legacy.at
    return read_legacy(role, legacy, found)


cdef bint read_legacy(Span role, Span legacy, Metadata* found) noexcept:
    """The spelling from before Mesos 1.4, alone or as an exact copy of the newer one."""
    cdef Info older
    cdef Info* first = found.stack
    if not read_info(legacy, &older) or older.role.at != NULL or older.type:
        return False
    if not found.depth:
        first[0], found.depth = Info(older.principal, older.labels, role, DYNAMIC), 1
    return (
        found.depth == 1 and first.type == DYNAMIC and are_same(first.role, role)
        and are_same(first.principal, older.principal) and are_same(first.labels, older.labels)
    )


cdef inline str text_of(Span span):
    return None if span.at == NULL else (<const char*>span.at)[:span.end - span.at].decode("utf-8")


cdef Reservation reservation_of(Info* info):
    """None if its labels aren't written as usual."""
    cdef Span rest = info.labels, label, key, value
    cdef list pairs = None if rest.at == NULL else []
    while rest.at < rest.end:
        if not (
            take_byte(&rest, ITEM_TAG) and take_sized(&rest, &label)
            and take_byte(&label, KEY_TAG) and take_sized(&label, &key)
            and take_optional(&label, VALUE_TAG, &value) and label.at == label.end
        ):
            return None
        pairs.append((text_of(key), text_of(value)))
    return new_reservation(text_of(info.role), info.type == DYNAMIC, text_of(info.principal), pairs)


cdef inline Parts without_reservations(Parts* parts, Metadata* found) noexcept:
    cdef const uint8_t* start = found.rest
    return Parts(parts.head, parts.value, Span(start, start + found.rest_size))


cdef Kind reserved_kind(Parts* parts):
    """A kind that is known apart from its reservations; or None."""
    cdef Metadata found
    cdef int i
    if not read_metadata(parts.tail, &found):
        return None
    cdef Parts rest = without_reservations(parts, &found)
    cdef Kind kind = known_kind(&rest)
    if kind is None:
        return None
    try:
        stack = [reservation_of(found.stack + i) for i in range(found.depth)]
        if any([each is None for each in stack]):
            return None
        traits = reserved_traits(kind.traits, tuple(stack))
        kind = kind_of(kind.name, kind.flags & MEMBERS, traits, 0)
    except ValueError:  # protobuf's way says what is wrong, and where
        return None
    remember(parts, kind)
    return kind


cdef int remember_unreserved(Parts* parts, Kind kind) except -1:
    cdef Metadata found
    cdef Parts rest
    if read_metadata(parts.tail, &found):
        rest = without_reservations(parts, &found)
        remember(&rest, kind_of(kind.name, kind.flags & MEMBERS, unreserved_traits(kind.traits), 0))


cdef inline Py_ssize_t field_size(Py_ssize_t content) noexcept:
    return 1 + varint_size(content) + content


cdef inline Py_ssize_t text_size(str text) except -1:
    cdef Py_ssize_t size
    PyUnicode_AsUTF8AndSize(text, &size)
    return field_size(size)


cdef inline int put_text(Output out, uint8_t tag, str text) except -1:
    cdef Py_ssize_t size
    cdef const char* utf8 = PyUnicode_AsUTF8AndSize(text, &size)
    out.put_tagged(tag, size)
    memcpy(out.data + out.size, utf8, size)
    out.size += size


cdef bytes with_reservations(bytes tail, tuple reservations):
    """The other metadata, and then reservations that have no unknown fields."""
    cdef Output out = Output.__new__(Output)
    cdef Py_ssize_t labels_size, size
    cdef Reservation each
    out.reserve(len(tail))
    out.put_bytes(tail)
    for each in reservations:
        labels_size = 0
        for key, value in each._pairs or ():
            labels_size += field_size(text_size(key) + text_size(value))
        size = text_size(each.role) + 2 + (0 if each._pairs is None else field_size(labels_size))
        size += 0 if each.principal is None else text_size(each.principal)
        out.reserve(field_size(size))
        out.put_tagged(RESERVATION_TAG, size)
        if each.principal is not None:
            put_text(out, PRINCIPAL_TAG, each.principal)
        if each._pairs is not None:
            out.put_tagged(LABELS_TAG, labels_size)
        for key, value in each._pairs or ():
            out.put_tagged(ITEM_TAG, text_size(key) + text_size(value))
            put_text(out, KEY_TAG, key)
            put_text(out, VALUE_TAG, value)
        put_text(out, OWN_ROLE_TAG, each.role)
        out.put_tagged(OWN_TYPE_TAG, DYNAMIC if each.dynamic else STATIC)
    return out.since(0)
