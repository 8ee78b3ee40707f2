# AccountBook: a store's accounts. Store tells it of tasks and rollbacks, and changes.pyx has the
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
