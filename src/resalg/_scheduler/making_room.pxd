# make_room: which of the caller's candidates to stop, so that a group of tasks can all start.


@cython.final
cdef class RoomMaker(Sparing):
    # Each candidate is a list of handles that go together.

    cdef Placer placer
    cdef Mask among
    cdef str same
    cdef bint has_rules  # for `gauge_for`
    cdef Gauge gauge  # None until placing has cost about as much as making one
    cdef Py_ssize_t work  # in agents counted

    cdef Py_ssize_t last_spare(self, list victims, Py_ssize_t start, Py_ssize_t stop) except -2
    cdef list without_the_spare(self, list victims)
    cdef list victims_from(self, list candidates)
