"""The per-agent work of reading Mesos's summaries, and of charging use to a total."""

cimport cython
from libc.stdint cimport int64_t

from resalg._core cimport (
    INDIVISIBLE, MEMBERS, NO_TRAITS, REVOCABLE, Builder, Entry, Kind, Resources,
    Traits, amount_of, amount_of_double, checked_role, draft_of, entry_quantity, exact_text,
    flags_of, intern_traits, members_difference, members_intersection, name_end,
    name_start, packed_contains, packed_difference, plain_of, position_of, read_value, reserved_to,
    unallocated,
)
from resalg._kernels.fixed cimport saturated

from itertools import chain

from resalg._errors import INPUT_FAULTS, located, shown, wrong_type
from resalg._helpers.notation import HIDDEN_ROLE

cdef double DEBRIS = 0.0005  # Mesos summed in doubles, and anything nearer 0 than this is 0


cdef Traits as_revocable(Traits traits):
    cdef Traits draft = draft_of(traits)
    draft.revocable = True
    return intern_traits(draft)


cdef Traits REVOCABLE_ONLY = as_revocable(NO_TRAITS)
cdef Resources NOTHING = Resources()


@cython.final
cdef class SummaryReader:
    """Reads the likes of {"cpus": 4, "ports": "[1-21]", "cpus_revocable": 1} for one snapshot."""

    cdef dict traits_by_role

    def __cinit__(self):
        self.traits_by_role = {"*": NO_TRAITS}

    def read(self, dict summary not None, str place, role="*"):
        cdef Builder builder = Builder()
        cdef Traits plain, traits
        key = None
        try:
            plain = self.traits_by_role.get(role)
            if plain is None:
                plain = self.traits_by_role[role] = reserved_to(checked_role(role))
            for key, value in summary.items():
                name, traits = exact_text(key, "a name"), plain
                if len(name) > 10 and name.endswith("_revocable"):
                    name, traits = name[:-10], as_revocable(plain)
                add_summary_value(builder, name, traits, value)
            return builder.finish(Resources)
        except INPUT_FAULTS as error:
            raise located(error, place if key is None else f"{place}[{shown(key)}]") from None


cdef int add_summary_value(Builder builder, str name, Traits traits, object value) except -1:
    cdef int64_t amount
    if type(value) is float:
        amount = 0 if -DEBRIS < <double>value < DEBRIS else amount_of_double(value)
    elif type(value) is int:
        amount = amount_of(value)
    elif type(value) is str:
        value = read_value(name, value)
        if type(value) is not int:
            return builder.add_members(name, traits, value)
        amount = value
    else:
        raise wrong_type("a value", "a number or text", value)
    return builder.add_scalar(name, traits, amount, 1)


def beyond(Resources summary not None, Resources parts not None):
    """What a summary has that the parts, whatever their roles and disks, don't account for."""
    cdef Builder builder
    cdef Entry* entry
    cdef Traits traits
    cdef Py_ssize_t i
    if packed_contains(parts, summary):
        return NOTHING
    builder = Builder()
    for i in range(parts.length):
        entry = parts.entries + i
        traits = REVOCABLE_ONLY if flags_of(entry) & REVOCABLE else NO_TRAITS
        if flags_of(entry) & INDIVISIBLE:
            builder.add_scalar((<Kind>entry.kind).name, traits, saturated(entry_quantity(entry)), 1)
        else:
            builder.add_with_traits(entry, traits)
    return <Resources>packed_difference(Resources, summary, builder.finish(Resources))


@cython.final
@cython.internal
cdef class Charges:
    """Use being put down to the kinds in an agent's total, so that none of it vanishes."""

    cdef Resources total
    cdef Builder used
    cdef dict spent  # position in the total to the amount or copies charged to it so far
    cdef dict homes  # (name, type and tier) to role to positions in the total; None has them all
    cdef bint guessed  # some use was put down to a role that it may not have
    cdef list lacking  # names in use that the total lacks

    cdef dict homes_for(self, Entry* use):
        """Where use of this name could be charged, by role, with divisible disk first."""
        cdef unsigned int sort = flags_of(use) & (MEMBERS | REVOCABLE)
        cdef Py_ssize_t start = name_start(self.total, plain_of(use)), i
        cdef Kind kind
        key = (<Kind>use.kind).name, sort
        if key not in self.homes:
            by_role = self.homes[key] = {None: []}
            for divisibility in (0, INDIVISIBLE):
                for i in range(start, name_end(self.total, start, plain_of(use))):
                    kind = <Kind>self.total.entries[i].kind
                    if kind.flags & (MEMBERS | REVOCABLE | INDIVISIBLE) == sort | divisibility:
                        by_role.setdefault(kind.traits.role, []).append(i)
                        by_role[None].append(i)
        return self.homes[key]

    cdef inline Kind kind_at(self, Py_ssize_t home):
        return <Kind>self.total.entries[home].kind

    cdef int spend(self, Py_ssize_t home, int64_t amount) except -1:
        self.spent[home] = self.spent.get(home, 0) + amount
        return self.used.add_amount(self.total.entries[home].kind, amount)

    cdef int64_t room_at(self, Py_ssize_t home) except -1:
        return max(0, self.total.entries[home].value.amount - self.spent.get(home, 0))

    cdef int charge_members(self, object members, list tiers) except -1:
        cdef Entry* home
        for position in chain.from_iterable(tiers):
            home = self.total.entries + <Py_ssize_t>position
            common = members_intersection(members, <object>home.value.members)
            self.used.add_members((<Kind>home.kind).name, (<Kind>home.kind).traits, common)
            members = members_difference(members, common)
            if not members:
                return 0
        cdef Kind first = self.kind_at(tiers[0][0])  # these are beyond the total
        return self.used.add_members(first.name, first.traits, members)

    cdef int charge_amount(self, int64_t amount, list tiers) except -1:
        cdef int64_t size, share
        cdef Py_ssize_t home
        # A whole disk is charged first only where the use fills it, and then even where not.
        for rounds_up in (False, True):
            for home in chain.from_iterable(tiers):
                size = max(self.kind_at(home).size, 1)
                share = min(self.room_at(home), amount // size + (rounds_up and amount % size > 0))
                self.spend(home, share)
                amount = amount - share * size if share <= amount // size else 0
                if not amount:
                    return 0
        for home in chain.from_iterable(tiers):  # the rest is beyond the total
            if not self.kind_at(home).flags & INDIVISIBLE:
                return self.spend(home, amount)

    cdef int charge_by_name(self, Entry* use, bint has_role) except -1:
        cdef Kind own = <Kind>use.kind
        cdef dict homes = self.homes_for(use)
        if not homes[None]:
            self.lacking.append(own.name + ("_revocable" if own.flags & REVOCABLE else ""))
            return 0
        roles = (own.traits.role, HIDDEN_ROLE, "*", None) if has_role else ("*", None)
        cdef list tiers = [homes[role] for role in roles if role in homes]
        if own.flags & MEMBERS:
            return self.charge_members(<object>use.value.members, tiers)
        source = own.traits.source
        if source is not None:  # a volume is likeliest to lie on its own disk
            tiers.insert(0, [i for i in tiers[0] if self.kind_at(i).traits.source == source])
        self.guessed |= own.traits.role not in homes if has_role else len(homes[None]) > 1
        return self.charge_amount(saturated(entry_quantity(use)), tiers)


def charged(Resources total not None, Resources with_roles not None, Resources without not None):
    """(the use in the total's own kinds, whether roles were guessed, names the total lacks)."""
    cdef Py_ssize_t i, home
    cdef Entry* use
    cdef list unmatched = []
    with_roles = unallocated(with_roles)
    if not without.length and packed_contains(total, with_roles):
        return with_roles, False, ()
    if not with_roles.length and packed_contains(total, without):  # all of it fits the unreserved
        return without, has_other_homes(total, without), ()
    cdef Charges charges = Charges()
    charges.total, charges.used = total, Builder()
    charges.spent, charges.homes, charges.lacking = {}, {}, []
    for i in range(with_roles.length):
        use = with_roles.entries + i
        home = position_of(total, use.kind)
        if home < 0:
            unmatched.append(i)
        elif flags_of(use) & MEMBERS:
            charges.used.add(use.kind, use.value)
        else:
            charges.spend(home, use.value.amount)
    for i in unmatched:
        charges.charge_by_name(with_roles.entries + i, True)
    for i in range(without.length):
        charges.charge_by_name(without.entries + i, False)
    return charges.used.finish(Resources), charges.guessed, charges.lacking


cdef bint has_other_homes(Resources total, Resources use) noexcept:
    """Whether the total has several kinds of some scalar that is in use."""
    cdef Entry* entry
    cdef Py_ssize_t i
    for i in range(total.length):
        entry = total.entries + i
        if flags_of(entry) and not flags_of(entry) & (MEMBERS | REVOCABLE):
            if position_of(use, plain_of(entry)) >= 0:
                return True
    return False
