# Implements conventions.pxd.


@cython.final
@cython.no_gc
@cython.internal
cdef class Conventions:
    def __cinit__(self, per_task, sum_name, parts, omissions):
        self.per_task = None if per_task is None else as_request(per_task, "per_task")
        self.sum_name = None if sum_name is None else plain_kind(sum_name)
        self.parts = tuple([plain_kind(name) for name in sorted(parts)])
        self.omissions = tuple(map(Omission, omissions))

    cdef dict state(self):
        return {
            "per task": self.per_task,
            "whole": None if self.sum_name is None else self.sum_name.name,
            "parts": [(<Kind?>part).name for part in self.parts],
            "left out": [omission.value for omission in self.omissions],
        }

    cdef inline Request completed(self, Request request):
        if self.per_task is not None:
            request = with_defaults(request, self.per_task)
        return request if self.sum_name is None else self.with_the_sum(request)

    cdef Request with_the_sum(self, Request request):
        cdef wide amount = 0
        cdef list others = []
        cdef bint has_parts = False
        for want in request.wants:
            has_parts |= (<Want>want).plain in self.parts
            if (<Want>want).plain is self.sum_name or (<Want>want).plain in self.parts:
                amount += (<Want>want).amount
            if (<Want>want).plain is not self.sum_name:
                others.append(want)
        if not has_parts:
            return request
        summed = Request({self.sum_name.name: amount_text(int_of(amount))})
        return with_defaults(with_wants(request, tuple(others)), summed)

    cdef int check_shares(self, Request completed, tuple shares) except -1:
        """Each share is looked for on its own, so nothing else may draw on its name."""
        cdef list names = [(<Want?>want).plain for want in completed.wants]
        cdef Kind plain
        for share in shares:
            plain = (<Share?>share).plain
            if plain in self.parts:
                plain = self.sum_name
            if plain in names:
                raise InvalidResource(f"a task that shares {shown(plain.name)} can't ask for more")
            names.append(plain)
        return 0

    cdef tuple names_charged_for(self, Kind shared):
        """Those that a share of this name counts as use of."""
        return (shared, self.sum_name) if shared in self.parts else (shared,)

    cdef wide uncovered(self, Packed held) noexcept:
        """How far the sum is above what its parts add up to."""
        cdef wide amount = tier_quantity(held, <PyObject*>self.sum_name, False, False)
        for part in self.parts:
            amount -= tier_quantity(held, <PyObject*>part, False, False)
        return amount

    cdef Resources with_sum_covered(self, Resources total):
        """A total in which the sum is at least its parts."""
        if self.sum_name is None:
            return total
        cdef wide lacking = -self.uncovered(total)
        if lacking <= 0:
            return total
        cdef Builder more = Builder()
        more.add_amount(<PyObject*>self.sum_name, lacking)
        return plus(total, <Resources>more.finish(Resources))

    cdef inline bint draws_on_parts(self, Resources taken) noexcept:
        return self.sum_name is not None and self.uncovered(taken) > 0

    cdef Resources parts_behind(self, Resources taken, Resources rest):
        """The parts that go with what was taken of the sum alone."""
        if not self.draws_on_parts(taken):
            return NOTHING
        cdef wide needed = self.uncovered(taken), amount
        cdef Builder drawn = Builder()
        for part in self.parts:
            amount = min(needed, drawable(rest, <PyObject*>part, "*", None, False))
            drawn.add_amount(<PyObject*>part, amount)
            needed -= amount
        return <Resources>drawn.finish(Resources)


def with_sum_covered(Resources resources not None, name, parts):
    """With as much more of a name as makes it at least the sum of its parts."""
    return Conventions(None, name, parts, ()).with_sum_covered(resources)


cdef Conventions conventions_from(dict state):
    return Conventions(
        state["per task"], state.get("whole"), state.get("parts", ()), state.get("left out", ())
    )


cdef tuple names_asked_by(Conventions conventions, object task, Request completed):
    """The plain kinds that a task would add to its account's use of."""
    cdef list names = [(<Want>want).plain for want in completed.wants]
    for share in shares_wanted(task) or ():
        names += conventions.names_charged_for((<Share>share).plain)
    return tuple(names)
