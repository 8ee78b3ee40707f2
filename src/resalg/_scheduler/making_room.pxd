# make_room: which of the caller's candidates to stop, so that a group of tasks can all start.


@cython.final
cdef class RoomMaker(Sparing):
    # Each candidate is a list of handles that go together.

    cdef Placer placer
    cdef Mask among
    cdef str same

    cdef list without_the_spare(self, list victims)
    cdef list victims_from(self, list candidates)
