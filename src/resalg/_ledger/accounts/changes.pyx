# Changing a store's accounts, through its journal, and copying them.

MAX_ACCOUNTS = 10_000_000  # besides the root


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


cdef inline int configure_account(Store store, Account account, tuple settings) except -1:
    if store.journal.depth:
        store.journal.reserve(1)
        store.journal.note(ACCOUNT_SET, 0, (account, settings_of(account)), 0)
    store.accounts.configure(account, settings)
    return 0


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
    return 0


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
    return 0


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


cdef inline tuple with_defaults_from(Account account, tuple given):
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


cdef inline str path_text(object path):
    return exact_text(path, "an account")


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
