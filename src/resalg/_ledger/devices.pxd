# Shares of a device: the one-agent rules.
#
# The first share *opens* a device, which takes one whole unit of its name out of what is free. The
# last share to go gives that back. So everything else in the ledger only counts whole devices.


@cython.final
cdef class Share:
    # What a task wants of one device.

    cdef Kind plain
    cdef int64_t amount  # below UNIT
    cdef Request one_device  # with the task's role and labels


@cython.final
cdef class Device:
    # An open one. It never changes.

    cdef int64_t used  # above 0; above UNIT only if shares were adopted
    cdef Resources held  # the whole device, as it was taken
