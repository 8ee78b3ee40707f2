# Filling one empty pool in the accounts' own order, which is what `deserved` reports.
#
# Pieces that were tiny throughout would take for ever. They needn't be: an account that gets ahead
# just waits while the others catch up. So pieces shrink only near a *bound*: the pool's end, a
# limit or a guarantee, after which nobody could catch up.

from resalg._core cimport Quantities, plain_kind

cdef Py_ssize_t LEAST_PIECES = 256  # what is left below a bound is cut into at least so many
cdef Py_ssize_t PIECES_A_DEMAND = 4  # so that one round of turns takes a quarter of it at most
cdef double FIRST_PIECE = 2.0 ** -16  # of a demand, shared among the claims
cdef double NOISE = 2.0 ** -46  # of a name's total: what the rounding of doubles may leave


@cython.final
cdef class AccountDemand:
    # One account's demand for its own tasks. Pieces are parts of that.

    cdef tuple names
    cdef tuple amounts  # floats, as the accounts count use
    cdef double filled, piece
    cdef double finest  # a smaller piece wouldn't show in the answer
    cdef int64_t last_turn

    def __cinit__(self, dict amounts not None, double finest):
        self.names = tuple([plain_kind(name) for name in amounts])
        self.amounts, self.finest = tuple(map(float, amounts.values())), max(finest, NOISE)

    cdef double largest_piece(self, Account own, dict totals) except -1:
        """0 once it has all that it can get."""
        cdef double piece = 1 - self.filled, left, amount
        cdef PyObject* above = <PyObject*>own
        cdef Py_ssize_t pieces = 1, k  # it may go straight to a bound of its own
        cdef Use* use
        while above != NULL:
            for k in range(len(self.names)):
                use = (<Account>above).use_of(<PyObject*>self.names[k], totals)
                amount = self.amounts[k]
                if use.limit != NO_LIMIT:
                    if (left := <double>room_in(use)) <= NOISE * use.total:
                        return 0
                    piece = min(piece, self.towards(left / amount, pieces))
                if (left := <double>(<wide>use.guarantee * FINER - use.amount)) > 0:
                    piece = min(piece, self.towards((left + NOISE * use.total) / amount, pieces))
            above = (<Account>above).parent
            if above != NULL:
                pieces = max(LEAST_PIECES, PIECES_A_DEMAND * (<Account>above).tasks)
        return piece

    cdef inline double towards(self, double left, Py_ssize_t pieces) noexcept:
        return min(left, max(left / pieces, self.finest))

    cdef int take(self, Account own, double piece, dict totals) except -1:
        cdef double before = self.filled, amount
        cdef PyObject* above
        cdef wide added
        cdef Py_ssize_t k
        self.filled = 1 if piece >= 1 - before else before + piece
        for k in range(len(self.names)):
            amount, above = self.amounts[k], <PyObject*>own
            added = <wide>(self.filled * amount) - <wide>(before * amount)
            while above != NULL:
                (<Account>above).use_of(<PyObject*>self.names[k], totals).amount += added
                above = (<Account>above).parent


def filled_parts(Quantities pool not None, list settings not None, dict demands not None):
    """The part of its demand that each account gets, by path.

    `settings` has (path, weight, guarantee, limit), and the root's limit is within the pool. A
    demand is (thousandths by name, the smallest piece that matters), and is within the pool too.
    """
    cdef Store store = Store(Agents(NO_TABLE, Ids()), Conventions(None, None, (), ()))
    cdef AccountBook book = book_in(store)
    cdef Account account
    cdef AccountDemand demand
    cdef dict by_path = {}
    cdef int64_t turn = 0
    cdef double piece, round_length = 1.5 * len(demands)
    book.totals = {plain_kind(name): float(amount * FINER) for name, amount in pool._pairs()}
    for path, weight, guarantee, limit in settings:
        book.configure(open_account(store, path), (weight, guarantee, limit, False))
    for path, (amounts, finest) in demands.items():
        demand = by_path[path] = AccountDemand({k: v * FINER for k, v in amounts.items()}, finest)
        demand.piece, account = FIRST_PIECE / len(demands), book.named(path)
        book.set_waiting(account, demand.names)
        while account is not None:
            account.tasks += 1
            account = None if account.parent == NULL else <Account>account.parent
    while (account := book.fairest()) is not None:
        demand, turn = by_path[account.path], turn + 1
        # Each should get a turn about once a round, whatever its weight or its guarantee.
        piece = max(demand.piece * min(round_length / (turn - demand.last_turn), 2), demand.finest)
        demand.piece, demand.last_turn = piece, turn
        piece = min(piece, demand.largest_piece(account.own_part(), book.totals))
        if piece > 0:
            demand.piece = min(demand.piece, 2 * piece)
            demand.take(account.own_part(), piece, book.totals)
            account.rerank()
        else:
            book.set_waiting(account, False)
        check_interrupt(turn)
    return {path: (<AccountDemand>each).filled for path, each in by_path.items()}
