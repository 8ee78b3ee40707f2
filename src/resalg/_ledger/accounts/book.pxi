# A store's accounts: their use, their limits and whose turn it is.

from resalg._core cimport (
    SHARED, Builder, Entry, Kind, Quantities, Resources, checked_role, exact_text, flags_of, int_of,
    name_start, plain_kind, plain_of,
)

cdef Py_ssize_t MAX_PATH_LENGTH = 4096, MAX_PATH_PARTS = 64  # a start walks up every part


cpdef str checked_path(object given):
    cdef str path = exact_text(given, "an account")
    if len(path) > MAX_PATH_LENGTH or path.count("/") >= MAX_PATH_PARTS:
        raise LimitExceeded(
            f"an account's path may have {MAX_PATH_LENGTH:,} characters and {MAX_PATH_PARTS} parts"
        )
    try:
        return path and checked_role(path)
    except InvalidResource as error:
        raise InvalidResource(str(error).replace("a valid role:", "a valid account:")) from None


cdef tuple settings_of(Account account):
    return account.weight, account.guarantee, account.limit, account.waiting()


@cython.no_gc
cdef class AccountBook:
    def __cinit__(self, Conventions conventions not None):
        self.root, self.conventions = new_account("", None), conventions
        self.by_path, self.count, self.totals = {"": self.root}, 1, {}
        self.last_found = self.root

    cdef inline Account find(self, str path):
        """Or None."""
        if self.last_found.path is path:
            return self.last_found
        cdef PyObject* found = PyDict_GetItem(self.by_path, path)
        if found == NULL or found == <PyObject*>None:
            return None
        self.last_found = <Account>found
        return self.last_found

    cdef Account named(self, str path):
        cdef Account account = self.find(path)
        if account is None:
            raise KeyError(path)
        return account

    cdef list accounts(self):
        """In order of path, so a parent comes before its children."""
        return [account for _, account in sorted(self.by_path.items()) if account is not None]

    # Whose turn it is. The totals must not be old.

    cdef inline Account fairest(self):
        """Or None."""
        cdef Account account = self.root
        if not account.has_waiting_tasks():
            return None
        while account.own is not None:
            account = <Account>account.children.best().account
        is_own_part = account.parent != NULL and (<Account>account.parent).own is account
        self.last_found = <Account>account.parent if is_own_part else account
        return self.last_found

    cdef list waiting_in_order(self):
        cdef list found = [], ahead = [self.root]
        cdef Account account
        while ahead:
            account = ahead.pop()
            if account.own is not None:
                ahead += reversed(account.children.waiting_in_order())
            elif account.is_waiting:
                found.append(account)
        return found

    # Changes to the tree

    cdef void attach(self, Account account) noexcept:
        """Its path must be a key already, and its parent have a spare seat."""
        self.by_path[account.path] = account
        self.count += 1
        account.seat = (<Account>account.parent).children.join(account)
        self.configure(account, None)

    cdef void detach(self, Account account, bint keeps_key) noexcept:
        """It has no tasks or children, and the caller keeps it alive."""
        (<Account>account.parent).children.leave(account.seat)
        (<Account>account.parent).rerank()
        self.count, self.last_found = self.count - 1, self.root
        self.by_path[account.path] = None
        if not keeps_key:
            del self.by_path[account.path]

    cdef int forget_removed(self) except -1:
        """Only while no savepoint is open."""
        if len(self.by_path) > 2 * self.count:
            self.by_path = {path: each for path, each in self.by_path.items() if each is not None}

    cdef void configure(self, Account account, tuple settings) noexcept:
        """With what `settings_of` gives, or with None as it is."""
        if settings is not None:
            account.weight, account.guarantee, account.limit, waiting = settings
            account.set_waiting(waiting)
        account.own_part().set_waiting(account.waiting())
        try:
            account.apply_bounds(self.totals)
        except MemoryError:
            self.is_counted = False
        account.rerank()

    cdef inline void set_waiting(self, Account account, object waiting) noexcept:
        account.set_waiting(waiting)
        account.own_part().set_waiting(waiting)
        account.rerank()

    # Following the tasks

    cdef inline void follow(self, Py_ssize_t slot, Running running, int step, int starts) noexcept:
        """A task has come, or with a step of -1 gone. `starts` is what that adds to `started`."""
        cdef str path = account_of(running)
        cdef Account account = self.root if path is None else self.find(path)
        if starts and path is not None:
            account.count_starts(starts)
        try:
            if self.is_counted:
                self.count_task(account, slot, running, step)
        except MemoryError:
            self.is_counted = False
        account.rerank()

    cdef inline int count_task(
        self, Account account, Py_ssize_t slot, Running running, int step
    ) except -1:
        cdef PyObject* above = <PyObject*>(account if account.own is None else account.own)
        cdef tuple shares = shares_wanted(running.task)
        cdef Entry* entry
        cdef Use* use
        cdef Py_ssize_t i
        cdef int times
        if self.lists_tasks:
            list_task(account, running, step)
        while above != NULL:
            (<Account>above).tasks += step
            for i in range(running.taken.length):
                entry, times = running.taken.entries + i, step
                if flags_of(entry) & SHARED:
                    times = (<Account>above).count_volume(slot, entry, step)
                use = (<Account>above).use_of(plain_of(entry), self.totals)
                use.amount += times * FINER * quantity_of(entry)
            if shares is not None:
                self.count_shares(<Account>above, shares, step)
            above = (<Account>above).parent

    cdef int count_shares(self, Account account, tuple shares, int step) except -1:
        cdef Share share
        cdef Use* use
        for share in shares:
            for plain in self.conventions.names_charged_for(share.plain):
                use = account.use_of(<PyObject*>plain, self.totals)
                use.amount += step * share.amount

    cdef int recount(self, Tasks tasks) except -1:
        cdef Account account
        cdef Py_ssize_t i
        self.is_counted, self.has_old_totals = False, True
        for account in self.root.with_descendants():
            account.forget_use()
            account.apply_bounds(self.totals)
            if account.own is not None:
                account.own.forget_use()
        for i in range(tasks.room):
            if tasks.records[i].running != NULL:
                account = self.find(account_of(tasks.at(i)) or "")
                self.count_task(account, tasks.records[i].slot, tasks.at(i), 1)
            check_interrupt(i)
        self.is_counted = True

    cdef int renew_totals(self, Sums sums) except -1:
        cdef RecentTotals recent
        self.totals = {
            plain: <double>(FINER * (<Sum?>each).amounts[<int>TOTAL])
            for plain, each in sums.by_name.items()
        }
        self.totals.pop(PORTS, None)
        memset(&recent, 0, sizeof(recent))
        look_up_totals(self.root, self.totals, &recent)
        self.has_old_totals = False

    # Limits

    cdef wide added_by(
        self, Account account, PyObject* plain, Py_ssize_t slot, task, Resources taken
    ) except -1:
        """What `count_task` would add to an account's use of a name."""
        cdef Py_ssize_t i = name_start(taken, plain)
        cdef wide amount = 0
        cdef Entry* entry
        while i < taken.length and plain_of(taken.entries + i) == plain:
            entry, i = taken.entries + i, i + 1
            if flags_of(entry) & SHARED and account.volumes is not None:
                if (slot, <Kind>(<Kind>entry.kind).identity) in account.volumes:
                    continue
            amount += FINER * quantity_of(entry)
        if shares_wanted(task) is not None:
            for share in shares_wanted(task):
                if <Kind>plain in self.conventions.names_charged_for((<Share>share).plain):
                    amount += (<Share>share).amount
        return amount

    cdef inline Account past_its_limit(
        self, Account account, Py_ssize_t slot, task, Resources taken
    ):
        """The account or the nearest ancestor that a start would take past a limit; or None."""
        cdef PyObject* above = <PyObject*>account
        cdef Py_ssize_t i
        while above != NULL:
            for i in range((<Account>above).use_count if (<Account>above).limit.length else 0):
                if excess_of(self, <Account>above, i, slot, task, taken):
                    return <Account>above
            above = (<Account>above).parent
        return None

    cdef object refusal(self, Account limited, Py_ssize_t slot, task, Resources taken):
        cdef Builder builder = Builder()
        cdef wide excess
        cdef Py_ssize_t i
        for i in range(limited.use_count):
            excess = (excess_of(self, limited, i, slot, task, taken) + FINER - 1) // FINER
            builder.add_amount(limited.uses[i].plain, saturated(excess))
        missing = builder.finish(Quantities)
        return InsufficientResources(
            f"the account {shown(limited.path)} would be past its limit by {missing}", missing
        )


cdef inline wide excess_of(
    AccountBook book, Account account, Py_ssize_t i, Py_ssize_t slot, task, Resources taken
) except -1:
    """Over the limit on its i-th name. A name that the task doesn't add to has none."""
    cdef Use* use = account.uses + i
    if use.limit == NO_LIMIT:
        return 0
    cdef wide added = book.added_by(account, use.plain, slot, task, taken)
    return added - room_in(use) if added and added > room_in(use) else 0


cdef int list_task(Account account, Running running, int step) except -1:
    if account.handles is None:
        account.handles = {}
    if step > 0:
        account.handles[running.id] = running
    else:
        del account.handles[running.id]


cdef int look_up_totals(Account account, dict totals, RecentTotals* recent) except -1:
    """For it and its descendants, whose keys all change."""
    cdef FairnessKey* seats
    cdef Use* use
    cdef Py_ssize_t i, room, place
    if account.own is not None:
        seats, room = account.children.seats, account.children.room
        for i in range(room):
            if seats[i].account != NULL:
                look_up_totals(<Account>seats[i].account, totals, recent)
        account.children.replay_all()
    for i in range(account.use_count):
        use = account.uses + i
        place = (<Kind>use.plain).hash % RECENT_TOTALS
        if recent.names[place] != use.plain:
            recent.names[place], recent.totals[place] = use.plain, totals.get(<Kind>use.plain, 0.0)
        use.total = recent.totals[place]
    if account.parent != NULL:
        account.update_key()


cdef Account first_short_of(Account account, dict use):
    """The account or the nearest ancestor whose limit has no room for so many more millionths."""
    cdef Py_ssize_t i
    while True:
        for i in range(account.use_count):
            if account.uses[i].limit != NO_LIMIT and (more := use.get(<Kind>account.uses[i].plain)):
                if more > int_of(max(room_in(account.uses + i), 0)):
                    return account
        if account.parent == NULL:
            return None
        account = <Account>account.parent


# Changing a store's accounts, through its journal, and copying them.

MAX_ACCOUNTS = 10_000_000  # besides the root


cdef Account open_account(Store store, str path):
    """It is created with its ancestors if it is new. The caller has a savepoint, or a new store."""
    cdef AccountBook book = book_in(store)
    cdef Account account = book.find(path), parent
    if account is not None:
        return account
    parent = open_account(store, checked_path(path).rpartition("/")[0])
    if book.count > MAX_ACCOUNTS:
        raise LimitExceeded(f"a cluster may have {MAX_ACCOUNTS:,} accounts")
    if parent.own is None:
        parent.become_a_parent()
    parent.children.reserve()
    store.journal.reserve(1)
    account, had_key = new_account(path, parent), path in book.by_path
    book.by_path[path] = None
    store.journal.note(ACCOUNT_ADDED, 0, account, had_key)
    book.attach(account)
    return account


cdef int configure_account(Store store, Account account, tuple settings) except -1:
    if store.journal.depth:
        store.journal.reserve(1)
        store.journal.note(ACCOUNT_SET, 0, (account, settings_of(account)), 0)
    store.accounts.configure(account, settings)


cdef int remove_account(Store store, str path) except -1:
    cdef AccountBook book = counted_book(store)
    cdef Account account = book.named(path)
    if account is book.root:
        raise ResourceError("the root account can't be removed")
    if account.tasks:
        raise ResourceError(f"the account {shown(path)} still has tasks: stop them first")
    cdef list going = account.with_descendants()
    store.journal.reserve(len(going))
    for account in reversed(going):
        store.journal.note(ACCOUNT_REMOVED, 0, account, 0)
        book.detach(account, store.journal.depth > 0)


cdef tuple plain_settings(Account account):
    """With names in place of kinds."""
    asks = account.asks and tuple([(<Kind?>plain).name for plain in account.asks])
    return *settings_of(account)[:3], account.is_waiting if asks is None else asks


cdef list account_states(AccountBook book):
    """As a pickle holds them. A book that says nothing is the same as none."""
    cdef Account account
    cdef list states = [] if book is None else [
        (account.path, *plain_settings(account), account.started, account.own_part().started)
        for account in book.accounts()
    ]
    return [] if states == [("", 1, NO_GUARANTEE, NO_LIMITS, False, 0, 0)] else states


cdef int restore_accounts(Store store, list states) except -1:
    """Into a store that is being built."""
    cdef Account account
    cdef Py_ssize_t i
    for i, (path, weight, guarantee, limit, waiting, started, own_started) in enumerate(states):
        account = open_account(store, exact_text(path, "an account"))
        if type(waiting) is not bool:
            waiting = tuple([plain_kind(name) for name in waiting])
        settings = checked_settings(weight, guarantee, limit, waiting)
        store.accounts.configure(account, with_defaults_from(account, settings))
        account.started = whole_number(own_started, "a count of tasks", 0, INT64_MAX >> 1)
        if started != own_started and account.own is None:
            account.become_a_parent()
        account.started = whole_number(started, "a count of tasks", 0, INT64_MAX >> 1)
        check_interrupt(i)


cdef tuple checked_settings(weight, guarantee, limit, waiting):
    """Each stays None if it isn't given. `waiting` has been checked."""
    if weight is not None:
        if isinstance(weight, bool) or not isinstance(weight, Real):
            raise wrong_type("weight", "a number", weight)
        if not 1e-12 <= weight <= 1e12:
            raise InvalidResource(f"weight must be from 1e-12 to 1e12, not {shown(weight)}")
        weight = float(weight)
    guarantee = checked_amounts(Quantities, guarantee, "guarantee")
    return weight, guarantee, checked_amounts(Limits, limit, "limit"), waiting


cdef inline object checked_amounts(type cls, object given, str what):
    if given is None or type(given) is cls:
        return given
    if not isinstance(given, (str, Resources, Mapping)):
        raise wrong_type(what, 'text like "cpus:100", or a mapping', given)
    return cls(given)


cdef tuple with_defaults_from(Account account, tuple given):
    weight, guarantee, limit, waiting = given
    return (
        account.weight if weight is None else weight,
        account.guarantee if guarantee is None else guarantee,
        account.limit if limit is None else limit,
        account.waiting() if waiting is None else waiting,
    )


cdef bint has_limits(Store store) except -1:
    if store.accounts is None:
        return False
    return any([(<Account?>account).limit for account in store.accounts.accounts()])


cdef list tasks_under(Store store, str path):
    cdef AccountBook book = book_in(store)
    cdef Account account = book.named(path), each
    if not book.lists_tasks:
        book.lists_tasks, book.is_counted = True, False
    counted_book(store)
    return [
        running for each in account.with_descendants() if each.handles
        for running in each.handles.values()
    ]
