# Shares of a device: the one-agent rules.
#
# The first share *opens* a device, which takes one whole unit of its name out of what is free. The
# last share to go gives that back. So everything else in the ledger only counts whole devices.
#
# A device's *key* is its member, where the name has members. Where it is a count, the key is an
# index, the lowest that no open device has.


cdef enum:
    WHOLE = 1_000_000  # one device, in the millionths that shares are kept in
    FINER = 1000  # millionths in each thousandth, which all other amounts are kept in


@cython.final
cdef class Share:
    # What a task wants of one device.

    cdef Kind plain
    cdef int64_t amount  # below WHOLE
    cdef Request one_device  # with the task's role and labels


@cython.final
cdef class Device:
    # An open one. It never changes.

    cdef int64_t used  # above 0; above WHOLE only if shares were adopted
    cdef Resources held  # the whole device, as it was taken
    cdef object member  # None if its name is a count
    cdef bint is_for_any_role
    cdef bint is_doubled  # somebody holds its member whole as well, as `adopt` allows
