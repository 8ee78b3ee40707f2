# The calls on a Cluster that planning makes, and at the end those of the readers. Like Engine's,
# planning's check their arguments first and then lock.

from resalg._core cimport (
    Kind, Quantities, Request, Resources, Want, as_resources, matched, with_wants,
)
from resalg._ledger cimport (
    FINER, MAX_SLOTS, Conventions, Mask, Running, Share, Store, after_adopting, check_interrupt,
    checked_attributes, checked_record, checked_taints, checked_task, claimed_of, coerced, ints_of,
    needs_of, new_mask, new_row, new_running, shares_by_name, shares_wanted,
)


def end_all(ClusterBase cluster not None, list handles not None, list remains not None):
    """Stop each; or where `remains` has a task, give that one its name and all it has taken."""
    cdef Running running
    cdef Store store
    remains = [task and checked_task(task, "what remains") for task in remains]
    with cluster.engine().guard as store, AllOrNothing(store):
        for handle, task in zip(handles, remains, strict=True):
            running = <Running?>handle
            record = checked_record(store.tasks, running.id, running)
            if task is None:
                store.stop(record)
            else:
                store.exchange(record, task)


def start_each(ClusterBase cluster not None, list tasks not None, policy, among, set refused):
    """A handle or None for each. A task that is in `refused` isn't tried, and joins it if it
    fits nowhere."""
    cdef Policy chooser = checked_policy(policy)
    cdef list handles = [], requests
    cdef Py_ssize_t i
    cdef Store store
    tasks, requests = cluster.engine().with_requests(tasks)
    among = checked_flags(among)
    with cluster.engine().guard as store, AllOrNothing(store):
        mask = mask_in(store, among)
        for i, task in enumerate(tasks):
            check_interrupt(i)
            running = None
            if not refused or task not in refused:
                running = start_task(store, task, requests[i], None, -1, mask, chooser, None)
                if running is None and refused is not None:
                    refused.add(task)
            handles.append(running)
    return handles


def place_group(
    ClusterBase cluster not None, tasks, *, list counts=None, list on=None, among=None,
    policy="first_fit", bint atomic=False,
):
    """Place the tasks in order, and go round again for as long as a start lets another in.

    Gives the task's index and the agent for each start, in the order that they were made. For each
    task, `counts` has how many copies to place, and `on` the only agent to try.
    """
    cdef Policy chooser = checked_policy(policy)
    cdef Store store
    tasks, requests = cluster.engine().with_requests(tasks)
    among = checked_flags(among)
    with cluster.engine().guard as store:
        placer = placer_of(store, tasks, requests, mask_in(store, among), chooser)
        if counts is not None:
            placer.counts = ints_of([min(count, MAX_SLOTS) for count in counts], len(tasks))
        if on is not None:
            slots = [store.agents.slot_of(agent_id) for agent_id in on]
            placer.targets = ints_of(slots, len(tasks))
        with AllOrNothing(store):
            if atomic:
                placer.place_all()
            else:
                placer.go_round(None, chooser)
            return placer.starts()


def values_among(ClusterBase cluster not None, str name not None, among):
    """The distinct values that some agents have for an attribute."""
    cdef Store store
    among = checked_flags(among)
    with cluster.engine().guard as store:
        return store.caches().attributes.column(name).values_in(mask_in(store, among))


def order_among(ClusterBase cluster not None, tasks):
    tasks, requests = cluster.engine().with_requests(tasks)
    with cluster.engine().guard as store:
        return dependence_on_order(store, tasks, requests)


def holds_giving_way(ClusterBase cluster not None, tasks):
    tasks, _ = cluster.engine().with_requests(tasks)
    with cluster.engine().guard as store:
        return holds_yielding_to(store, tasks)


def eligible_agents(ClusterBase cluster not None, task):
    """Whether each agent passes a task's selector, tolerations and volumes."""
    cdef Store store
    task = checked_task(task, "a task")
    with cluster.engine().guard.closing_gaps() as store:
        eligible = filter_for(store, task, None).eligible or new_mask(store.agents.slots(), True)
        return store.agents.by_position((<Mask?>eligible).flags())


def shares_as_use(Engine engine not None, task):
    """A task's shares, under each name that an account would be charged, rounded down."""
    return Quantities.sum([
        Quantities({(<Kind?>charged).name: amount_text(amount // FINER)})
        for plain, amount in shares_by_name(checked_task(task, "a task")).items()
        for charged in engine.conventions.names_charged_for(plain)
    ])


def anonymous_use(ClusterBase cluster not None, agent_id):
    """What is in use on an agent, and belongs to no task."""
    cdef Store store
    agent_id = checked_id(agent_id)
    with cluster.engine().guard as store:
        return claimed_of(store.agents.row_at(store.agents.slot_of(agent_id)))


# What a proof may assume of resources: when it matters which of some tasks starts first.
#
# Plain amounts add up the same in any order, under any roles. But a task that is given the lowest
# port, the fullest device or some disk may be given just what a later one needed.


@cython.final
cdef class Contention:
    # How some tasks want one name.

    cdef set ways  # each distinct want or share
    cdef set rights  # each distinct (role, labels)
    cdef bint is_picked  # some task is given particular members, disks or devices
    cdef bint has_shares

    def __cinit__(self):
        self.ways, self.rights = set(), set()

    cdef int add(self, Request alone, int64_t share, bint is_picked) except -1:
        self.ways.add((alone, share))
        self.rights.add((alone.role, alone.labels))
        self.is_picked |= is_picked
        self.has_shares |= share > 0

    cdef bint depends_on_order(self, bint has_members) except -1:
        if len(self.ways) == 1:
            return False
        has_labels = any([labels is not None for _, labels in self.rights])
        return self.is_picked or len(self.rights) > 1 and (has_labels or has_members)


cdef tuple dependence_on_order(Store store, list tasks, list requests):
    """For each task, whether its place in the order matters. Then whether trying every order finds
    every packing: that isn't so where one start makes several choices, or devices differ by role.
    """
    cdef dict by_name = {}
    cdef list names = [wanted_by(store, by_name, task, r) for task, r in zip(tasks, requests)]
    cdef set members = store.caches().views.reservation_holders().member_names
    cdef Contention contention
    cdef Request request
    ordered = {
        name for name, contention in by_name.items() if contention.depends_on_order(name in members)
    }
    is_complete = all([request.monotone for request in requests])
    is_complete &= all([len(shares_wanted(task) or ()) < 2 for task in tasks])
    is_complete &= not any([is_within_a_cell(task) for task in tasks])
    for contention in by_name.values():
        is_complete &= not contention.has_shares or len(contention.rights) == 1
    return [not ordered.isdisjoint(own) for own in names], is_complete


cdef list wanted_by(Store store, dict by_name, object task, Request request):
    """Add a task to the contests for its names, and return those. A part counts as its sum."""
    cdef Conventions conventions = store.conventions
    cdef list names = []
    cdef Contention contention
    cdef Share share
    cdef Want want
    cdef list entries = []
    for want in request.wants:
        is_picked = not want.simple or is_within_a_cell(task)
        entries.append((want.plain, with_wants(request, (want,)), 0, is_picked))
    for share in shares_wanted(task) or ():
        entries.append((share.plain, share.one_device, share.amount, True))
    # What a task wants of the sum alone is drawn from whichever part comes first.
    draws_on_any = conventions.sum_name is not None
    draws_on_any = draws_on_any and conventions.uncovered(request.quantities()) > 0
    for plain, alone, amount, is_picked in entries:
        names.append(conventions.sum_name if plain in conventions.parts else plain)
        contention = by_name.setdefault(names[-1], Contention())
        contention.add(alone, amount, is_picked or draws_on_any and plain is conventions.sum_name)
    return names


cdef inline bint is_within_a_cell(object task) except -1:
    return needs_of(task) is not None and needs_of(task).within is not None


def is_monotone(Request request not None):
    """Whether what doesn't fit an agent fits no part of it either."""
    return request.monotone


# How a reader fills a cluster. These calls take no lock, so nobody may share the cluster yet.


def exclude(ClusterBase cluster not None, agent_id, reason, attributes):
    """Note an agent that a snapshot left out."""
    why = reason, checked_attributes(attributes)
    cluster.engine().guard.store.excluded[checked_id(agent_id)] = why


def set_conventions(ClusterBase cluster not None, per_task, sum_name, parts, omissions=()):
    """What every task needs, which name is the sum of which, and what the reader didn't keep."""
    cluster.engine().guard.store.conventions = Conventions(per_task, sum_name, parts, omissions)
    cluster.engine().hold(cluster.engine().guard.store)


def load_agent(
    ClusterBase cluster not None, agent_id, Resources total not None, claimed, attributes, taints,
    tasks,
):
    """Add an agent with its (name, task, taken), whatever the rules and the room."""
    cdef Store store = cluster.engine().guard.store
    cdef Py_ssize_t slot = store.agents.slots()
    agent_id = checked_id(agent_id)
    try:
        claimed = matched(coerced(claimed, "used"), total, True)
        row = new_row(total, claimed, checked_attributes(attributes), checked_taints(taints))
        handles = [
            new_running(
                task_id, name, checked_task(task, "a task"), agent_id,
                as_resources(taken, "taken"), None,
            )
            for task_id, (name, task, taken) in enumerate(tasks, store.next_task_id)
        ]
        row = after_adopting(row, [each.taken for each in handles]) if handles else row
    except INPUT_FAULTS as error:
        raise about_agent(error, agent_id)
    store.add(agent_id, row)
    for running in handles:
        store.enrol(slot, running)
    store.next_task_id += len(handles)
