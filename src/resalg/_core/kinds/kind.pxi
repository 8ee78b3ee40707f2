# Kind: what must match for two resources to combine. Interned weakly, in a chained hash table
# that holds no reference: a Kind unlinks itself when it dies.

cdef enum:
    MIN_BUCKETS = 256

cdef PyObject** buckets = NULL
cdef size_t bucket_count = 0  # a power of two
cdef size_t kind_count = 0


@cython.final
@cython.no_gc
cdef class Kind:
    def __dealloc__(self):
        global kind_count
        cdef PyObject** link
        if self.identity == NULL:  # never linked
            return
        link = &buckets[self.hash & (bucket_count - 1)]
        while link[0] != <PyObject*>self:
            link = &(<Kind>link[0]).next
        link[0] = self.next
        kind_count -= 1
        if bucket_count > MIN_BUCKETS and kind_count < bucket_count // 16:
            resize_buckets(bucket_count // 2)
        if self.identity != <PyObject*>self:
            Py_XDECREF(self.identity)
        if self.plain != <PyObject*>self:
            Py_XDECREF(self.plain)


cdef void resize_buckets(size_t count) noexcept:
    """Rehash, or keep the old table, which only has longer chains, if memory is short."""
    global buckets, bucket_count
    cdef PyObject** resized = <PyObject**>PyMem_Calloc(count, sizeof(PyObject*))
    cdef PyObject* kind
    cdef size_t i, place
    if resized == NULL:
        return
    for i in range(bucket_count):
        while buckets[i] != NULL:
            kind = buckets[i]
            buckets[i] = (<Kind>kind).next
            place = (<Kind>kind).hash & (count - 1)
            (<Kind>kind).next = resized[place]
            resized[place] = kind
    PyMem_Free(buckets)
    buckets, bucket_count = resized, count


cdef PyObject* linked_kind(
    uint64_t content, str name, unsigned int flags, Traits traits, int64_t size
) noexcept:
    cdef PyObject* kind = buckets[content & (bucket_count - 1)]
    while kind != NULL:
        if (
            (<Kind>kind).hash == content and (<Kind>kind).traits is traits
            and (<Kind>kind).flags == flags and (<Kind>kind).size == size
            and ((<Kind>kind).name is name or compare_text((<Kind>kind).name, name) == 0)
        ):
            break
        kind = (<Kind>kind).next
    return kind


cdef uint64_t name_prefix(str name) noexcept:
    cdef Py_ssize_t size, i
    cdef const unsigned char* utf8 = <const unsigned char*>utf8_of(name, &size)
    cdef uint64_t prefix = 0
    for i in range(min(size, 8)):
        prefix |= <uint64_t>utf8[i] << (56 - 8 * i)
    return prefix


cdef Kind kind_of(str name, unsigned int value_type, Traits traits, int64_t size):
    """The one kind with this content. `name` has been through `exact_text`."""
    global kind_count
    cdef unsigned int flags = traits.flags | value_type
    cdef uint64_t content = mixed(mixed(hash(name), hash(traits.key) ^ value_type), size)
    cdef PyObject* found = linked_kind(content, name, flags, traits, size)
    if found != NULL:
        return <Kind>found
    if not name:
        raise InvalidResource("a resource needs a name")
    if flags & DISK_INFO and (name != "disk" or value_type != SCALAR):
        raise InvalidResource(f"only the scalar 'disk' has disk information, not {shown(name)}")

    # Nothing from here on runs Python code, so the kind is still missing when it is linked.
    cdef Kind kind = Kind.__new__(Kind), plain = kind, identity = kind
    if value_type != SCALAR or traits is not NO_TRAITS:
        plain = kind_of(name, SCALAR, NO_TRAITS, 0)
        name = plain.name
    if traits.identity is not None:
        identity = kind_of(name, value_type, traits.identity, size)
    kind.name, kind.traits, kind.flags, kind.size = name, traits, flags, size
    kind.hash, kind.prefix = content, name_prefix(name)
    kind.plain, kind.identity = <PyObject*>plain, <PyObject*>identity
    if plain is not kind:
        Py_XINCREF(kind.plain)
    if identity is not kind:
        Py_XINCREF(kind.identity)
    if kind_count >= bucket_count:
        resize_buckets(bucket_count * 2)
    kind.next = buckets[content & (bucket_count - 1)]
    buckets[content & (bucket_count - 1)] = <PyObject*>kind
    kind_count += 1
    return kind


cdef inline Kind scalar_kind(str name, Traits traits, int64_t amount):
    return kind_of(name, SCALAR, traits, amount if traits.flags & INDIVISIBLE else 0)


cdef Kind plain_kind(object name):
    return kind_of(exact_text(name, "a resource's name"), SCALAR, NO_TRAITS, 0)


cdef inline bint same_kind(PyObject* a, PyObject* b) noexcept:
    return a == b or (<Kind>a).identity == (<Kind>b).identity


cdef inline int compare_names(PyObject* a, PyObject* b) noexcept:
    if (<Kind>a).prefix != (<Kind>b).prefix:
        return -1 if (<Kind>a).prefix < (<Kind>b).prefix else 1
    if (<Kind>a).plain == (<Kind>b).plain:
        return 0
    return compare_text((<Kind>a).name, (<Kind>b).name)


cdef int compare_namesakes(Kind a, Kind b) noexcept:
    cdef bytes left = a.traits.key, right = b.traits.key
    if (a.flags ^ b.flags) & MEMBERS:
        return <int>(a.flags & MEMBERS) - <int>(b.flags & MEMBERS)
    if a.traits is b.traits:
        return (a.size > b.size) - (a.size < b.size)
    # No key is the start of another, so they differ within the shorter one.
    return memcmp(
        PyBytes_AS_STRING(left), PyBytes_AS_STRING(right),
        min(PyBytes_GET_SIZE(left), PyBytes_GET_SIZE(right)),
    )


cdef inline int compare_kinds(PyObject* a, PyObject* b) noexcept:
    """The canonical order: by name, then unreserved first, then the rest of the kind."""
    if a == b:
        return 0
    cdef int order = compare_names(a, b)
    if order:
        return order
    return compare_namesakes(<Kind>(<Kind>a).identity, <Kind>(<Kind>b).identity)


def interned_counts():
    """How many kinds and traits are alive, for leak checks."""
    return kind_count, len(live_traits)


resize_buckets(MIN_BUCKETS)
if buckets == NULL:
    raise MemoryError()

cdef Kind CPUS = plain_kind("cpus"), GPUS = plain_kind("gpus")
cdef Kind MEM = plain_kind("mem"), DISK = plain_kind("disk")
cdef Kind PORTS = plain_kind("ports"), EPHEMERAL_PORTS = plain_kind("ephemeral_ports")
