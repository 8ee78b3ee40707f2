# AccountsBase: the calls behind Accounts. Like Engine's, each checks its arguments before it takes
# the lock. _api/accounts.py adds the cold ones.


cdef class AccountsBase:
    cdef Engine engine
    cdef Guard guard

    @cython.final
    cdef inline object checked_waiting(self, object waiting)
