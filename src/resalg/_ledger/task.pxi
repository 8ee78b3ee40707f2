# A task as the engine reads it, and as a cluster completes it.

from resalg._core cimport (
    Builder, Kind, Packed, Request, Resources, Want, as_request, drawable, int_of, plain_kind,
    with_defaults, with_wants,
)

cdef int64_t MAX_PRIORITY = 1LL << 62  # so that one more never overflows


cdef class TaskBase:
    def _prepare(
        self, Request request not None, name, dict labels not None, str namespace, owner, priority,
        tuple selector, tuple tolerations not None, tuple rules not None,
        tuple bound_rules not None, shares, within, facts,
    ):
        if self.request is not None:
            raise TypeError("a Task can't be changed")
        self.name = optional_text(name, "name") or request.name
        self.owner = optional_text(owner, "owner")
        self.priority = whole_number(priority, "priority", -MAX_PRIORITY, MAX_PRIORITY)
        self.namespace, self.label_dict, self._facts = namespace, labels, facts
        self._selector, self._tolerations = selector, tolerations
        self.rules, self._bound_rules, self._shares = rules, bound_rules, shares
        self.wanted_shares = None if shares is None else shares_of(request, shares)
        self.needs = needs_for(request, self.wanted_shares, optional_text(within, "within"))
        self.is_plain = selector is None and self.needs is None
        self.is_plain &= not (rules or tolerations or facts.volumes)
        self.imposes = False
        for rule in bound_rules:
            self.imposes |= rule.imposed is not None
        self.request = request

    def _under(self, tuple bound_rules not None):
        """A stand-in for questions, with just some of its bound rules."""
        cdef TaskBase stand_in = TaskBase()
        stand_in._prepare(
            self.request, self.name, self.label_dict, self.namespace, self.owner, self.priority,
            self._selector, self._tolerations, bound_rules, bound_rules, self._shares,
            self.within, self._facts,
        )
        return stand_in

    @property
    def labels(self):
        return ReadOnly(self.label_dict)

    @property
    def within(self):
        """The level of which it needs one cell, or None."""
        return None if self.needs is None else self.needs.within

    @cython.final
    cdef tuple likeness(self):
        """All that decides which agents accept it, holds aside."""
        return (
            self.request, self.namespace, tuple(self.label_dict.items()), self._facts,
            self._selector, self._tolerations, self.rules, self._shares,
            None if self.needs is None else self.needs.within,
        )

    @cython.final
    cdef tuple identity(self):
        return self.name, self.owner, self.priority, self.likeness()

    def __eq__(self, other):
        if not isinstance(other, TaskBase):
            return NotImplemented
        cdef TaskBase that = other
        return that is self or hash(self) == hash(that) and self.identity() == that.identity()

    def __hash__(self):
        if not self.hash:
            self.hash = hash(self.identity())
        return self.hash


# Wherever the engine says `task` and gives no type, it is a TaskBase or a bare Request, and has
# been through `checked_task`. That is what makes these casts safe.

cdef object checked_task(object task, str what):
    if type(task) is Request or isinstance(task, TaskBase) and (<TaskBase>task).request is not None:
        return task
    raise wrong_type(what, "a Request or a Task", task)


cdef inline bint imposes(object task) noexcept:
    return type(task) is not Request and (<TaskBase>task).imposes


cdef dict amounts_wanted(Request request):
    return {
        (<Want>want).plain: (<Want>want).floor for want in request.wants
        if (<Want>want).floor and not (<Want>want).revocable
    }


cdef dict shares_by_name(object task):
    return {(<Share?>share).plain: (<Share?>share).amount for share in shares_wanted(task) or ()}


cdef Request so_much_of(Request request, Want want, wide amount):
    name = want.plain.name
    less = Request({name: amount_text(int_of(amount))}, revocable=[name] * want.revocable)
    return with_wants(request, less.wants)


cdef bint counts_by_agent(Request request) except -1:
    """Whether an agent's room alone says how many copies it holds, and less never holds more."""
    return request.monotone and not any([(<Want?>want).volumes for want in request.wants])


@cython.no_gc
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


cdef tuple names_asked_by(Conventions conventions, object task, Request completed):
    """The plain kinds that a task would add to its account's use of."""
    cdef list names = [(<Want>want).plain for want in completed.wants]
    for share in shares_wanted(task) or ():
        names += conventions.names_charged_for((<Share>share).plain)
    return tuple(names)
