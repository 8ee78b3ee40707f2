# Accounts' limits, for jobs whose use is known before their agents are. The ledger has the use, and
# enforces the limits. These only tell without a trial what it would say.

from resalg._core cimport Kind, Want
from resalg._ledger cimport (
    FINER, Account, Conventions, Share, Store, Use, counted_book, shares_wanted,
)


@cython.final
@cython.no_gc
cdef class Quota:
    # One account's limit on one name. Amounts are millionths.

    cdef Account account
    cdef Kind plain
    cdef wide released  # by the jobs that the forecast has released

    cdef inline wide room(self) noexcept:
        cdef Use* use = self.account.find(<PyObject*>self.plain)
        return <wide>use.limit * FINER - use.amount


@cython.final
@cython.no_gc
cdef class Charge:
    cdef Quota quota
    cdef wide amount  # of a whole job; above 0


cdef wide use_by(Conventions conventions, TaskType kind, Kind plain) except -2:
    """The millionths of a name that one copy adds to its account; -1 if its agent decides."""
    cdef wide amount = 0, from_any_part = 0
    cdef Want want
    cdef Share share
    for want in kind.request.wants:
        if want.plain is plain:
            if want.whole_disks or want.path_disks or want.volumes:
                return -1
            amount += <wide>want.floor * FINER
        if want.plain is conventions.sum_name:
            from_any_part += want.floor
        elif want.plain in conventions.parts:
            from_any_part -= want.floor
    for share in shares_wanted(kind.task) or ():
        if plain in conventions.names_charged_for(share.plain):
            amount += share.amount
    return -1 if from_any_part > 0 and plain in conventions.parts else amount


cdef tuple charges_for(Store store, JobShape shape, dict quotas):
    """None if one of them isn't known. `quotas` keeps each, by (path, plain kind)."""
    cdef list charges = []
    cdef Account account = counted_book(store).root if shape.account is None else shape.account
    cdef Charge charge
    cdef wide each
    cdef Py_ssize_t i
    while True:
        for i in range(account.limit.length):
            plain = <Kind>account.limit.entries[i].kind
            if (each := use_by(store.conventions, shape.kind, plain)) < 0:
                return None
            if each:
                charge = Charge.__new__(Charge)
                charge.quota = quotas.setdefault((account.path, plain), Quota.__new__(Quota))
                charge.quota.account, charge.quota.plain = account, plain
                charge.amount = each * shape.count
                charges.append(charge)
        if account.parent == NULL:
            return tuple(charges)
        account = <Account>account.parent


cdef inline bint is_within_limits(JobShape shape) except -1:
    for charge in shape.charges:
        if (<Charge>charge).amount > (<Charge>charge).quota.room():
            return False
    return True


cdef inline bint will_be_within_limits(JobShape shape, JobShape beside) except -1:
    """Once the released jobs have ended. `beside` is None, or a job that will be running too."""
    cdef wide room
    for charge in shape.charges:
        room = (<Charge>charge).quota.room() + (<Charge>charge).quota.released
        for other in () if beside is None else beside.charges:
            if (<Charge>other).quota is (<Charge>charge).quota:
                room -= (<Charge>other).amount
        if (<Charge>charge).amount > room:
            return False
    return True


cdef inline int release_charges(JobShape shape, int step) except -1:
    for charge in shape.charges:
        (<Charge>charge).quota.released += step * (<Charge>charge).amount
