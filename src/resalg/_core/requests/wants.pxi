# The wants that are more than an amount or a list of members.


cdef object positive_integer(object number, str what):
    if isinstance(number, bool) or not PyIndex_Check(number):
        raise wrong_type(what, "an integer", number)
    number = PyNumber_Index(number)
    if number < 1:
        raise InvalidResource(f"{what} must be at least 1, not {shown(number)}")
    return number


cdef int64_t disk_size(object size) except -1:
    cdef int64_t amount = scalar_of("disk", size)
    if amount == 0:
        raise InvalidResource("a disk's size must be above 0")
    return amount


@cython.no_gc
cdef class SpecialWant:
    def __eq__(self, other):
        if type(other) is not type(self):
            return NotImplemented
        cdef SpecialWant that = <SpecialWant>other
        return self.arguments == that.arguments and self.options == that.options

    def __hash__(self):
        return hash((self.arguments, self.options))

    def __repr__(self):
        return reprs.call(type(self).__name__, *self.arguments, **dict(self.options))

    def __reduce__(self):
        return reduced("Want", type(self).__name__, self.arguments, dict(self.options))


@cython.final
@cython.no_gc
cdef class Block(SpecialWant):
    """A want of `size` consecutive members of `name`, starting at a multiple of `align`."""

    cdef readonly str name
    cdef readonly int64_t size
    cdef readonly uint64_t align

    def __cinit__(self, name, size, *, align=1):
        self.name = plain_kind(name).name
        self.amount = amount_of(positive_integer(size, "a block's size"))
        self.size = self.amount // UNIT
        self.align = member_of(positive_integer(align, "a block's alignment"))
        self.arguments = (self.name, self.size)
        self.options = () if self.align == 1 else (("align", self.align),)


@cython.no_gc
cdef class DiskWant(SpecialWant):
    @property
    def size(self):
        """The size in MiB."""
        return number_of(self.amount)


cdef int describe_disk(DiskWant want, object size, str source_type, object profile) except -1:
    want.amount = disk_size(size)
    want.source_type = source_type
    want.profile = optional_text(profile, "a profile")
    want.arguments = (dict_form.exact_number(want.amount),)
    want.options = () if profile is None else (("profile", want.profile),)


@cython.final
@cython.no_gc
cdef class WholeDisk(DiskWant):
    """A want of one exclusive MOUNT, BLOCK or RAW disk of at least `size`."""

    def __cinit__(self, size, *, type="MOUNT", profile=None):
        describe_disk(self, size, exact_text(type, "a disk's type"), profile)
        if self.source_type not in ("MOUNT", "BLOCK", "RAW"):
            raise InvalidResource(f"a whole disk is MOUNT, BLOCK or RAW, not {shown(type)}")
        if self.source_type != "MOUNT":
            self.options = (("type", self.source_type),) + self.options

    @property
    def type(self):
        """The type of disk source."""
        return self.source_type


@cython.final
@cython.no_gc
cdef class PathDisk(DiskWant):
    """A want of `size` from one PATH disk."""

    def __cinit__(self, size, *, profile=None):
        describe_disk(self, size, "PATH", profile)


@cython.final
@cython.no_gc
cdef class ExistingVolume(SpecialWant):
    """A want of the persistent volume with this id."""

    cdef readonly str id

    def __cinit__(self, id):
        self.id = exact_text(id, "a volume's id")
        self.amount = UNIT  # its size is unknown, so a shortfall counts it as disk:1
        self.arguments = (self.id,)
        self.options = ()


def serving_order(SpecialWant want not None):
    """Largest first, and otherwise an order that doesn't depend on how the wants were listed."""
    align = (<Block>want).align if type(want) is Block else 0
    return -want.amount, -align, repr(want)


def restore_want(type_name, arguments, options):
    classes = {cls.__name__: cls for cls in (Block, WholeDisk, PathDisk, ExistingVolume)}
    return classes[type_name](*arguments, **options)


register("Want", restore_want)
