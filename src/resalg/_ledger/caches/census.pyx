# Implements census.pxd.


@cython.final
@cython.no_gc
@cython.internal
cdef class Cohort:
    cdef int join(self, Tally tally) except -1:
        for _ in range(tally.group.weight(self.peer)):
            self.tallies.append(tally)
            for slot, tasks in self.by_slot.items():
                tally.add(slot, tasks)
        return 0


@cython.final
@cython.no_gc
@cython.internal
cdef class Census:
    cdef bint follow(self, Py_ssize_t slot, task, bint has_started, Py_ssize_t running) except -1:
        """Returns False if it would be cheaper to take the census again."""
        self.waiting_tasks.reserve(1)
        self.waiting_slots.append(slot if has_started else ~slot)
        self.waiting_tasks.push(task)
        return self.waiting_tasks.length + len(self.by_peer) < 4 * running + 4096

    cdef int catch_up(self) except -1:
        """If this raises, the census is of no more use."""
        cdef Py_ssize_t i, slot
        if self.attribute_rewrites != self.attributes.attribute_rewrites:
            self.drop_tallies()
        elif self.tally_bytes > (1 << 25) + 512 * self.attributes.agents.slots():
            self.drop_tallies()
        for i in range(self.waiting_tasks.length):
            slot = self.waiting_slots.items[i]
            task = <TaskBase>self.waiting_tasks.items[i]
            self.count(task, max(slot, ~slot), -1 if slot < 0 else 1)
        while self.waiting_tasks.length:
            self.waiting_tasks.pop()
        self.waiting_slots.length = 0
        return 0

    cdef int drop_tallies(self) except -1:
        cdef Cohort cohort
        if self.tallies:
            for cohort in self.by_peer.values():
                cohort.tallies.clear()
        self.tallies, self.tallies_by_tag, self.tally_bytes = {}, {}, 0
        self.attribute_rewrites = self.attributes.attribute_rewrites
        self.generation += 1
        return 0

    cdef int count(self, TaskBase task, Py_ssize_t slot, int step) except -1:
        cdef Cohort cohort = self.by_peer.get(task.peer()) or self.new_cohort(task.peer())
        cdef Py_ssize_t tasks = cohort.by_slot.get(slot, 0) + step
        task.known_peer = cohort.peer  # an equal one, which the next look-up finds by its address
        if tasks:
            cohort.by_slot[slot] = tasks
        else:
            del cohort.by_slot[slot]
        for tally in cohort.tallies:
            (<Tally>tally).add(slot, step)
        return 0

    cdef Cohort new_cohort(self, Peer peer):
        cdef Cohort cohort = Cohort.__new__(Cohort)
        cdef list tags = peer.tags()
        cdef Mark mark
        cohort.peer, cohort.by_slot, cohort.tallies = peer, {}, []
        self.by_peer[peer] = cohort
        file_under(self.cohorts_by_tag, tags, cohort)
        for tally in filed_under(self.tallies_by_tag, tags):
            cohort.join(tally)
        for mark in peer.marks:
            if mark.imposed is not None and mark.imposed not in self.imposed:
                self.imposed.add(mark.imposed)
                file_under(self.imposed_by_tag, self.rarest_tags(mark.imposed.binds), mark.imposed)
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
        cdef Mark rule
        return [rule for rule in filed_under(self.imposed_by_tag, tags) if rule.binds.weight(peer)]


cdef int file_under(dict index, object tags, object item) except -1:
    for tag in tags:
        index.setdefault(tag, []).append(item)
    return 0


cdef dict filed_under(dict index, object tags):
    """The items as the keys of a dict, so that each comes once and in a fixed order."""
    return {item: None for tag in tags for item in index.get(tag, ())}


cdef Py_ssize_t count_under(dict index, object tags) except -1:
    cdef Py_ssize_t count = 0
    for tag in tags:
        count += len(index.get(tag, ()))
    return count


cdef Census census_of(Tasks tasks, Attributes attributes):
    cdef Census census = Census.__new__(Census)
    cdef Py_ssize_t i
    census.attributes, census.waiting_tasks, census.waiting_slots = attributes, Objects(), Ints()
    census.by_peer, census.cohorts_by_tag = {}, {}
    census.imposed_by_tag, census.imposed = {}, set()
    census.drop_tallies()
    for i in range(tasks.room):
        if tasks.records[i].running != NULL and type(tasks.at(i).task) is not Request:
            census.count(<TaskBase>tasks.at(i).task, tasks.records[i].slot, 1)
        check_interrupt(i)
    return census
