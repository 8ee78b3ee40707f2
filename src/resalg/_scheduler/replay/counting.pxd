# Forecasts that count, and so cost only what has changed since the last question.


cdef class ForecastByCount(Forecast):
    # For local units. It adds up the copies of the head that each agent will hold. A subclass says
    # what an agent will have free.

    cdef Ints releases  # by slot, how many bookings
    cdef Ints touched  # the slots that have any, and some that had
    cdef Mask is_touched
    cdef Unit counted  # or None
    cdef Ints copies  # by slot: 0 except where `is_listed`
    cdef Ints listed
    cdef Mask is_listed
    cdef int64_t total
    cdef bint is_additive  # n copies of a unit that merges lower its own count by just n

    cdef int64_t copies_then(self, Py_ssize_t slot) except -1
    cdef int shift(self, Running running, int sign) except -1
    cdef int note_release(self, Running running, int step) except -1

    @cython.final
    cdef inline int recount(self, Py_ssize_t slot) except -1

    @cython.final
    cdef int shift_all(self, list bookings, int sign) except -1

    @cython.final
    cdef int count_for(self, Unit unit) except -1


@cython.final
cdef class ForecastByAmounts(ForecastByCount):
    # For simple books and no shares. It keeps what will be free, and changes that in place.

    cdef Objects futures  # by slot; None if nothing is released there, so that it is as now


@cython.final
cdef class ForecastByRows(ForecastByCount):
    # For any books. It works out an agent's row without the released bookings, each time.

    cdef set released_ids
