# Resource: one named value with its metadata.


cdef Resource resource_of(PyObject* kind, Value value):
    """An entry as a Resource, which for an indivisible kind is one copy."""
    cdef void* block = PyObject_Malloc(sizeof(Resource))
    if block == NULL:
        raise MemoryError()
    cdef Resource resource = <Resource>as_object(block, Resource)
    fill_entry(&resource.entry, kind, value)
    if (<Kind>kind).flags & INDIVISIBLE:
        resource.entry.value.amount = (<Kind>kind).size > 0
    return resource


cdef Resource resource_with(str name, Traits traits, object value):
    """`value` is as `value_of` returns it."""
    cdef Kind kind
    if type(value) is int:
        kind = scalar_kind(name, traits, value)
        return resource_of(<PyObject*>kind, amount_value(value))
    kind = kind_of(name, members_type(value), traits, 0)
    return resource_of(<PyObject*>kind, members_value(value))


cdef inline int64_t copies_in(Entry* entry) noexcept:
    return entry.value.amount if flags_of(entry) & INDIVISIBLE else 1


cdef object exact_value(Entry* entry):
    """The members, or the thousandths in one copy."""
    if flags_of(entry) & MEMBERS:
        return <object>entry.value.members
    return (<Kind>entry.kind).size if flags_of(entry) & INDIVISIBLE else entry.value.amount


cdef inline Traits traits_of(Resource resource):
    return (<Kind>resource.entry.kind).traits


@cython.final
@cython.no_gc
cdef class Resource:
    """One named number, Ranges or set of str, with its reservations and other metadata."""

    def __cinit__(
        self, name, value, *, reservations=(), allocation_role=None, revocable=False, shared=False,
        source=None, volume=None, provider_id=None,
    ):
        name = exact_text(name, "a resource's name")
        traits = read_traits(
            reservations, allocation_role, revocable, shared, source, volume, provider_id,
            False, False, None,
        )
        cdef Resource built = resource_with(name, traits, value_of(name, value))
        fill_entry(&self.entry, built.entry.kind, built.entry.value)

    def __dealloc__(self):
        if self.entry.kind != NULL:
            release_entry(&self.entry)

    @property
    def name(self):
        """The name, such as "cpus"."""
        return (<Kind>self.entry.kind).name

    @property
    def value(self):
        """A float, a Ranges or a frozenset of str."""
        value = exact_value(&self.entry)
        return number_of(value) if type(value) is int else value

    @property
    def reservations(self):
        """The stack of reservations, from the first made to the most refined."""
        return traits_of(self).reservations

    @property
    def role(self):
        """The last reservation's role, or "*"."""
        return traits_of(self).role

    @property
    def allocation_role(self):
        """The role that this is allocated to, or None."""
        return traits_of(self).allocation_role

    @property
    def source(self):
        """The DiskSource, or None."""
        return traits_of(self).source

    @property
    def volume(self):
        """The Volume, or None."""
        return traits_of(self).volume

    @property
    def provider_id(self):
        """The resource provider's id, or None."""
        return traits_of(self).provider_id

    @property
    def is_revocable(self):
        """Whether this can be taken back from a running task."""
        return traits_of(self).revocable

    @property
    def is_shared(self):
        """Whether this is a volume that several tasks may use at once."""
        return traits_of(self).shared

    @property
    def is_reserved(self):
        """Whether there is any reservation."""
        return len(traits_of(self).reservations) > 0

    @property
    def is_dynamically_reserved(self):
        """Whether the last reservation is dynamic."""
        return self.is_reserved and traits_of(self).reservations[-1].dynamic

    @property
    def has_refined_reservations(self):
        """Whether there is more than one reservation."""
        return len(traits_of(self).reservations) > 1

    @property
    def is_persistent_volume(self):
        """Whether this is a persistent volume."""
        return traits_of(self).volume is not None

    @property
    def is_shareable(self):
        """Whether this is of a sort that can be shared, which only persistent volumes are."""
        return self.is_persistent_volume

    @property
    def is_divisible(self):
        """False for MOUNT and BLOCK disks, RAW disks with an id, and persistent volumes."""
        return not flags_of(&self.entry) & INDIVISIBLE

    @property
    def _traits(self):
        return traits_of(self)

    @property
    def _exact(self):
        return exact_value(&self.entry)

    def is_allocatable_to(self, role):
        """Whether this is unreserved, or reserved to `role` or an ancestor of it."""
        role = checked_role(role)
        return is_allocatable_to(self.entry.kind, <void*>role)

    def replace(self, **changes):
        """A copy with some of the constructor's arguments changed."""
        cdef Traits old = traits_of(self)
        name = exact_text(changes.pop("name", self.name), "a resource's name")
        value = value_of(name, changes.pop("value")) if "value" in changes else self._exact
        keeps_allocation = "allocation_role" not in changes
        source, volume = changes.pop("source", old.source), changes.pop("volume", old.volume)
        keeps_disk = old.blank_disk or source is not None or volume is not None
        traits = read_traits(
            changes.pop("reservations", old.reservations),
            changes.pop("allocation_role", old.allocation_role),
            changes.pop("revocable", old.revocable), changes.pop("shared", old.shared),
            source, volume, changes.pop("provider_id", old.provider_id),
            old.blank_allocation and keeps_allocation, old.blank_disk,
            old.disk_wire if keeps_disk else None,
        )
        if changes:
            raise TypeError(f"replace() got an unexpected keyword argument {shown(min(changes))}")
        return resource_with(name, traits, value)

    def bare_disk(self):
        """This without its persistent volume and sharing. The disk source stays."""
        return resource_with(self.name, bare_disk_traits(traits_of(self)), self._exact)

    def shrink(self, amount):
        """This cut down to at most `amount`, or None if it is larger and can't be divided."""
        if flags_of(&self.entry) & MEMBERS:
            raise InvalidResource(f"only a scalar can shrink, not {described(&self.entry)}")
        cdef int64_t allowed = scalar_of(self.name, amount)
        if self._exact <= allowed:
            return self
        return resource_with(self.name, traits_of(self), allowed) if self.is_divisible else None

    def __eq__(self, other):
        if type(other) is not Resource:
            return NotImplemented
        return entry_equals(&self.entry, &(<Resource>other).entry)

    def __hash__(self):
        return as_hash(entry_hash(&self.entry))

    def __str__(self):
        return notation.entry_text(self, None)

    def __repr__(self):
        return reprs.resource(self)

    def __reduce__(self):
        return reduced("Resource", self.name, traits_of(self), self._exact)


cdef Traits stored_traits(object traits):
    if type(traits) is not Traits or (<Traits>traits).key is None:
        raise ParseError("a pickle holds a resource without its metadata")
    return traits


cdef object stored_value(object value):
    return stored_amount(value) if type(value) is int else members_of(value)


def restore_resource(name, traits, value):
    return resource_with(exact_text(name, "a name"), stored_traits(traits), stored_value(value))


register("Resource", restore_resource)
