# Implements journal.pxd.

cdef uint64_t savepoints_opened = 0


@cython.final
@cython.no_gc
@cython.internal
cdef class Journal:
    def __cinit__(self):
        self.subjects = Objects()

    def __dealloc__(self):
        PyMem_Free(self.notes)
        PyMem_Free(self.savepoints)

    cdef inline uint64_t savepoint(self) noexcept:
        """The number of the innermost one, or 0. With none open, nothing is noted."""
        return self.savepoints[self.depth - 1].number if self.depth else 0

    cdef inline int reserve(self, Py_ssize_t more) except -1:
        if self.depth and self.subjects.length + more > self.room:
            self.subjects.reserve(more)
            self.notes = <Note*>resized(self.notes, self.subjects.room, sizeof(Note))
            self.room = self.subjects.room
        return 0

    cdef inline void note(self, Step step, Py_ssize_t slot, subject, int32_t detail) noexcept:
        """There must be room."""
        if self.depth:
            self.notes[self.subjects.length] = Note(step, <int32_t>slot, detail)
            self.subjects.push(subject)

    cdef Py_ssize_t open(self) except -1:
        """Open a savepoint, and return the depth before it."""
        global savepoints_opened
        if self.depth == self.depth_room:
            self.savepoints = <Savepoint*>resized(
                self.savepoints, 2 * self.depth + 2, sizeof(Savepoint)
            )
            self.depth_room = 2 * self.depth + 2
        savepoints_opened += 1
        self.savepoints[self.depth] = Savepoint(savepoints_opened, self.subjects.length)
        self.depth += 1
        return self.depth - 1

    cdef void keep(self, Py_ssize_t depth) noexcept:
        """Close the savepoints from `depth` on. An outer one can still undo their changes."""
        self.depth = depth
        while not depth and self.subjects.length:
            self.subjects.pop()
