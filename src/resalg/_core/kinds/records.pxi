# Reservation, DiskSource and Volume: the immutable records that describe a resource.

cdef tuple SOURCE_TYPES = ("PATH", "MOUNT", "BLOCK", "RAW")


cdef bytes key_part(str text):
    """Encode an optional string so that joined parts stay distinct and sort like the strings."""
    if text is None:
        return b"\0"
    cdef bytes encoded = text.encode("utf-8")
    if "\0" in text:
        encoded = encoded.replace(b"\0", b"\0\xff")
    return b"\1" + encoded + b"\0\0"


cdef bytes pairs_key(tuple pairs):
    if pairs is None:
        return b"\0"
    return b"\1" + b"".join([key_part(key) + key_part(value) for key, value in pairs]) + b"\0"


cdef bytes wire_key(bytes wire):
    return key_part(None if wire is None else wire.hex())


cdef tuple sorted_pairs(object labels):
    """Labels as a sorted multiset, in which no value and an empty value are the same."""
    cdef list pairs = []
    if labels is None:
        return None
    if type(labels) is not list:
        if type(labels) is Labels:
            labels = labels._pairs
        elif isinstance(labels, Mapping):
            labels = labels.items()
        elif isinstance(labels, (str, bytes)) or not hasattr(labels, "__iter__"):
            raise wrong_type("labels", "a mapping or (key, value) pairs", labels)
    for pair in labels:
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise wrong_type("a label", "a (key, value) pair", pair)
        key, value = pair
        pairs.append(
            (exact_text(key, "a label's key"), optional_text(value, "a label's value") or "")
        )
    pairs.sort()
    return tuple(pairs)


cdef bint carries(tuple held, tuple wanted) noexcept:
    """Whether one sorted multiset of labels includes another."""
    cdef Py_ssize_t found = 0
    cdef tuple pair, sought
    for pair in held:
        if found < len(wanted):
            sought = <tuple>wanted[found]
            found += not compare_text(pair[0], sought[0]) and not compare_text(pair[1], sought[1])
    return found == len(wanted)


cdef bint checked_flag(object value, str what) except -1:
    if value is not True and value is not False and not isinstance(value, np.bool_):
        raise wrong_type(what, "True or False", value)
    return value


@cython.final
@cython.no_gc
cdef class Reservation:
    """A claim on a resource for `role`: dynamic (made by an operation) or static (by the agent).

    `labels` is a mapping or (key, value) pairs. No labels and empty labels are different kinds.
    """

    def __cinit__(self, role, *, dynamic=True, principal=None, labels=None):
        self.role = checked_role(role)
        if is_star(self.role):
            raise InvalidResource("the role '*' can't be reserved")
        self.dynamic = checked_flag(dynamic, "dynamic")
        self.principal = optional_text(principal, "a principal")
        self._pairs = sorted_pairs(labels)
        self.key = b"".join((
            key_part(self.role), b"D" if self.dynamic else b"\0", key_part(self.principal),
            pairs_key(self._pairs),
        ))

    @property
    def labels(self):
        """The labels as a read-only mapping, or None."""
        return None if self._pairs is None else Labels(self._pairs)

    def _carries(self, labels):
        return carries(self._pairs or (), sorted_pairs(labels) or ())

    def __eq__(self, other):
        if type(other) is not Reservation:
            return NotImplemented
        return self.key == (<Reservation>other).key

    def __hash__(self):
        return hash(self.key)

    def __repr__(self):
        return reprs.reservation(self)

    def __reduce__(self):
        return reduced(
            "Reservation", self.role, self.dynamic, self.principal, self._pairs, self._wire
        )


cdef Reservation new_reservation(role, bint dynamic, principal, labels):
    return Reservation(role, dynamic=dynamic, principal=principal, labels=labels)


cpdef Reservation read_reservation(role, dynamic, principal, labels, bytes wire):
    """A Reservation with everything that a message can say."""
    cdef Reservation made = Reservation(role, dynamic=dynamic, principal=principal, labels=labels)
    made._wire = wire
    return made


cdef tuple checked_place(object place):
    if place is None:
        return None
    (root,) = place
    return (optional_text(root, "a root"),)


cdef bytes place_key(tuple place):
    return b"\0" if place is None else b"\1" + key_part(place[0])


cdef int place_source(DiskSource source, object path, object mount) except -1:
    """Finish a new DiskSource."""
    source._path, source._mount = checked_place(path), checked_place(mount)
    if source.type in ("BLOCK", "RAW") and (path is not None or mount is not None):
        raise InvalidResource(f"a {source.type} disk has no path, mount or root")
    source.key = b"".join((
        key_part(source.type), place_key(source._path), place_key(source._mount),
        key_part(source.id), key_part(source.profile), key_part(source.vendor),
        pairs_key(source._pairs),
    ))


@cython.final
@cython.no_gc
cdef class DiskSource:
    """Where disk space comes from. `type` is "PATH", "MOUNT", "BLOCK" or "RAW"."""

    def __cinit__(self, type, *, root=None, vendor=None, id=None, profile=None, metadata=None):
        self.type = exact_text(type, "a disk's type")
        if self.type not in SOURCE_TYPES:
            raise InvalidResource(f"a disk's type is PATH, MOUNT, BLOCK or RAW, not {shown(type)}")
        self.vendor = optional_text(vendor, "a vendor")
        self.id = optional_text(id, "a disk's id")
        self.profile = optional_text(profile, "a profile")
        self._pairs = sorted_pairs(metadata)
        place = None if root is None else (root,)
        if self.type == "PATH":
            place_source(self, place, None)
        else:
            place_source(self, None, place)

    @property
    def root(self):
        """The directory of a PATH or MOUNT disk, or None."""
        place = self._path if self.type == "PATH" else self._mount
        return None if place is None else place[0]

    @property
    def metadata(self):
        """The storage plugin's labels as a read-only mapping, or None."""
        return None if self._pairs is None else Labels(self._pairs)

    def __eq__(self, other):
        return self.key == (<DiskSource>other).key if type(other) is DiskSource else NotImplemented

    def __hash__(self):
        return hash(self.key)

    def __repr__(self):
        return reprs.disk_source(self)

    def __reduce__(self):
        return reduced(
            "DiskSource", self.type, self._path, self._mount, self.vendor, self.id, self.profile,
            self._pairs, self._wire,
        )


cpdef DiskSource read_source(type, path, mount, vendor, id, profile, metadata, bytes wire):
    """A DiskSource with everything that a message can say."""
    cdef DiskSource made = DiskSource(
        type, vendor=vendor, id=id, profile=profile, metadata=metadata
    )
    place_source(made, path, mount)
    made._wire = wire
    return made


cdef tuple volume_fields(Volume volume):
    return volume.id, volume.container_path, volume.mode, volume.principal, volume._host_path


@cython.final
@cython.no_gc
cdef class Volume:
    """A persistent volume's id, and how a task uses it. `mode` is "RW" or "RO".

    Only the id is part of a resource's kind.
    """

    def __cinit__(self, id, container_path=None, *, mode="RW", principal=None):
        self.id = exact_text(id, "a volume's id")
        self.container_path = optional_text(container_path, "a container path")
        self.mode = exact_text(mode, "a volume's mode")
        self.principal = optional_text(principal, "a principal")
        if self.mode not in ("RW", "RO"):
            raise InvalidResource(f"a volume's mode is RW or RO, not {shown(mode)}")
        if self.mode == "RO" and container_path is None:
            raise InvalidResource("a read-only volume needs a container path")

    def __eq__(self, other):
        if type(other) is not Volume:
            return NotImplemented
        return volume_fields(self) == volume_fields(other)

    def __hash__(self):
        return hash(volume_fields(self))

    def __repr__(self):
        return reprs.volume(self)

    def __reduce__(self):
        return reduced("Volume", *volume_fields(self), self._wire)


cpdef Volume read_volume(id, container_path, mode, principal, host_path, bytes wire):
    """A Volume with everything that a message can say."""
    cdef Volume made = Volume(id, container_path, mode=mode, principal=principal)
    made._host_path = optional_text(host_path, "a host path")
    made._wire = wire
    return made


register("Reservation", read_reservation)
register("DiskSource", read_source)
register("Volume", read_volume)
