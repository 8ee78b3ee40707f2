# TournamentTree: which of an account's children is the fairest, in O(log children) a change.
#
# Unlike in a heap nobody moves, and a change replays only its own matches.


cdef struct FairnessKey:
    # They are compared field by field, and the least is the fairest. NOT_WAITING is the last rank.
    uint64_t rank  # a double's bits: its part of its guarantee, or its share with NOT_SHORT
    int64_t started
    uint64_t initials  # the first bytes of the path's last part, which settle most ties
    PyObject* account  # borrowed; NULL if the seat is spare


@cython.final
cdef class TournamentTree:
    cdef FairnessKey* seats  # owned
    cdef int32_t* winners  # owned. Match 1 is the final, and `room + seat` is a seat on its own.
    cdef Py_ssize_t room  # a power of two
    cdef Ints spare  # it has room for every seat, so leaving can't fail

    cdef int reserve(self) except -1
    cdef int32_t join(self, Account account) noexcept
    cdef void leave(self, int32_t seat) noexcept
    cdef inline void replay(self, int32_t seat) noexcept
    cdef void replay_all(self) noexcept
    cdef inline FairnessKey* best(self) noexcept
    cdef inline Py_ssize_t count(self) noexcept
    cdef list accounts(self)
    cdef list waiting_in_order(self)


# Account: one node of the tree. Its settings and `started` are the truth. The rest follows from the
# tasks, and is counted again if it is lost.


cdef struct Use:
    wide amount  # in millionths, as is `total`, since shares are
    PyObject* plain  # owned
    double total  # the cluster's, when it was last looked up
    int64_t guarantee  # in thousandths, as is `limit`
    int64_t limit  # or NO_LIMIT


@cython.final
cdef class Account:
    # The AccountBook, or after a removal the journal, keeps each one alive.

    cdef PyObject* parent  # borrowed; NULL for the root
    cdef Use* uses  # owned, and in order of the address of `plain`
    cdef int32_t use_count
    cdef int32_t use_room
    cdef int32_t seat  # in its parent's tournament
    cdef bint is_waiting
    cdef bint has_a_guarantee
    # The plain kinds that its next task asks for, or None for all; and likewise for that of its
    # fairest waiting descendant, or of itself, as of its last key.
    cdef tuple asks
    cdef tuple next_asks
    cdef double weight
    cdef int64_t started  # under it, ever
    cdef Py_ssize_t tasks  # that run under it
    # Both are None until it has had a child. From then on `own` stands for its own tasks, as one
    # more child with the same path. That one is in no book.
    cdef TournamentTree children
    cdef Account own
    cdef str path
    cdef Packed limit  # Limits
    cdef Quantities guarantee
    cdef uint64_t initials
    cdef dict volumes  # (slot, kind) of a shared one to how many tasks use it; None if it has none
    cdef dict handles  # of its own tasks, by id; None unless the book `lists_tasks`

    cdef inline Use* find(self, PyObject* plain) noexcept
    cdef inline Use* use_of(self, PyObject* plain, dict totals) except NULL
    cdef Use* new_use(self, PyObject* plain, dict totals) except NULL
    cdef int apply_bounds(self, dict totals) except -1
    cdef void forget_use(self) noexcept
    cdef int count_volume(self, Py_ssize_t slot, Entry* volume, int step) except -2
    cdef inline void count_starts(self, int64_t starts) noexcept
    cdef inline double share(self, tuple names) noexcept
    cdef inline double part_of_guarantee(self, tuple names) noexcept
    cdef inline void set_waiting(self, object waiting) noexcept
    cdef inline object waiting(self)
    cdef inline bint has_waiting_tasks(self) noexcept
    cdef inline bint update_key(self) noexcept
    cdef inline void rerank(self) noexcept
    cdef inline Account own_part(self)
    cdef int become_a_parent(self) except -1
    cdef list with_descendants(self)
    cdef Quantities used(self)
    cdef dict headroom(self)


# AccountBook: a store's accounts. Store tells it of tasks and rollbacks, and book.pxi has the
# journalled changes to its tree. A replay changes its own copy directly.


cdef enum:
    RECENT_TOTALS = 64


cdef struct RecentTotals:
    # In front of `AccountBook.totals`, while every account looks the same few names up.
    PyObject* names[RECENT_TOTALS]
    double totals[RECENT_TOTALS]


@cython.final
cdef class AccountBook:
    cdef Account root
    # To None for one that was removed within a savepoint, so that putting it back can't fail.
    cdef dict by_path
    cdef Account last_found  # one decision looks the same path up several times
    cdef Py_ssize_t count
    cdef Conventions conventions
    cdef bint is_counted  # else no account's use is known
    cdef bint lists_tasks  # it does once somebody has asked for an account's tasks
    # Every share changes with the totals, so they are worked out again only when one is needed.
    cdef dict totals  # by plain kind
    cdef bint has_old_totals

    cdef inline Account find(self, str path)
    cdef Account named(self, str path)
    cdef list accounts(self)
    cdef inline Account fairest(self)
    cdef list waiting_in_order(self)
    cdef void attach(self, Account account) noexcept
    cdef void detach(self, Account account, bint keeps_key) noexcept
    cdef int forget_removed(self) except -1
    cdef void configure(self, Account account, tuple settings) noexcept
    cdef inline void set_waiting(self, Account account, object waiting) noexcept
    cdef inline void follow(self, Py_ssize_t slot, Running running, int step, int starts) noexcept
    cdef inline int count_task(
        self, Account account, Py_ssize_t slot, Running running, int step
    ) except -1
    cdef int count_shares(self, Account account, tuple shares, int step) except -1
    cdef int recount(self, Tasks tasks) except -1
    cdef int renew_totals(self, Sums sums) except -1
    cdef wide added_by(
        self, Account account, PyObject* plain, Py_ssize_t slot, task, Resources taken
    ) except -1
    cdef inline Account past_its_limit(
        self, Account account, Py_ssize_t slot, task, Resources taken
    )
    cdef object refusal(self, Account limited, Py_ssize_t slot, task, Resources taken)


cdef inline bint is_asked(PyObject* plain, tuple names) noexcept:
    cdef Py_ssize_t k
    if names is None:
        return True
    for k in range(len(names)):
        if PyTuple_GET_ITEM(names, k) == plain:
            return True
    return False


# From book.pxi:
cdef tuple settings_of(Account account)
cdef Account first_short_of(Account account, dict use)
cdef Account open_account(Store store, str path)
cdef int configure_account(Store store, Account account, tuple settings) except -1
cdef int remove_account(Store store, str path) except -1
cdef tuple checked_settings(weight, guarantee, limit, waiting)
cdef tuple with_defaults_from(Account account, tuple given)
cdef bint has_limits(Store store) except -1
cdef list tasks_under(Store store, str path)


cdef inline AccountBook book_in(Store store):
    if store.accounts is None:
        store.accounts = AccountBook(store.conventions)
    return store.accounts


cdef inline AccountBook counted_book(Store store):
    """With every account's use."""
    cdef AccountBook book = book_in(store)
    if not book.is_counted:
        book.recount(store.tasks)
    return book


cdef inline AccountBook ranked_book(Store store):
    """With every account's use and share."""
    cdef AccountBook book = counted_book(store)
    if book.has_old_totals:
        book.renew_totals(store.caches().sums())
    return book


cdef inline str path_text(object path):
    return exact_text(path, "an account")
