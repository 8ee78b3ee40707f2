# ClusterBase: the calls of Cluster that an allocator makes for every task. A Python method in front
# of them would make a decision a tenth slower.

from resalg._core cimport Request
from resalg._ledger cimport (
    TOTAL, Account, Running, Store, TaskBase, book_in, checked_settings, configure_account,
    counted_book, names_asked_by, open_account, path_text, ranked_book, remove_account, settings_of,
    with_defaults_from,
)


cdef class ClusterBase:
    cdef public Engine _engine

    @cython.final
    cdef inline Engine engine(self):
        if self._engine is None:
            raise AttributeError("this Cluster's __init__ has not been called")
        return self._engine

    def start(self, task, name=None, on=None, among=None, policy="first_fit", *, account=None):
        """Start a task where the policy chooses, or return None if it fits nowhere.

        It also gives None if that would take its account past a limit. With `on` it starts on that
        agent, or InsufficientResources says why not.
        """
        if among is not None:
            among = self._read_among(among)
        return self.engine().start(task, name, on, among, policy, account)

    def stop(self, running):
        """Stop a task, given its handle or its id; or all or none of a Placement or an iterable.

        Raises KeyError if one isn't running here. A copy or a restored pickle issues its original's
        later ids again, so a handle is safer.
        """
        if type(running) is Running or type(running) is int:
            self.engine().stop(running)
        else:
            self._stop_all(running)


# AccountsBase: the calls behind Accounts. Like Engine's, each checks its arguments before it takes
# the lock. _api/accounts.py adds the cold ones.


cdef class AccountsBase:
    cdef Engine engine
    cdef Guard guard

    def __cinit__(self, Engine engine not None, *_rest):
        self.engine, self.guard = engine, engine.guard

    @cython.final
    cdef inline object checked_waiting(self, object waiting):
        if waiting is None or type(waiting) is bool:
            return waiting
        if type(waiting) is Request or isinstance(waiting, TaskBase):
            return names_asked_by(self.engine.conventions, waiting, self.engine.request_of(waiting))
        if isinstance(waiting, np.bool_):
            return bool(waiting)
        raise wrong_type("waiting", "a Task, a Request or a bool", waiting)

    def set(self, path, *, weight=None, guarantee=None, limit=None, waiting=None):
        """Change what is given of an account, which is created with its ancestors if it is new.

        `guarantee` and `limit` are like "cpus:100; mem:1Ti", and "" takes one away. `waiting` is
        the task that it would start next, True if that isn't known, or False.
        """
        cdef tuple given = checked_settings(weight, guarantee, limit, self.checked_waiting(waiting))
        path = path_text(path)
        cdef Store store = self.guard.acquire()
        cdef Account account
        try:
            if (account := book_in(store).find(path)) is not None:
                configure_account(store, account, with_defaults_from(account, given))
                return
            with AllOrNothing(store):
                account = open_account(store, path)
                configure_account(store, account, with_defaults_from(account, given))
        finally:
            self.guard.release()

    def remove(self, path):
        """Remove an account and its descendants. Raises if tasks run under it."""
        path = path_text(path)
        with self.guard as store:
            remove_account(store, path)

    def fairest(self):
        """The path of the waiting account that should be served next, or None."""
        cdef Store store = self.guard.acquire()
        cdef Account account
        try:
            account = ranked_book(store).fairest()
            return None if account is None else account.path
        finally:
            self.guard.release()

    def order(self):
        """The paths of all the waiting accounts, fairest first."""
        with self.guard as store:
            return tuple([(<Account?>each).path for each in ranked_book(store).waiting_in_order()])

    def used(self, path):
        """What its own tasks and its descendants' hold, apart from ports."""
        path = path_text(path)
        with self.guard as store:
            return counted_book(store).named(path).used()

    def share(self, path):
        """Its largest part of the cluster's total of any name, divided by its weight."""
        path = path_text(path)
        with self.guard as store:
            return ranked_book(store).named(path).share(None)

    def headroom(self, path):
        """How much more it may use, within its own limit and its ancestors'."""
        cdef dict least = {}
        cdef Account account
        path = path_text(path)
        with self.guard as store:
            account = counted_book(store).named(path)
            while account is not None:
                for name, amount in account.headroom().items():
                    least[name] = min(amount, least.get(name, amount))
                account = None if account.parent == NULL else <Account>account.parent
        return restore_amounts("Limits", least.items())

    def __contains__(self, path):
        cdef Store store
        if not isinstance(path, str):
            return False
        path = path_text(path)
        with self.guard as store:
            return store.accounts.find(path) is not None if store.accounts else not path

    def _sheet(self):
        """The cluster's total, and a line for each account: see _api/accounts.py."""
        cdef Store store
        cdef Account account
        with self.guard as store:
            return store.caches().sums().quantities(TOTAL), [
                (
                    account.path, *settings_of(account)[:3], account.is_waiting, account.tasks,
                    account.share(None), account.used(), account.own_part().used(),
                )
                for account in ranked_book(store).accounts()
            ]
