# Implements task.pxd.

cdef int64_t MAX_PRIORITY = 1LL << 62


cdef class TaskBase:
    def _prepare(
        self, Request request not None, name, dict labels not None, str namespace, owner, priority,
        tuple selector, tuple tolerations not None, tuple rules not None,
        tuple bound_rules not None, shares, within, facts,
    ):
        cdef Mark rule
        if self.request is not None:
            raise TypeError("a Task can't be changed")
        self.name = optional_text(name, "name") or request.name
        self.owner = optional_text(owner, "owner")
        self.priority = whole_number(priority, "priority", -MAX_PRIORITY, MAX_PRIORITY)
        self.namespace, self.label_dict, self.facts = namespace, labels, facts
        self.selector, self.tolerations = selector, tolerations
        self.rules, self.bound_rules, self.share_amounts = rules, bound_rules, shares
        self.wanted_shares = None if shares is None else shares_of(request, shares)
        self.needs = needs_for(request, self.wanted_shares, optional_text(within, "within"))
        self.is_plain = selector is None and self.needs is None
        self.is_plain &= not (rules or tolerations or facts.volumes)
        self.is_hold, self.imposes = facts.is_hold, False
        for rule in bound_rules:
            self.imposes |= rule.imposed is not None
        self.request = request

    def _under(self, tuple bound_rules not None):
        """A stand-in for questions, with just some of its bound rules."""
        cdef TaskBase stand_in = TaskBase()
        stand_in._prepare(
            self.request, self.name, self.label_dict, self.namespace, self.owner, self.priority,
            self.selector, self.tolerations, bound_rules, bound_rules, self.share_amounts,
            self.within, self.facts,
        )
        return stand_in

    @property
    def labels(self):
        return ReadOnly(self.label_dict)

    @property
    def within(self):
        """The level of which it needs one cell, or None."""
        return None if self.needs is None else self.needs.within

    @property
    def _facts(self):
        return self.facts

    @property
    def _selector(self):
        return self.selector

    @property
    def _tolerations(self):
        return self.tolerations

    @property
    def _bound_rules(self):
        return self.bound_rules

    @property
    def _shares(self):
        return self.share_amounts

    @cython.final
    cdef inline Peer peer(self):
        if self.known_peer is None:
            self.known_peer = new_peer(
                self.namespace, self.label_dict, self.facts, self.bound_rules
            )
        return self.known_peer

    @cython.final
    cdef tuple likeness(self):
        """All that decides which agents accept it, holds aside."""
        return (
            self.request, self.namespace, tuple(self.label_dict.items()), self.facts, self.selector,
            self.tolerations, self.rules, self.share_amounts,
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

cdef inline object checked_task(object task, str what):
    if type(task) is Request or isinstance(task, TaskBase) and (<TaskBase>task).request is not None:
        return task
    raise wrong_type(what, "a Request or a Task", task)


cdef inline bint imposes(object task) noexcept:
    return type(task) is not Request and (<TaskBase>task).imposes


cdef inline bint is_hold(object task) noexcept:
    return type(task) is not Request and (<TaskBase>task).is_hold


cdef inline int64_t priority_of(object task) noexcept:
    return 0 if type(task) is Request else (<TaskBase>task).priority


cdef inline tuple shares_wanted(object task):
    return None if type(task) is Request else (<TaskBase>task).wanted_shares


cdef inline Needs needs_of(object task):
    return None if type(task) is Request else (<TaskBase>task).needs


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
