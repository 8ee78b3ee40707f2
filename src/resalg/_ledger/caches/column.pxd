# Columns: one number for each agent of a view, derived from its row by the one-agent rules.
# View creates them and keeps them up to date.


cdef class Column:
    # What it measures, along with its class:
    cdef Kind plain  # None if it depends on every name
    cdef bint revocable
    cdef object detail
    cdef str role
    cdef tuple labels
    cdef bint reads_tasks  # so it can change when nothing free does
    cdef bint reads_only_totals

    # Both are owned and never move, so a thread that holds the column reads stale numbers at worst.
    cdef int64_t* amounts
    cdef int16_t* codes  # NULL until `fits` or a search needs them
    cdef Py_ssize_t room
    cdef int64_t peak  # may overstate, which only sends a question down a slower path
    cdef int64_t changes_seen  # of its view's

    cdef int read(self, Py_ssize_t position, Row row) except -1
    cdef void read_table(self, Table table) noexcept
    cdef bint is_spent(self) noexcept

    @cython.final
    cdef inline void set_amount(self, Py_ssize_t position, int64_t amount) noexcept

    @cython.final
    cdef inline double* doubles(self) noexcept

    @cython.final
    cdef inline int16_t* coded(self) except NULL


cdef class Drawable(Column):
    # What a plain amount could draw on, saturated.
    pass


@cython.final
cdef class ShareRoom(Column):
    # The largest share that fits. `detail` is the name's plain kind.
    pass


@cython.final
cdef class FreeAmount(Column):
    # A double: what is free and not revocable, in the name's own unit.
    pass


@cython.final
cdef class CellRoom(Column):
    # The most that a plain amount could draw on within one cell. `detail` is the level's name, and
    # then pairs with a plain kind for what else that cell must have: amounts, and room for shares.

    cdef inline bint qualifies(self, Row row, Level level, tuple cell) except -1
    cdef inline bint is_joint(self) noexcept
