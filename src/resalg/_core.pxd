# The memory layout of the value types, and what the other extensions may call.
#
# Every object here is immutable once Python can see it, and holds only exact built-in values and
# other objects from here. So none can be part of a cycle, and none is tracked by the collector.
# The GIL guards the reference counts and both intern tables.

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint64_t

from resalg._kernels.fixed cimport wide
from resalg._kernels.intervals cimport Interval


# Kind.flags. Traits.flags has all but the first two.
cdef enum:
    SCALAR = 0
    RANGES = 1
    SET = 2
    MEMBERS = 3  # a mask: RANGES or SET
    RESERVED = 4
    LABELLED = 8  # the last reservation has at least one label
    ALLOCATED = 16  # has allocation info, even without a role
    REVOCABLE = 32
    SHARED = 64
    VOLUME = 128
    SOURCE = 256
    DISK_INFO = 512  # has disk info, even with nothing in it
    INDIVISIBLE = 1024


@cython.final
@cython.no_gc
cdef class Ranges:
    # `items` is a normal list (see intervals.pxd), owned by this object. It lies in the object's
    # own block, after these fields, unless `separate`.
    cdef Interval* items
    cdef Py_ssize_t length
    cdef uint64_t known_size  # 0 until someone asks
    cdef bint separate
    cdef int32_t room  # in intervals, if it was made to be changed in place; else 0


# The three records. `key` encodes what is part of a kind, so equal keys mean the same kind.
# `_wire` is the message that the record was read from, kept only if it had unknown fields.

@cython.final
@cython.no_gc
cdef class Reservation:
    cdef readonly str role
    cdef readonly str principal
    cdef readonly tuple _pairs  # sorted labels, or None
    cdef readonly bytes _wire
    cdef readonly bint dynamic
    cdef bytes key


@cython.final
@cython.no_gc
cdef class DiskSource:
    cdef readonly str type
    cdef readonly str vendor
    cdef readonly str id
    cdef readonly str profile
    # Mesos's `path` and `mount`: None if absent, else a 1-tuple of the root, which may be None.
    cdef readonly tuple _path
    cdef readonly tuple _mount
    cdef readonly tuple _pairs
    cdef readonly bytes _wire
    cdef bytes key


@cython.final
@cython.no_gc
cdef class Volume:
    cdef readonly str id
    cdef readonly str container_path
    cdef readonly str mode
    cdef readonly str principal
    cdef readonly str _host_path
    cdef readonly bytes _wire


# Everything about a resource but its name and value. Interned weakly.
#
# A *spelling* is what a resource carries that is no part of its kind: how a volume is used, and
# unknown fields. Traits and kinds that have one point to the `identity` that doesn't.
@cython.final
@cython.no_gc
cdef class Traits:
    cdef readonly tuple reservations
    cdef readonly str allocation_role
    cdef readonly DiskSource source
    cdef readonly Volume volume
    cdef readonly str provider_id
    cdef readonly bytes disk_wire
    cdef readonly bint revocable
    cdef readonly bint shared
    cdef readonly bint blank_disk
    cdef readonly bint blank_allocation
    # Set by intern_traits:
    cdef unsigned int flags
    cdef bytes key  # not None exactly while this object is in the table; sorts canonically
    cdef str role  # of the last reservation, or "*"
    cdef Traits identity  # None if there is no spelling
    # Worked out on first use. They only ever point to simpler traits, so there is no cycle.
    cdef Traits unreserved
    cdef Traits unallocated


# A name, a value type and traits. Interned weakly, so comparing `identity` compares kinds.
@cython.final
@cython.no_gc
cdef class Kind:
    cdef PyObject* identity  # owned, unless it is this object
    cdef PyObject* plain  # the scalar kind of this name with no traits; owned likewise
    cdef uint64_t prefix  # the name's first 8 bytes, which decide most comparisons
    cdef unsigned int flags
    cdef int64_t size  # of one copy, if INDIVISIBLE
    cdef str name
    cdef Traits traits
    cdef uint64_t hash
    cdef PyObject* next  # borrowed: the intern table's chain


cdef union Value:
    int64_t amount  # thousandths, or the number of copies if INDIVISIBLE
    PyObject* members  # owned: a Ranges, or a frozenset of str


cdef struct Entry:
    PyObject* kind  # owned
    Value value


# `length` entries in canonical order, each kind once, each name with one type. No value is empty,
# except a 0 in Limits. The entries lie in the object's own block unless `separate`.
@cython.no_gc
cdef class Packed:
    cdef Entry* entries
    cdef Py_ssize_t length
    cdef Py_ssize_t room
    cdef bint separate


@cython.final
@cython.no_gc
cdef class Resources(Packed):
    pass


# Entries of plain kinds only.
@cython.no_gc
cdef class Amounts(Packed):
    pass


@cython.final
@cython.no_gc
cdef class Quantities(Amounts):
    pass


@cython.final
@cython.no_gc
cdef class Limits(Amounts):
    pass


# One entry, whose value may be empty. An indivisible one is a single copy.
@cython.final
@cython.no_gc
cdef class Resource:
    cdef Entry entry


cdef struct Slot:
    Entry entry
    PyObject* more  # owned, or NULL: a list of members still to be united with the entry's


cdef enum:
    FEW_SLOTS = 8


# Sums entries given in any order. It owns its slots until `finish` moves them out.
@cython.final
@cython.no_gc
cdef class Builder:
    cdef Slot* slots  # `few`, until there are more
    cdef Py_ssize_t length
    cdef Py_ssize_t room
    cdef Py_ssize_t* index  # NULL, or 2 * room hashed places: a slot number plus one, or 0
    cdef Slot few[FEW_SLOTS]

    cdef Py_ssize_t* place_of(self, PyObject* identity) noexcept
    cdef int grow(self) except -1
    cdef int add(self, PyObject* kind, Value value) except -1
    cdef int add_all(self, Packed packed) except -1
    cdef int add_amount(self, PyObject* kind, wide amount) except -1
    cdef int add_scalar(self, str name, Traits traits, int64_t amount, int64_t copies) except -1
    cdef int add_members(self, str name, Traits traits, object members) except -1
    cdef int add_with_traits(self, Entry* entry, Traits traits) except -1
    cdef int add_quantities(self, Packed packed, unsigned int skipped) except -1
    cdef Packed finish(self, type cls)


@cython.final
cdef class Piles:
    cdef dict by_likeness  # to a list of Resources of one entry each

    cdef int put(self, Resources resources) except -1
    cdef Resources lift(self, tuple samples)
    cdef Resources gathered(self)


# A want that is more than an amount or a list of members.
@cython.no_gc
cdef class SpecialWant:
    # The constructor's arguments, positional and keyword, which say all there is to a want.
    cdef tuple arguments
    cdef tuple options
    cdef int64_t amount  # the size in thousandths


@cython.no_gc
cdef class DiskWant(SpecialWant):
    cdef str source_type
    cdef readonly str profile


cdef struct Disks:
    int64_t room  # of each
    int64_t count


# All that a request asks of one name.
@cython.final
@cython.no_gc
cdef class Want:
    cdef Kind plain
    cdef int64_t amount  # of a scalar, or of any members; may be 0
    cdef int64_t floor  # what must be drawable for the want to fit: amount, members and blocks
    cdef bint revocable
    cdef bint simple  # nothing below is set
    cdef object members  # a Ranges, a frozenset or None
    cdef tuple blocks  # this and the next two are largest first
    cdef tuple whole_disks
    cdef tuple path_disks
    cdef tuple volumes


@cython.final
@cython.no_gc
cdef class Request:
    cdef tuple wants  # in order of name, none of them empty
    cdef Resources bare  # the wants as plain scalars, if all are non-revocable amounts; or None
    cdef readonly str role
    cdef readonly str name
    cdef tuple labels  # sorted pairs, or None
    cdef tuple known_lineage  # the role and its ancestors; None until a cluster asks
    cdef Py_hash_t hash
    cdef bint simple  # every want is
    cdef bint has_fraction  # some amount isn't whole
    cdef bint is_for_any_role  # the role is *
    cdef bint monotone  # what doesn't fit an offer fits no part of it


# Makes single values of an array's rows. `sources` is owned, and points into `owners`.
@cython.final
cdef class RowReader:
    cdef void* sources
    cdef tuple owners
    cdef Py_ssize_t size
    cdef Py_ssize_t lane_count
    cdef Py_ssize_t scattered_count

    cpdef Resources row(self, Py_ssize_t row)


cdef Traits NO_TRAITS

cpdef Py_ssize_t core_count() except -1
cpdef bint is_missing(object value) except -1
cdef str exact_text(object value, str what)
cdef str checked_role(object role)
cdef int64_t amount_of(object number) except -1
cdef int64_t amount_of_double(double number) except -1
cdef double number_of(int64_t amount) except? -1
cdef object int_of(wide value)
cdef wide wide_of(object value) except -1
cdef Ranges ranges_from(Interval* items, Py_ssize_t count, bint disjoint)
cdef uint64_t member_of(object number) except? 0
cdef frozenset distinct_items(list items)
cdef object members_difference(object a, object b)
cdef object members_intersection(object a, object b)
cdef Kind kind_of(str name, unsigned int value_type, Traits traits, int64_t size)
cdef Traits draft_of(Traits traits)
cdef Traits intern_traits(Traits draft)
cdef Reservation new_reservation(role, bint dynamic, principal, labels)
cdef Traits reserved_traits(Traits unreserved, tuple reservations)
cdef Traits unreserved_traits(Traits traits)
cdef Traits reserved_to(str role)
cdef Kind plain_kind(object name)
cdef Packed new_packed(type cls, Py_ssize_t room)
cdef Packed working_copy(Packed packed)
cdef Resources copy_with_room(Resources held, Py_ssize_t room)
cdef bint is_quick_in_place(Resources pieces) noexcept
cdef int make_room_for(Resources held, Resources pieces) except -1
cdef void subtract_in_place(Resources held, Resources pieces) noexcept
cdef void add_in_place(Resources held, Resources pieces) noexcept
cdef Py_ssize_t name_start(Packed packed, PyObject* plain) noexcept
cdef Py_ssize_t name_end(Packed packed, Py_ssize_t start, PyObject* plain) noexcept
cdef Py_ssize_t position_of(Packed packed, PyObject* kind) noexcept
cdef wide entry_quantity(Entry* entry) noexcept
cdef Packed packed_sum(type cls, Packed a, Packed b)
cdef Packed packed_difference(type cls, Packed a, Packed b)
cdef bint packed_contains(Packed a, Packed b) except -1
cdef bint packed_equal(Packed a, Packed b) except -1
cdef Py_hash_t packed_hash(Packed packed) except -1
cdef Resources selected(Resources resources, unsigned int mask, unsigned int wanted)
cdef Resources confined(Resources resources, tuple names, tuple members)
cdef Resources unallocated(Resources resources)
cdef Resources as_resources(object value, str what)
cdef Py_ssize_t item_count(Resources resources) except -1
cdef Resources read_resources(str text, Traits default)
cdef object read_value(str name, str text)
cdef int64_t read_amount(str name, str text) except -1
cdef object lacking(Resources held, Resources wanted)
cdef Resources matched(Resources wanted, Resources held, bint overflow)
cdef Resources left_free(Resources total, Resources used)
cdef bint subtracts_simply(Resources total, Resources used) except -1
cdef Request as_request(object value, str what)
cdef Request with_defaults(Request request, Request defaults)
cdef bint draws_within(Request inner, Request outer) noexcept
cdef wide drawable(
    Packed offer, PyObject* plain, str role, tuple labels, bint revocable
) except -1
cdef object drawable_members(Packed offer, PyObject* plain, str role, tuple labels, bint revocable)
cdef Py_ssize_t list_disks(
    Packed offer, DiskWant like, str role, tuple labels, bint revocable, Disks* out
) noexcept
cdef Request with_wants(Request request, tuple wants)
cdef bint request_fits(Resources offer, Request request) except -1
cdef dict missing_for(Resources offer, Request request)
cdef object refusal(Resources offer, tuple requests, dict missing)
cdef tuple try_take(Resources offer, Request request)
cdef tuple take(Resources offer, Request request)
cdef Resources take_in_place(Resources draft, Request request)
cdef Resources pieces_for(Resources offer, Request request)
cdef int require_consumption(Request request) except -1
cdef wide want_capacity(Resources offer, Request request, Want want, wide bound) except -1
cdef wide request_capacity(Resources offer, Request request) except -1
cdef wide want_leftover(Resources offer, Request request, Want want, wide copies) except -1


cdef extern from "Python.h":
    Py_ssize_t Py_REFCNT(PyObject*) noexcept


cdef inline unsigned int flags_of(Entry* entry) noexcept:
    return (<Kind>entry.kind).flags


cdef inline PyObject* plain_of(Entry* entry) noexcept:
    return (<Kind>entry.kind).plain
