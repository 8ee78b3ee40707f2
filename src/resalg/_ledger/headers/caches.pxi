# Attributes and taints as columns of codes, so that a selector is a mask. Here a *code* is the
# number of a distinct value, and has nothing to do with the codes of a Column.


cdef enum:
    MISSING = -1  # the code of an agent without the attribute
    FEW_CODES = 4  # up to this many, a vector comparison for each beats a look-up table


@cython.final
cdef class Codes:
    cdef object key
    cdef Ints codes  # for whole runs of slots
    cdef list values  # by code; it may have some that no agent has any longer
    cdef dict by_value
    cdef bint was_asked_for
    cdef bint is_one_each  # each slot's code is its own number, as with host names

    cdef int read(self, Agents agents, Py_ssize_t slot) except -1
    cdef Mask having(self, list codes, Py_ssize_t size)
    cdef list values_in(self, Mask agents)
    cdef Mask passing(self, object test, Py_ssize_t size)


@cython.final
cdef class Attributes:
    cdef Agents agents
    cdef dict columns  # by key
    # These count the changes that make a mask or a domain out of date. A new slot counts as both.
    cdef int64_t attribute_changes
    cdef int64_t taint_changes
    # The same, but for arrivals, after which what was counted on the other agents still holds.
    cdef int64_t attribute_rewrites
    cdef int64_t taint_rewrites
    cdef Py_ssize_t slots_seen
    cdef frozenset names  # all that are known, as of `names_at` changes; None until asked for
    cdef int64_t names_at

    cdef Codes column(self, object key)
    cdef Codes encoded(self, object key)
    cdef int follow(self, Py_ssize_t slot, Row old, Row new) except -1
    cdef Mask meeting(self, object requirement)
    cdef Mask matching(self, tuple selector, dict known)


# Sums: the cluster's total, use and free amount of each name, kept up to date.


cdef enum:
    RECENT_NAMES = 64


cdef enum Book:
    TOTAL
    USED
    FREE


@cython.final
cdef class Sum:
    # By book, without what is revocable. These can't overflow; reading one out can.
    cdef wide amounts[3]
    cdef wide in_use  # with what is revocable
    cdef Py_ssize_t entries  # in the totals
    cdef Py_ssize_t holders  # agents


@cython.final
cdef class Sums:
    cdef dict by_name  # plain kind to Sum
    # Borrowed from `by_name`, and quicker to look in.
    cdef PyObject* recent_names[RECENT_NAMES]
    cdef PyObject* recent_sums[RECENT_NAMES]
    cdef int64_t version  # changes when a name comes into or goes out of use, or a total changes

    cdef inline Sum of(self, PyObject* plain)
    cdef inline void add(self, Sum sums, Entry* entry, Book book, wide amount) noexcept
    cdef inline int follow_piece(self, Entry* piece, int sign) except -1
    cdef int add_changes(self, Resources before, Resources after, Book book, int sign) except -1
    cdef int count_holder(self, Resources total, int step) except -1
    cdef int forget_unused(self, Resources held) except -1
    cdef int follow(self, Row old, Row new) except -1
    cdef Quantities quantities(self, Book book)


# Caches: everything that is derived from the rows and tasks. Each part is built when it is first
# needed, and the whole may be dropped at any time.


@cython.final
cdef class Caches:
    cdef Agents agents
    cdef Views views
    cdef Attributes attributes
    cdef Sums running_sums
    cdef tuple ids  # by position
    cdef int64_t total_changes
    cdef object scheduler  # or None. The ledger only holds it, and it must not refer back here.

    # The starts and stops of Tasks that the scheduler has yet to count: the task, and `slot` for a
    # start or `~slot` for a stop. Counting runs Python code, which a commit must not. None until it
    # asks, and again once counting all tasks afresh would be cheaper.
    cdef Objects changed_tasks
    cdef Ints changed_slots

    cdef inline Sums sums(self):
        if self.running_sums is None:
            self.running_sums = Sums(self.agents)
        return self.running_sums

    cdef void follow_task(self, Py_ssize_t slot, task, bint has_started, Tasks tasks) noexcept
    cdef inline int follow_pieces(self, Py_ssize_t slot, Resources pieces, int sign) except -1
    cdef int follow_row(self, Py_ssize_t slot, Row old, Row new, bint may_have_grown) except -1


cdef inline Py_ssize_t most_to_follow(Tasks tasks) noexcept:
    """More changes than this take longer to go through than the tasks that run."""
    return 4 * tasks.count + 4096


# From caches.pxi:
cdef object TAINTS  # the key of the column whose values are each agent's taints
