# Census: which tasks run where, as rules see them.
#
# A *peer* is all that a rule can tell of a task. A *group* is the peers that one rule counts.
# *Tags* are the index between the two. A peer lists its own, and a group offers choices of tags,
# such that every member has at least one tag of each choice.
#
# A group is matched against each distinct peer once, and tags keep that from being every group
# against every peer. After that, a start or a stop only adds to the tallies that its cohort knows.

from resalg._core cimport Request
from resalg._ledger cimport (
    MISSING, Attributes, Caches, Codes, Ints, Mask, Objects, Store, TaskBase, Tasks,
    check_interrupt, kernels, most_to_follow, new_mask, resized, zeroed,
)

cdef tuple EVERYONE = ()  # the tag that all peers have


cdef class Keyed:
    # Equal to another of its class that has an equal identity.

    cdef tuple identity
    cdef Py_hash_t hash

    @cython.final
    cdef int identify(self, tuple identity) except -1:
        self.identity, self.hash = identity, hash(identity)

    def __eq__(self, other):
        if type(other) is not type(self):
            return NotImplemented
        cdef Keyed that = other
        return self.hash == that.hash and self.identity == that.identity

    def __hash__(self):
        return self.hash


cdef class Group(Keyed):
    # The peers that one rule counts.

    cdef Py_ssize_t weight(self, Peer peer) except -1:
        """How many times a peer counts; 0 if it is no member."""
        raise NotImplementedError

    cdef list tag_choices(self):
        """Tuples of tags. Between equally rare choices, the census takes the first."""
        raise NotImplementedError


@cython.final
cdef class Peer(Keyed):
    cdef str namespace
    cdef dict labels
    cdef object namespace_labels
    cdef bint is_terminating
    cdef bint is_hold
    cdef tuple rules  # those that have tags

    cdef list tags(self):
        """Each once."""
        cdef list tags = [EVERYONE, (self.namespace,), *self.labels, *self.labels.items()]
        cdef BoundRule rule
        return tags + list(dict.fromkeys([tag for rule in self.rules for tag in rule.tags]))


cdef inline Peer peer_of(TaskBase task):
    if task.known_peer is None:
        task.known_peer = new_peer(task)
    return <Peer>task.known_peer


cdef Peer new_peer(TaskBase task):
    cdef Peer peer = Peer.__new__(Peer)
    cdef BoundRule rule
    peer.namespace, peer.labels = task.namespace, task.label_dict
    peer.namespace_labels = task._facts.namespace_labels
    peer.is_terminating, peer.is_hold = task._facts.is_terminating, task._facts.is_hold
    peer.rules = tuple([rule for rule in task._bound_rules if rule.tags is not None])
    peer.identify((
        peer.namespace, tuple(peer.labels.items()), peer.namespace_labels, peer.is_terminating,
        peer.is_hold, peer.rules,
    ))
    return peer


@cython.final
@cython.no_gc
cdef class Cohort:
    # The running tasks that rules can't tell apart.

    cdef Peer peer
    cdef dict by_slot  # how many
    cdef list tallies  # that count these tasks; one that counts each twice is listed twice

    cdef int join(self, Tally tally) except -1:
        for _ in range(tally.group.weight(self.peer)):
            self.tallies.append(tally)
            for slot, tasks in self.by_slot.items():
                tally.add(slot, tasks)


@cython.final
@cython.no_gc
cdef class Census:
    cdef Attributes attributes
    cdef dict by_peer  # to its Cohort
    cdef dict cohorts_by_tag  # to lists, here and next
    cdef dict imposed_by_tag  # the rules in `imposed`, under the tags of the tasks that they bind
    cdef set imposed  # every rule that a cohort has ever imposed on other tasks

    cdef dict tallies  # by group and its domains' recipe
    cdef dict tallies_by_tag
    cdef Py_ssize_t tally_bytes
    cdef int64_t generation  # changes when the tallies are dropped
    cdef int64_t attribute_rewrites  # the Attributes' count when the tallies were last dropped

    def __cinit__(self, Tasks tasks not None, Attributes attributes not None):
        cdef Py_ssize_t i
        self.attributes, self.by_peer, self.cohorts_by_tag = attributes, {}, {}
        self.imposed_by_tag, self.imposed = {}, set()
        self.drop_tallies()
        for i in range(tasks.room):
            if tasks.records[i].running != NULL and type(tasks.at(i).task) is not Request:
                self.count(<TaskBase>tasks.at(i).task, tasks.records[i].slot, 1)
            check_interrupt(i)

    cdef int catch_up(self, Objects tasks, Ints slots) except -1:
        """With the caches' changes, which it clears. If this raises, it is of no more use."""
        cdef Py_ssize_t i, slot
        if self.attribute_rewrites != self.attributes.attribute_rewrites:
            self.drop_tallies()
        elif self.tally_bytes > (1 << 25) + 512 * self.attributes.agents.slots():
            self.drop_tallies()
        for i in range(tasks.length):
            slot = slots.items[i]
            self.count(<TaskBase>tasks.items[i], max(slot, ~slot), -1 if slot < 0 else 1)
        while tasks.length:
            tasks.pop()
        slots.length = 0

    cdef int drop_tallies(self) except -1:
        cdef Cohort cohort
        if self.tallies:
            for cohort in self.by_peer.values():
                cohort.tallies.clear()
        self.tallies, self.tallies_by_tag, self.tally_bytes = {}, {}, 0
        self.attribute_rewrites = self.attributes.attribute_rewrites
        self.generation += 1

    cdef int count(self, TaskBase task, Py_ssize_t slot, int step) except -1:
        cdef Cohort cohort = self.by_peer.get(peer_of(task)) or self.new_cohort(peer_of(task))
        cdef Py_ssize_t tasks = cohort.by_slot.get(slot, 0) + step
        task.known_peer = cohort.peer  # an equal one, which the next look-up finds by its address
        if tasks:
            cohort.by_slot[slot] = tasks
        else:
            del cohort.by_slot[slot]
        for tally in cohort.tallies:
            (<Tally>tally).add(slot, step)

    cdef Cohort new_cohort(self, Peer peer):
        cdef Cohort cohort = Cohort.__new__(Cohort)
        cdef list tags = peer.tags()
        cdef BoundRule rule
        cohort.peer, cohort.by_slot, cohort.tallies = peer, {}, []
        self.by_peer[peer] = cohort
        file_under(self.cohorts_by_tag, tags, cohort)
        for tally in filed_under(self.tallies_by_tag, tags):
            cohort.join(tally)
        for rule in peer.rules:
            if rule.imposed is not None and rule.imposed not in self.imposed:
                self.imposed.add(rule.imposed)
                file_under(self.imposed_by_tag, self.rarest_tags(rule.imposed.binds), rule.imposed)
        return cohort

    cdef tuple rarest_tags(self, Group group):
        """The group's choice of tags that the fewest cohorts and tallies are filed under."""
        cdef Py_ssize_t least = -1, count
        cdef tuple best = ()
        for tags in group.tag_choices():
            count = count_under(self.cohorts_by_tag, tags) + count_under(self.tallies_by_tag, tags)
            if least < 0 or count < least:
                best, least = tags, count
        return best

    cdef Tally tally(self, Group group, Domains domains):
        cdef Tally tally = self.tallies.get(key := (group, domains.recipe))
        cdef Cohort cohort
        if tally is not None:
            if tally.domains.slots < domains.slots:
                self.attribute_rewrites -= 1  # so that a failure here drops every tally
                tally.move_to(domains)
                self.attribute_rewrites += 1
            return tally
        tally, tags = new_tally(group, domains), self.rarest_tags(group)
        file_under(self.tallies_by_tag, tags, tally)
        for cohort in filed_under(self.cohorts_by_tag, tags):
            cohort.join(tally)
        self.tally_bytes += 1024 + 8 * tally.page_count + self.attributes.agents.slots() // 8
        self.tallies[key] = tally  # last, so that one half made is never found
        return tally

    cdef list imposed_on(self, Peer peer, list tags):
        """The imposed rules that bind a peer, which has these tags."""
        cdef BoundRule rule
        return [rule for rule in filed_under(self.imposed_by_tag, tags) if rule.binds.weight(peer)]


cdef int file_under(dict index, object tags, object item) except -1:
    for tag in tags:
        index.setdefault(tag, []).append(item)


cdef dict filed_under(dict index, object tags):
    """The items as the keys of a dict, so that each comes once and in a fixed order."""
    return {item: None for tag in tags for item in index.get(tag, ())}


cdef Py_ssize_t count_under(dict index, object tags) except -1:
    cdef Py_ssize_t count = 0
    for tag in tags:
        count += len(index.get(tag, ()))
    return count


cdef Census census_in(Store store):
    """Up to date."""
    cdef Caches caches = store.caches()
    cdef SchedulerState scheduler = scheduler_of(store)
    cdef Census census = scheduler.census
    scheduler.census = None  # in case it is left half done
    is_lost = census is None or caches.changed_tasks is None
    if is_lost or len(census.by_peer) > most_to_follow(store.tasks):
        caches.changed_slots, caches.changed_tasks = Ints(), Objects()
        census = Census(store.tasks, caches.attributes)
    census.catch_up(caches.changed_tasks, caches.changed_slots)
    scheduler.census = census
    return census


# Domains: the agents grouped by one attribute, and a count of some tasks in each group.

cdef struct Page:
    uint64_t occupied  # a bit for each count that isn't 0
    int64_t counts[64]


@cython.final
@cython.no_gc
cdef class Domains:
    # It is valid until attributes change, or the taints that `taking_part` depends on.

    cdef str key
    cdef tuple recipe  # equal for those that differ only by the agents that have arrived since
    cdef Py_ssize_t slots  # that there were
    cdef Codes codes  # None if each slot is its own domain
    cdef Py_ssize_t size  # domains are numbered below this
    cdef Mask taking_part  # the agents whose tasks count; None for all
    cdef Mask present  # with `taking_part`: the domains that have such an agent
    cdef Py_ssize_t present_count
    cdef uint64_t* in_run  # owned: with at most 64 domains, those that each run has; else NULL
    # The agents of each domain as a linked list, which -1 ends. None until `link_agents`.
    cdef Ints first_slot
    cdef Ints next_slot

    def __dealloc__(self):
        PyMem_Free(self.in_run)

    cdef inline Py_ssize_t of(self, Py_ssize_t slot) noexcept:
        """An agent's domain, or MISSING."""
        return slot if self.codes is None else self.codes.codes.items[slot]

    cdef int link_agents(self, Py_ssize_t slots) except -1:
        cdef Ints first_slot = Ints(), next_slot = Ints()
        cdef Py_ssize_t slot, domain
        first_slot.pad(self.size, -1)
        next_slot.pad(slots, -1)
        for slot in range(slots):
            if (domain := self.of(slot)) != MISSING:
                next_slot.items[slot] = first_slot.items[domain]
                first_slot.items[domain] = <int32_t>slot
        self.first_slot, self.next_slot = first_slot, next_slot


cdef Domains domains_of(Attributes attributes, str key, Mask taking_part, tuple recipe):
    """Every agent in `taking_part` has the key."""
    cdef Domains domains = Domains.__new__(Domains)
    cdef Py_ssize_t slots = attributes.agents.slots(), slot
    cdef Codes codes = None if key is None else attributes.column(key)
    domains.key, domains.slots = key, slots
    domains.recipe = recipe, None if codes is None or codes.is_one_each else codes
    domains.size, domains.taking_part, domains.present = slots, taking_part, taking_part
    if codes is None or codes.is_one_each:
        domains.present_count = 0 if taking_part is None else taking_part.count()
        return domains
    domains.codes, domains.size = codes, len(codes.values)
    if taking_part is not None:
        domains.present = new_mask(domains.size, False)
    if domains.size <= 64:
        find_domains_by_run(domains)
    elif taking_part is not None:
        for slot in range(slots):
            if taking_part.has(slot):
                domains.present.add(domains.of(slot))
    domains.present_count = 0 if taking_part is None else domains.present.count()
    return domains


cdef int find_domains_by_run(Domains domains) except -1:
    """Fill in `in_run` and `present`, with one vector comparison for each of the few domains."""
    cdef Mask having = new_mask(domains.slots, False), taking_part = domains.taking_part
    cdef Py_ssize_t domain, run
    cdef uint64_t seen
    domains.in_run = <uint64_t*>zeroed(scan.padded(domains.slots) >> 6, sizeof(uint64_t))
    for domain in range(domains.size):
        memset(having.words, 0, having.runs * sizeof(uint64_t))
        kernels.mark_equal(domains.codes.codes.items, <int32_t>domain, having.runs, having.words)
        seen = 0
        for run in range(having.runs):
            domains.in_run[run] |= <uint64_t>(having.words[run] != 0) << domain
            seen |= 0 if taking_part is None else having.words[run] & taking_part.within(run)
        if seen:
            domains.present.add(domain)


@cython.final
@cython.no_gc
cdef class Tally:
    # How many tasks of one group run in each domain.

    cdef Group group
    cdef Domains domains
    cdef Page** pages  # owned, as is each: 64 domains, or NULL if none of them ever had a task
    cdef Py_ssize_t page_count
    cdef wide total
    cdef dict on_newcomers  # tasks by slot, where its domains are too old to know the slot; or None
    cdef Mask occupied  # the agents of the domains whose count isn't 0; None until `mark_agents`
    cdef int64_t known_least  # the least count of a present domain
    cdef Py_ssize_t at_least  # how many present domains have that count; 0 if it isn't known

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(self.page_count):
            PyMem_Free(self.pages[i])
        PyMem_Free(self.pages)

    cdef inline int64_t at(self, Py_ssize_t domain) noexcept:
        cdef Page* page = self.pages[domain >> 6]
        return 0 if page == NULL else page.counts[domain & 63]

    cdef int add(self, Py_ssize_t slot, int64_t tasks) except -1:
        if slot >= self.domains.slots:
            self.on_newcomers = self.on_newcomers or {}
            self.on_newcomers[slot] = self.on_newcomers.get(slot, 0) + tasks
            return 0
        cdef Py_ssize_t domain = self.domains.of(slot)
        cdef Mask taking_part = self.domains.taking_part
        if domain == MISSING or taking_part is not None and not taking_part.has(slot):
            return 0
        if self.pages[domain >> 6] == NULL:
            self.pages[domain >> 6] = <Page*>zeroed(1, sizeof(Page))
        cdef Page* page = self.pages[domain >> 6]
        cdef int64_t before = page.counts[domain & 63], after = saturated(<wide>before + tasks)
        page.counts[domain & 63] = after
        if (before == 0) != (after == 0):
            page.occupied ^= <uint64_t>1 << (domain & 63)
            if self.occupied is not None:
                self.flip_agents(domain)
        self.total += tasks
        if self.at_least and after < self.known_least:
            self.known_least, self.at_least = after, 1
        elif self.at_least:
            self.at_least += (after == self.known_least) - (before == self.known_least)

    cdef int move_to(self, Domains domains) except -1:
        """To later ones with the same recipe. If this raises, the tally is of no more use."""
        cdef Py_ssize_t page_count = max((domains.size >> 6) + 1, self.page_count)
        cdef bint marks_agents = self.occupied is not None
        self.pages = <Page**>resized(self.pages, page_count, sizeof(Page*))
        memset(self.pages + self.page_count, 0, (page_count - self.page_count) * sizeof(Page*))
        self.domains, self.page_count, self.occupied, self.at_least = domains, page_count, None, 0
        newcomers, self.on_newcomers = self.on_newcomers or {}, None
        for slot, tasks in newcomers.items():
            self.add(slot, tasks)
        return self.mark_agents(domains.slots) if marks_agents else 0

    cdef int mark_agents(self, Py_ssize_t slots) except -1:
        """Keep `occupied` from now on."""
        cdef Py_ssize_t number
        cdef uint64_t bits
        if self.occupied is not None:
            return 0
        if self.domains.first_slot is None:
            self.domains.link_agents(slots)
        self.occupied = new_mask(slots, False)
        for number in range(self.page_count):
            bits = 0 if self.pages[number] == NULL else self.pages[number].occupied
            while bits:
                self.flip_agents(64 * number + scan.pop_lowest(&bits))

    cdef void flip_agents(self, Py_ssize_t domain) noexcept:
        cdef Py_ssize_t slot = self.domains.first_slot.items[domain]
        while slot >= 0:
            self.occupied.words[slot >> 6] ^= <uint64_t>1 << (slot & 63)
            slot = self.domains.next_slot.items[slot]

    cdef int64_t least(self) noexcept:
        """The least count of a present domain. There must be one."""
        cdef Py_ssize_t domain
        if self.at_least:
            return self.known_least
        for domain in range(self.domains.size):
            if self.domains.present.has(domain):
                if not self.at_least or self.at(domain) < self.known_least:
                    self.known_least, self.at_least = self.at(domain), 0
                self.at_least += self.at(domain) == self.known_least
        return self.known_least

    cdef Tally copy(self):
        cdef Tally twin = new_tally(self.group, self.domains)
        cdef Py_ssize_t i
        for i in range(self.page_count):
            if self.pages[i] != NULL:
                twin.pages[i] = <Page*>zeroed(1, sizeof(Page))
                twin.pages[i][0] = self.pages[i][0]
        twin.total, twin.known_least, twin.at_least = self.total, self.known_least, self.at_least
        return twin


cdef Tally new_tally(Group group, Domains domains):
    cdef Tally tally = Tally.__new__(Tally)
    tally.group, tally.domains = group, domains
    tally.pages = <Page**>zeroed((domains.size >> 6) + 1, sizeof(Page*))
    tally.page_count = (domains.size >> 6) + 1
    tally.at_least = domains.present_count
    return tally
