# Implements caches.pxd.


@cython.final
@cython.no_gc
@cython.internal
cdef class Caches:
    def __cinit__(self, Agents agents not None):
        self.agents, self.views, self.attributes = agents, Views(), Attributes()
        self.views.agents = self.attributes.agents = agents
        self.attributes.columns, self.takens = {}, Takens()
        self.attributes.slots_seen = agents.slots()

    cdef inline Sums sums(self):
        if self.running_sums is None:
            self.running_sums = sums_of(self.agents)
        return self.running_sums

    cdef Census census(self, Tasks tasks):
        """Up to date."""
        cdef Census census = self.running_census
        self.running_census = None  # in case it is left half done
        if census is None:
            census = census_of(tasks, self.attributes)
        census.catch_up()
        self.running_census = census
        return census

    cdef void follow_task(self, Py_ssize_t slot, task, bint has_started, Tasks tasks) noexcept:
        try:
            if self.running_census is not None and type(task) is not Request:
                if not self.running_census.follow(slot, task, has_started, tasks.count):
                    self.running_census = None
        except MemoryError:
            self.running_census = None

    cdef inline int follow_pieces(self, Py_ssize_t slot, Resources pieces, int sign) except -1:
        """`follow_row`, where these have gone into use, or with a sign of -1 out of it."""
        cdef uint64_t names = 0
        cdef Py_ssize_t i
        for i in range(pieces.length):
            names |= name_bit(plain_of(pieces.entries + i))
            if self.running_sums is not None:
                self.running_sums.follow_piece(pieces.entries + i, sign)
        self.views.note(slot, names, sign < 0)
        return 0

    cdef int follow_row(self, Py_ssize_t slot, Row old, Row new, bint may_have_grown) except -1:
        """It runs no Python code, and can fail only for lack of memory."""
        self.views.follow(slot, old, new, may_have_grown)
        self.attributes.follow(slot, old, new)
        if self.running_sums is not None:
            self.running_sums.follow(old, new)
        self.total_changes += old.total is not new.total
        if old is VACANT or new is VACANT:
            self.ids = None
        return 0
