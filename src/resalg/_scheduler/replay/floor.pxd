# Floor: starts and stops whole jobs on a store of its own, and says whether one would fit.
#
# A local unit is counted before it is booked, so it needs no savepoint and its rows change in
# place. Any other goes through the Placer.


cdef enum:
    RECENT_GROWTHS = 32


@cython.final
cdef class Floor:
    cdef Store store
    cdef Policy policy
    cdef bint fills_agents  # the policy keeps to an agent for as long as copies fit there
    cdef bint has_limits  # some account has
    cdef int64_t version  # changes when a job starts or ends
    cdef int32_t grown[RECENT_GROWTHS]  # a ring of the slots where bookings have ended
    cdef int64_t growths

    # The agents that the last count found, with the copies that each holds:
    cdef Ints found
    cdef Ints found_copies
    cdef Unit found_for  # None unless first fit would fill them in that order
    cdef Mask is_found  # while several layers are walked

    cdef inline bint is_counted(self, JobShape shape) noexcept
    cdef inline bint may_fit(self, JobShape shape) except -1
    cdef int bring_up_to_date(self, Unit unit) except -1
    cdef inline bint fits(self, JobShape shape) except -1
    cdef int64_t count(self, Unit unit, int64_t enough) except -1
    cdef inline int64_t note_found(self, Unit unit, Py_ssize_t slot) except -1
    cdef list book(self, JobShape shape, Account account)
    cdef list attempt(self, JobShape shape)
    cdef bint would_start(self, JobShape shape) except -1
    cdef inline int unbook(self, list bookings) except -1
    cdef list start(self, JobShape shape)
    cdef int stop(self, list bookings) except -1
