# Timeline: what will be free when, by the estimates, once some waiting jobs have reservations.
#
# A reservation holds particular pieces of particular agents, from a time for its job's estimate.
# Each agent and each quota has a *profile*, which is made when it is needed and dropped when what
# runs there changes. It is only for task types that are local.

from resalg._core cimport Resources, copy_with_room, int_of, take, try_take
from resalg._ledger cimport (
    WHOLE, Ints, Mask, Needs, Row, Running, Share, Store, after_stopping, all_devices, copies_up_to,
    hardware_of, levels_in, minus, needs_of, shares_wanted,
)
from resalg._scheduler cimport Dispatcher


cdef inline double end_of(double start, double estimate) noexcept:
    """A job that takes no time still needs its room for an instant."""
    return max(start + estimate, nextafter(start, INFINITY))


@cython.final
@cython.no_gc
cdef class Profile:
    # A step function: Resources for an agent, and an int of millionths for a quota.

    cdef list times  # ascending floats, from minus infinity
    cdef list frees  # from each time until the next
    cdef bint is_overbooked  # a reservation's pieces aren't all there

    def __cinit__(self, free, list changes not None):
        """Each change is (time, whether it takes, amount). At one time the gains come first."""
        self.times, self.frees = [-INFINITY], [free]
        changes.sort(key=TIME_AND_SIGN)
        for time, takes, amount in changes:
            if takes and not (free >= amount if type(free) is int else free.contains(amount)):
                self.is_overbooked = True
            free = free - amount if takes else free + amount
            if time == self.times[-1]:
                self.frees[-1] = free
            else:
                self.times.append(time)
                self.frees.append(free)

    cdef inline double time_at(self, Py_ssize_t step) noexcept:
        if step == len(self.times):
            return INFINITY
        return PyFloat_AS_DOUBLE(<object>PyList_GET_ITEM(self.times, step))

    cdef inline Py_ssize_t step_at(self, double time) noexcept:
        cdef Py_ssize_t low = 0, high = len(self.times), middle
        while high - low > 1:
            middle = (low + high) >> 1
            if self.time_at(middle) <= time:
                low = middle
            else:
                high = middle
        return low

    cdef Py_ssize_t split_at(self, double time) except -1:
        cdef Py_ssize_t step = self.step_at(time)
        if self.time_at(step) == time:
            return step
        self.times.insert(step + 1, time)
        self.frees.insert(step + 1, self.frees[step])
        return step + 1

    cdef int hold(self, double start, double end, amount) except -1:
        cdef Py_ssize_t first = self.split_at(start), step
        for step in range(first, self.split_at(end)):
            self.frees[step] -= amount

    cdef Resources throughout(self, double start, double end):
        cdef Py_ssize_t step = self.step_at(start)
        free = self.frees[step]
        while self.time_at(step := step + 1) < end:
            free = free & self.frees[step]
        return free

    cdef double first_with(self, amount, double start, double estimate) except? -1:
        """For a quota: the first time from which there is so much for so long."""
        cdef Py_ssize_t step = self.step_at(start)
        while self.time_at(step) < end_of(start, estimate):
            if self.frees[step] < amount:
                start = self.time_at(step + 1)
            step += 1
        return start


cdef object TIME_AND_SIGN = itemgetter(0, 1)


@cython.final
@cython.no_gc
cdef class Timeline:
    cdef JobPlacer placer
    cdef Py_ssize_t slots
    cdef double now
    cdef list estimates  # of the parts of the job in question
    cdef dict dues  # by the id of each running job's bookings
    cdef dict charged  # by Quota, the (due, amount) of each running job
    cdef dict holds  # by slot or Quota, a list of (start, end, amount, job)
    cdef dict held_by  # the keys of `holds` by the job that has the reservation
    cdef list trials  # (shape, bookings) of what `allows` has let in
    cdef list profiles  # by slot; None until it is needed
    cdef dict quota_profiles
    cdef dict bare_rows  # by slot, the agent with no device open

    def __cinit__(self, JobPlacer placer not None):
        self.placer, self.slots, self.trials = placer, placer.store.agents.slots(), []
        self.dues, self.charged, self.holds, self.held_by = {}, {}, {}, {}
        self.profiles, self.quota_profiles, self.bare_rows = [None] * self.slots, {}, {}

    # What runs

    cdef int note_start(self, JobShape shape, list bookings, double due) except -1:
        cdef Running running
        cdef Charge charge
        for running in bookings:
            self.dues[running.id], self.profiles[running.likely_slot] = due, None
        for charge in shape.charges:
            self.charged.setdefault(charge.quota, {})[running.id] = due, int_of(charge.amount)
            self.quota_profiles.pop(charge.quota, None)

    cdef int note_end(self, JobShape shape, list bookings) except -1:
        cdef Running running
        cdef Charge charge
        for running in bookings:
            del self.dues[running.id]
            self.profiles[running.likely_slot] = None
        for charge in shape.charges:
            del self.charged[charge.quota][running.id]
            self.quota_profiles.pop(charge.quota, None)

    cdef list changes_by_holds(self, key):
        return [
            change for start, end, amount, _ in self.holds.get(key, ())
            for change in ((start, True, amount), (end, False, amount))
        ]

    cdef Profile profile_of(self, Py_ssize_t slot):
        cdef Profile known = <Profile>PyList_GET_ITEM(self.profiles, slot)
        if known is not None:
            return known
        cdef Store store = self.placer.store
        cdef Row row = store.agents.row_at(slot), later = row, before
        cdef Running running
        cdef list changes = [
            (self.dues[running.id], False, running)
            for running in store.tasks.on(slot) if running.id in self.dues
        ]
        changes.sort(key=TIME_AND_SIGN)
        for i, (due, _, running) in enumerate(changes):
            if store.agents.has_simple_books(slot) and not all_devices(row):
                changes[i] = due, False, running.taken
            else:  # a device is free once its last share has gone
                before, later = later, after_stopping(later, running)
                changes[i] = due, False, minus(later.free, before.free)
        # A copy, so that the store can still change its own in place.
        free = copy_with_room(row.free, row.free.length)
        self.profiles[slot] = known = Profile(free, changes + self.changes_by_holds(slot))
        return known

    cdef Profile profile_under(self, Quota quota):
        if quota not in self.quota_profiles:
            ends = [(due, False, amount) for due, amount in self.charged.get(quota, {}).values()]
            room = int_of(quota.room()) if quota.room() >= 0 else -int_of(-quota.room())
            self.quota_profiles[quota] = Profile(room, ends + self.changes_by_holds(quota))
        return self.quota_profiles[quota]

    # Reservations

    cdef int hold(self, int32_t job, key, double start, double end, amount) except -1:
        profile = self.profile_under(key) if type(key) is Quota else self.profile_of(key)
        (<Profile>profile).hold(start, end, amount)
        self.holds.setdefault(key, []).append((start, end, amount, job))
        self.held_by.setdefault(job, []).append(key)

    cdef inline int drop_profile(self, key) except -1:
        if type(key) is Quota:
            self.quota_profiles.pop(key, None)
        else:
            self.profiles[key] = None

    cdef list lift(self, int32_t job):
        """Cancels a job's reservation, if it has one, and gives what `put_back` takes."""
        cdef list lifted = []
        for key in self.held_by.pop(job, ()):
            lifted += [(key, *hold[:3]) for hold in self.holds[key] if hold[3] == job]
            self.holds[key] = [hold for hold in self.holds[key] if hold[3] != job]
            self.drop_profile(key)
        return lifted

    cdef int put_back(self, int32_t job, list lifted) except -1:
        for key, start, end, amount in lifted:
            self.hold(job, key, start, end, amount)

    cdef int hold_as(self, Timeline other) except -1:
        """For a copy, whose quotas are its own."""
        cdef Quota quota
        for job in other.held_by:
            self.placer.shape_of(job)  # which makes them
        for key, holds in other.holds.items():
            if type(key) is Quota and holds:
                quota = key
                key = self.placer.quotas[quota.account.path, quota.plain]
            for start, end, amount, job in holds:
                self.hold(job, key, start, end, amount)

    cdef int cancel_all(self) except -1:
        for key in self.holds:
            self.drop_profile(key)
        self.holds, self.held_by = {}, {}

    # The room on one agent

    cdef inline int64_t copies_in(self, TaskType kind, Py_ssize_t slot, Resources free) except -1:
        """Of a later time, when a share can count only on whole devices."""
        cdef Row bare = None
        if needs_of(kind.task) is not None and (bare := self.bare_rows.get(slot)) is None:
            row = self.placer.store.agents.row_at(slot)
            bare = self.bare_rows[slot] = Row.__new__(Row)
            bare.total = bare.free = row.total
            bare.hardware = hardware_of({}, levels_in(row.hardware))
        return kind.copies_in(slot, bare, free)

    cdef int64_t bound_on(
        self, JobShape shape, Py_ssize_t slot, double start, double end, double* until
    ) except -1:
        """No more copies fit throughout, nor from any later start before `until`."""
        cdef Profile profile = self.profile_of(slot)
        cdef Py_ssize_t step = profile.step_at(start)
        cdef int64_t least = shape.count, copies
        until[0] = INFINITY
        while least and profile.time_at(step) < end:
            free = <Resources>PyList_GET_ITEM(profile.frees, step)
            step += 1
            copies = self.copies_in(shape.kind, slot, free)
            if copies <= least and copies < shape.count:
                least, until[0] = copies, profile.time_at(step)
        return least

    cdef Resources pieces_for(self, TaskType kind, Resources free, int64_t copies):
        """A task that needs one cell is held all that is free, since its cell isn't chosen yet."""
        cdef Needs needs = needs_of(kind.task)
        cdef Resources rest = free
        cdef Share share
        if needs is not None and needs.within is not None:
            return free
        if kind.is_plain:
            return take(free, kind.times(copies))[0]
        wanted = [kind.request] * copies
        for share in shares_wanted(kind.task) or ():
            device = self.placer.store.conventions.with_the_sum(share.one_device)
            wanted += [device] * ((copies - 1) // (WHOLE // share.amount) + 1)
        for request in wanted:
            if (parts := try_take(rest, request)) is None:
                return free
            rest = parts[1]
        return minus(free, rest)

    # Starting now

    cdef bint has_room_now(
        self, JobShape shape, Py_ssize_t nth, Mask among, Mask agents, Ints caps
    ) except -1:
        """By its request alone. Unless they are None, `agents` gets those with room, and `caps`
        the most copies on each."""
        cdef double estimate = self.estimates[nth], end = self.now + estimate
        cdef Dispatcher dispatcher = self.placer.dispatcher
        cdef int64_t total = 0, copies
        cdef Py_ssize_t slot, i
        cdef Charge charge
        for charge in shape.charges if estimate else ():
            profile = self.profile_under(charge.quota)
            if profile.first_with(int_of(charge.amount), self.now, estimate) > self.now:
                return False
        self.placer.count(shape.kind, INT64_MAX)
        for i in range(dispatcher.found.length):
            slot = dispatcher.found.items[i]
            if among is None or among.has(slot):
                copies = self.cap_on(shape.kind, slot, dispatcher.found_copies.items[i], end)
                total += copies
                if copies and caps is not None:
                    caps.items[slot] = copies
                    agents.add(slot)
        return total >= shape.count

    cdef inline int32_t cap_on(
        self, TaskType kind, Py_ssize_t slot, int64_t copies, double end
    ) except -1:
        if slot not in self.holds:
            return <int32_t>copies
        cdef Profile profile = self.profile_of(slot)
        cdef Py_ssize_t step = profile.step_at(self.now)
        while copies and max(profile.time_at(step), self.now) < end:
            free = <Resources>PyList_GET_ITEM(profile.frees, step)
            copies, step = copies_up_to(copies, None, free, kind.request, None), step + 1
        return <int32_t>copies

    cdef bint allows(self, JobShape shape, Py_ssize_t nth, list bookings) except -1:
        """Whether every reservation is still whole, beside bookings that are being tried."""
        self.note_start(shape, bookings, self.now + <double>self.estimates[nth])
        self.trials.append((shape, bookings))
        for running in bookings:
            slot = (<Running>running).likely_slot
            if slot in self.holds and self.profile_of(slot).is_overbooked:
                return False
        return True

    cdef int forget_trials(self) except -1:
        while self.trials:
            shape, bookings = self.trials.pop()
            self.note_end(shape, bookings)

    # Starting later

    cdef double first_room(
        self, JobShape shape, double time, double estimate, list plan
    ) except? -1:
        """The first time from this one at which the agents hold the job, or infinity. `plan` gets
        (slot, what is free throughout, copies) for the first that do."""
        cdef Heap changes = Heap()  # when each agent may next hold more
        cdef Ints bounds = filled(self.slots, 0)
        cdef OrderedSet hopeful = OrderedSet(self.slots)
        cdef int64_t total = 0, left, copies
        cdef Py_ssize_t slot, unseen = 0
        cdef double until, end
        cdef Profile profile
        while unseen < self.slots or changes.length:
            time = time if unseen < self.slots else changes.items[0].key
            end = end_of(time, estimate)
            while unseen < self.slots or changes.length and changes.items[0].key == time:
                slot, unseen = unseen if unseen < self.slots else changes.pop(), unseen + 1
                copies = self.bound_on(shape, slot, time, end, &until)
                if copies and not hopeful.has(slot):
                    hopeful.add(slot)
                total, bounds.items[slot] = total + copies - bounds.items[slot], <int32_t>copies
                if until < INFINITY:
                    changes.push(until, <int32_t>slot, <int32_t>slot)
            if total < shape.count:
                continue
            left, slot, plan[:] = shape.count, -1, []
            while left and (slot := hopeful.first_from(slot + 1)) >= 0:
                profile = self.profile_of(slot)
                free = profile.throughout(time, end)
                if copies := min(left, self.copies_in(shape.kind, slot, free)):
                    plan.append((slot, free, copies))
                    left -= copies
                if left and copies < bounds.items[slot]:
                    total, bounds.items[slot] = total + copies - bounds.items[slot], <int32_t>copies
                    if (until := profile.time_at(profile.step_at(time) + 1)) < INFINITY:
                        changes.push(until, <int32_t>slot, <int32_t>slot)
                if not bounds.items[slot]:
                    hopeful.remove(slot)
            if not left:
                return time
        return INFINITY

    cdef double first_time(
        self, JobShape shape, double time, double estimate, list plan
    ) except? -1:
        """Likewise, and within its limits."""
        cdef double tried = NAN
        cdef Charge charge
        while time != tried and time < INFINITY:
            tried = time = self.first_room(shape, time, estimate, plan)
            for charge in shape.charges if time < INFINITY else ():
                profile = self.profile_under(charge.quota)
                time = profile.first_with(int_of(charge.amount), time, estimate)
        return time

    cdef int hold_part(
        self, int32_t job, JobShape shape, double time, double estimate, list plan
    ) except -1:
        cdef double end = end_of(time, estimate)
        cdef Charge charge
        for slot, free, copies in plan:
            self.hold(job, slot, time, end, self.pieces_for(shape.kind, free, copies))
        for charge in shape.charges:
            self.hold(job, charge.quota, time, end, int_of(charge.amount))

    cdef double reserve(self, int32_t job, JobShape shape) except? -1:
        """For a job that has no reservation. Gives the time; or infinity, and holds nothing."""
        cdef list order = list(range(shape.size())), plan = []
        cdef double time = self.now, found = time
        cdef Py_ssize_t nth = 0, tries = 0
        while time < INFINITY:
            for nth in order:
                found = self.first_time(shape.part(nth), time, self.estimates[nth], plan)
                if found > time and (nth != order[0] or found == INFINITY):
                    break
                time, tries = found, tries if found == time else 0
                self.hold_part(job, shape.part(nth), time, self.estimates[nth], plan)
            if found == time:
                break
            self.lift(job)
            tries += 1
            if not moved_to_the_front(order, nth):
                time = INFINITY
            elif tries == shape.size():
                time, tries = self.next_change(time), 0
        return time

    cdef double next_change(self, double time) except? -1:
        cdef Profile each
        profiles = [self.profile_of(slot) for slot in range(self.slots)]
        return min([each.time_at(each.step_at(time) + 1) for each in profiles])
