# Engine: the calls behind Cluster. Each checks its arguments before it takes the lock, so none of
# the caller's code runs while the lock is held.

from resalg._core cimport (
    Kind, Request, Resources, as_request, as_resources, checked_role, exact_text, left_free,
    matched, missing_for, plain_kind, refusal, request_fits,
)
from resalg._ledger cimport (
    FREE, NOTHING, NO_TABLE, TOTAL, USED, Account, Agents, Book, Conventions, Hardware, Ids, Row,
    Running, Store, TaskBase, after_applying, after_taking, agent_columns, agents_from_arrays,
    all_devices, arrays_of, attribute_text, attributes_to_remember, available_to, book_in,
    check_attribute, check_cells_exist, check_interrupt, checked_attributes, checked_cells,
    checked_record, checked_taints, checked_task, checked_total, coerced, copy_of_store,
    device_table, found_in, free_by_slot, groups_by, handles_or_ids, hardware_of, has_limits,
    having_attributes, id_of, ids_in, levels_in, new_row, open_account, optional_name,
    optional_text, overcommit_of, own_handles, path_text, state_of, store_from_state, tasks_under,
    used_of, with_books, without_agents,
)

cdef object by_id = attrgetter("id")


@cython.final
cdef class Engine:
    cdef Guard guard
    cdef Conventions conventions

    def __cinit__(self, per_task=None):
        self.guard = Guard()
        self.hold(Store(Agents(NO_TABLE, Ids()), Conventions(per_task, None, (), ())))
        self.guard.store.caches().sums()  # they cost nothing now, and are kept from here on

    cdef Engine hold(self, Store store):
        self.guard.store, self.conventions = store, store.conventions
        return self

    @staticmethod
    def from_arrays(total, used, list ids, dict attributes not None):
        cdef Engine engine = Engine()
        agents = agents_from_arrays(total, used, ids, attributes)
        return engine.hold(Store(agents, engine.conventions))

    @staticmethod
    def from_state(dict state not None):
        return Engine().hold(store_from_state(state))

    def state(self):
        with self.guard as store:
            return state_of(store)

    @property
    def per_task(self):
        return self.conventions.per_task

    @property
    def summed_names(self):
        state = self.conventions.state()
        return state["whole"], tuple(state["parts"])

    cdef inline Request request_of(self, object task):
        """A Task's or a Request's wants, with those that the conventions add."""
        cdef TaskBase base
        if type(task) is Request:
            return self.conventions.completed(<Request>task)
        base = <TaskBase>checked_task(task, "a request")
        if base.completed_by is not self.conventions:
            if self.conventions.omissions:
                check_omissions(
                    self.conventions.omissions, base.rules, base.label_dict, base._tolerations
                )
            completed = self.conventions.completed(base.request)
            if base.wanted_shares is not None:
                self.conventions.check_shares(completed, base.wanted_shares)
            base.completed = completed
            base.completed_by = self.conventions
        return base.completed

    cdef Resources checked_total(self, object total):
        total = checked_total(total, self.conventions.per_task)
        return self.conventions.with_sum_covered(total)

    cdef tuple with_requests(self, object tasks):
        """A private list of the tasks, and one of their requests."""
        cdef list listed, requests
        cdef Py_ssize_t i
        if type(tasks) is not list and not hasattr(tasks, "__iter__"):
            raise wrong_type("requests", "a sequence of Request or Task", tasks)
        listed = requests = list(tasks)
        previous, request = self, None  # anything that is no task
        for i, task in enumerate(listed):
            if task is not previous:
                previous, request = task, self.request_of(task)
            if request is not task:
                requests = listed.copy() if requests is listed else requests
                requests[i] = request
            check_interrupt(i)
        return listed, requests

    # Agents

    def __len__(self):
        cdef Store store
        with self.guard as store:
            return store.agents.size()

    def __contains__(self, agent_id):
        cdef Store store
        if not isinstance(agent_id, str):
            return False
        agent_id = checked_id(agent_id)
        with self.guard as store:
            return store.agents.find(agent_id) >= 0

    def agent(self, agent_id):
        """(total, used, free, attributes, taints)."""
        cdef Store store
        agent_id = checked_id(agent_id)
        with self.guard as store:
            slot = store.agents.slot_of(agent_id)
            row = store.agents.row_at(slot)
            attributes = store.agents.attributes_at(slot)
            return row.total, used_of(row), row.free, attributes, row.taints

    def add(self, agent_id, total, used, attributes, taints, cells):
        cdef Store store
        cdef Row row
        agent_id = checked_id(agent_id)
        try:
            total = self.checked_total(total)
            used = NOTHING if used is None else matched(coerced(used, "used"), total, True)
            row = new_row(total, used, checked_attributes(attributes), checked_taints(taints))
            if cells is not None:
                row.hardware = checked_cells(cells)
                check_cells_exist(row.hardware, total)
        except INPUT_FAULTS as error:
            raise about_agent(error, agent_id)
        with self.guard as store:
            store.add(agent_id, row)

    def update(self, agent_id, total, attributes, taints, cells):
        cdef Store store
        cdef Row old, new
        cdef Hardware hardware
        agent_id = checked_id(agent_id)
        try:
            total = None if total is None else self.checked_total(total)
            attributes = None if attributes is None else checked_attributes(attributes)
            taints = None if taints is None else checked_taints(taints)
            hardware = None if cells is None else checked_cells(cells)
        except INPUT_FAULTS as error:
            raise about_agent(error, agent_id)
        with self.guard as store:
            slot = store.agents.slot_of(agent_id)
            old = store.agents.row_at(slot)
            new = with_books(old, old.total if total is None else total, used_of(old))
            new.attributes = old.attributes if attributes is None else attributes
            new.taints = old.taints if taints is None else taints
            if cells is not None:
                try:
                    check_cells_exist(hardware, new.total)
                except InvalidResource as error:
                    raise about_agent(error, agent_id)
                new.hardware = hardware_of(all_devices(old), levels_in(hardware))
            overcommit = overcommit_of(new.total, used_of(new))
            store.commit(slot, old, new, total is not None or cells is not None)
            return overcommit

    def remove(self, agent_id):
        cdef Store store
        agent_id = checked_id(agent_id)
        with self.guard as store:
            if 8 * store.agents.vacated.length > store.agents.slots() + store.tasks.count // 8:
                self.guard.close_gaps()
            store = self.guard.store
            slot = store.agents.slot_of(agent_id)
            stopped = tuple(sorted(store.tasks.on(slot), key=by_id))
            store.remove(slot)
            return stopped

    def trial(self):
        return Trial(self.guard)

    def is_in_own_trial(self):
        return self.guard.is_in_own_trial()

    # Anonymous use

    def claim(self, agent_id, wanted):
        cdef Store store
        cdef Row old
        agent_id = checked_id(agent_id)
        if type(wanted) is Request:
            wanted = self.request_of(wanted)
        else:
            wanted = as_resources(wanted, "a claim")
        with self.guard as store:
            slot = store.agents.slot_of(agent_id)
            old = store.agents.row_at(slot)
            if type(wanted) is Request:
                if not request_fits(old.free, <Request>wanted):
                    raise refusal(old.free, (wanted,), missing_for(old.free, <Request>wanted))
                return claim_on(store, slot, <Request>wanted)
            taken = found_in(old.free, <Resources>wanted)
            new = after_taking(old, taken, left_free(old.free, taken), True)
            store.commit(slot, old, new, False)
            return taken

    def release(self, agent_id, resources):
        cdef Resources freed = as_resources(resources, "what is released")
        cdef Store store
        agent_id = checked_id(agent_id)
        with self.guard as store:
            store.release(store.agents.slot_of(agent_id), freed)

    def apply(self, agent_id, tuple conversions not None):
        cdef Store store
        agent_id = checked_id(agent_id)
        with self.guard as store:
            slot = store.agents.slot_of(agent_id)
            old = store.agents.row_at(slot)
            store.commit(slot, old, after_applying(old, conversions), True)

    # Tasks. `start` and `stop` unlock by hand, since `with` would make them a tenth slower.

    cdef inline Running start(self, task, name, on, among, policy, path):
        cdef Request request = self.request_of(task)
        cdef Policy chooser = checked_policy(policy)
        cdef Account account = None
        cdef Py_ssize_t slot
        name, among = optional_name(name), checked_flags(among)
        if on is not None:
            on = checked_id(on)
        if path is not None:
            path = path_text(path)
        cdef Store store = self.guard.acquire()
        try:
            slot, mask = -1 if on is None else store.agents.slot_of(on), mask_in(store, among)
            if path is None or (account := book_in(store).find(path)) is not None:
                return start_task(store, task, request, name, slot, mask, chooser, account)
            with AllOrNothing(store):
                account = open_account(store, path)
                return start_task(store, task, request, name, slot, mask, chooser, account)
        finally:
            self.guard.release()

    def adopt(self, task, on, taken, name, path, devices):
        cdef Request request = self.request_of(task)
        cdef Store store
        on, name, path = checked_id(on), optional_name(name), optional_text(path, "an account")
        taken = None if taken is None else coerced(taken, "taken")
        devices = checked_devices(task, devices)
        with self.guard as store, AllOrNothing(store):
            slot, account = store.agents.slot_of(on), account_in(store, path)
            return adopt_on(store, slot, task, request, taken, name, account, devices)

    cdef inline int stop(self, running) except -1:
        cdef int64_t task_id = id_of(running)
        if self.guard.is_reentered():
            return self.guard.stop_later([running])
        cdef Store store = self.guard.acquire()
        try:
            if type(running) is Running:
                prefetch_for_a_stop(store, <Running>running)
            return store.stop(checked_record(store.tasks, task_id, running))
        finally:
            self.guard.release()

    def stop_all(self, handles):
        cdef Store store
        handles = handles_or_ids(handles)
        if self.guard.is_reentered():
            self.guard.stop_later(handles)
            return
        with self.guard as store, AllOrNothing(store):
            for step, handle in enumerate(handles):
                store.stop(checked_record(store.tasks, id_of(handle), handle))
                check_interrupt(step)

    def running(self, agent_id, account):
        cdef Store store
        account = optional_text(account, "an account")
        if agent_id is not None:
            agent_id = checked_id(agent_id)
        with self.guard as store:
            if agent_id is None:
                found = tasks_under(store, account) if account else store.tasks.everywhere()
            else:
                found = store.tasks.on(store.agents.slot_of(agent_id))
                if account:
                    prefix = book_in(store).named(account).path + "/"
                    found = [each for each in found if f"{each.account or ''}/".startswith(prefix)]
        return tuple(sorted(found, key=by_id))

    def place(self, tasks, policy, among, bint atomic, same, account, finish):
        cdef Policy chooser = checked_policy(policy)
        cdef Store store
        tasks, requests = self.with_requests(tasks)
        among = checked_flags(among)
        same, account = checked_levels(same), optional_text(account, "an account")
        with self.guard as store:
            placer = placer_of(store, tasks, requests, mask_in(store, among), chooser)
            with AllOrNothing(store):
                placer.account = account_in(store, account)
                placer.starts_requests = account is not None
                for key in same if tasks else ():
                    check_attribute(store, key)
                if tasks and len(same) > 1:
                    place_nested(placer, same, atomic)
                elif tasks and same:
                    place_within(placer, same[0], atomic)
                elif atomic:
                    placer.place_all()
                else:
                    placer.go_once(None, chooser)
                return finish(*placer.by_task())

    def victims(self, task, among, account):
        cdef Request request = self.request_of(task)
        cdef Store store, seen
        among, account = checked_flags(among), optional_text(account, "an account")
        with self.guard as store:
            if account is None:
                with AsSeenBy(store, task) as seen:
                    found = victims_for(seen, task, request, mask_in(store, among), None)
            else:
                found = victims_within_limits(store, task, request, mask_in(store, among), account)
            return found and (store.agents.ids.at(found[0]), tuple(sorted(found[1], key=by_id)))

    def make_room(self, tasks, list candidates not None, same, among, account):
        """Each candidate is a list of handles or ids."""
        cdef Store store
        tasks, requests = self.with_requests(tasks)
        among, same = checked_flags(among), checked_levels(same)
        account = optional_text(account, "an account")
        candidates = [handles_or_ids(gang) for gang in candidates]
        with self.guard as store:
            candidates = [own_handles(store.tasks, gang) for gang in candidates]
            for key in same:
                check_attribute(store, key)
            placer = placer_of(store, tasks, requests, mask_in(store, among), FIRST_FIT)
            return room_for_all(placer, candidates, same[0] if same else None, account)

    def has_limits(self):
        with self.guard as store:
            return has_limits(store)

    # All agents

    def exclusions(self):
        cdef Store store
        with self.guard as store:
            return store.exclusions()

    def ids(self):
        with self.guard as store:
            return ids_in(store)

    def attribute_names(self):
        with self.guard as store:
            return attributes_to_remember(store)

    def check_attribute(self, name):
        name = exact_text(name, "an attribute's name")
        with self.guard as store:
            check_attribute(store, name)

    def attribute(self, name):
        """Each agent's value, or None."""
        cdef Store store
        cdef Py_ssize_t slot
        name = exact_text(name, "an attribute's name")
        with self.guard as store:
            return [
                store.agents.attribute_at(slot, name) for slot in range(store.agents.slots())
                if not store.agents.is_vacant(slot)
            ]

    def sum(self, book):
        cdef Book chosen = TOTAL if book == "total" else USED if book == "used" else FREE
        cdef Store store
        with self.guard as store:
            return store.caches().sums().quantities(chosen)

    def available(self, role):
        cdef Store store
        role = checked_role(role)
        with self.guard as store:
            return available_to(store.agents, role)

    def to_columns(self):
        with self.guard.closing_gaps() as store:
            return agent_columns(store)

    def to_arrays(self):
        cdef Store store
        with self.guard as store:
            return arrays_of(store.agents)

    def column(self, name):
        cdef Kind plain = plain_kind(name)
        cdef Store store
        with self.guard.closing_gaps() as store:
            return store.agents.by_position(free_by_slot(store, plain))

    def shares(self, name):
        cdef Kind plain = plain_kind(name)
        with self.guard as store:
            return device_table(store, plain)

    def select(self, tuple selector not None):
        cdef Store store
        with self.guard.closing_gaps() as store:
            mask = store.caches().attributes.matching(selector, {})
            return store.agents.by_position(mask.flags())

    # Questions

    cdef object ask(self, Question question, task, overhead, among):
        cdef Request request = self.request_of(task), first = self.overhead_request(overhead)
        cdef Store store
        among = checked_flags(among)
        with self.guard.closing_gaps() as store:
            return answer(question, store, task, request, mask_in(store, among), first)

    def fits(self, task, among):
        return self.ask(whether_it_fits, task, None, among)

    def capacity(self, task, overhead, among):
        return self.ask(how_many_fit, task, overhead, among)

    def explain(self, task, overhead, among):
        return self.ask(explanation_of, task, overhead, among)

    def tests(self, task):
        return self.ask(each_test, task, None, None)

    def feasible(self, task):
        return self.ask(feasible_ignoring_counts, task, None, None)

    def completed(self, task):
        return self.request_of(task)

    def total_capacities(self, tasks, overhead, among, Py_ssize_t threads):
        cdef Store store
        tasks, requests = self.with_requests(tasks)
        overhead, among = self.overhead_request(overhead), checked_flags(among)
        with self.guard.closing_gaps() as store:
            mask = mask_in(store, among)
            return total_capacities(store, tasks, requests, mask, overhead, threads)

    cdef Request overhead_request(self, object overhead):
        if overhead is None:
            return None
        return self.conventions.with_the_sum(as_request(overhead, "overhead"))

    # Selections

    def copy(self):
        with self.guard as store:
            return Engine().hold(copy_of_store(store))

    def where(self, pairs):
        pairs = [
            (exact_text(name, "an attribute's name"), attribute_text(value))
            for name, value in pairs
        ]
        with self.guard as store:
            return Engine().hold(having_attributes(store, pairs))

    def without(self, ids):
        cdef set gone = {checked_id(agent_id) for agent_id in ids}
        with self.guard as store:
            return Engine().hold(without_agents(store, gone))

    def groups(self, name):
        name = exact_text(name, "an attribute's name")
        with self.guard as store:
            return {value: Engine().hold(part) for value, part in groups_by(store, name).items()}
