# total_capacities: many requests at once, on several threads.

from resalg._core cimport Request
from resalg._ledger cimport Mask, Store, count_of, data_of, zeroed

cdef Py_ssize_t MAX_BATCH = 1024  # requests scanned together
cdef Py_ssize_t SHIFT_WORK = 1 << 21  # agents times requests in one turn: a few milliseconds
cdef Py_ssize_t MAX_BATCH_COLUMNS = 32  # bounds what a batch keeps alive


cdef int run_on_threads(object work, Py_ssize_t threads) except -1:
    """Call `work` on this thread and on others. A pool that was kept would hang after a fork."""
    if threads <= 1:
        work()
        return 0
    with ThreadPoolExecutor(threads - 1) as pool:
        helpers = [pool.submit(work) for _ in range(threads - 1)]
        work()
    for helper in helpers:
        helper.result()


@cython.final
cdef class Batch:
    # Requests that one scan of all agents answers. Threads take turns at parts of the cluster.
    #
    # It holds their columns, so a thread that outlives an interrupted call reads live memory.

    cdef list positions  # where each answer goes
    cdef set columns
    cdef Overhead overhead  # owns the amounts that it has lowered
    cdef Query* queries  # owned, like `totals`
    cdef wide* totals
    cdef Py_ssize_t size
    cdef Py_ssize_t next_start  # this and `totals` are only touched with the GIL

    def __cinit__(self, Py_ssize_t size, Py_ssize_t room, Overhead overhead):
        self.overhead = overhead
        self.positions, self.columns, self.size = [], set(), size
        self.queries = <Query*>zeroed(room, sizeof(Query))
        self.totals = <wide*>zeroed(room, sizeof(wide))

    def __dealloc__(self):
        PyMem_Free(self.queries)
        PyMem_Free(self.totals)

    cdef int add(self, Py_ssize_t position, Layer layer) except -1:
        cdef int k
        for k in range(layer.query.count):
            self.columns.add(layer.column(k))
        self.queries[len(self.positions)] = layer.query
        self.positions.append(position)

    def work(self):
        cdef Py_ssize_t count = len(self.positions), start, stop, i
        cdef Py_ssize_t stride = max(SHIFT_WORK // count // SCAN_BLOCK, 1) * SCAN_BLOCK
        cdef wide* partial = <wide*>zeroed(count, sizeof(wide))
        try:
            while self.next_start < self.size:
                start = self.next_start
                stop = self.next_start = min(start + stride, self.size)
                with nogil:
                    scan.scan_totals(self.queries, count, start, stop, partial)
                PyErr_CheckSignals()
            for i in range(count):
                self.totals[i] += partial[i]
        finally:
            self.next_start = self.size  # after an error, the other threads stop too
            PyMem_Free(partial)

    cdef int run(self, Py_ssize_t threads, int64_t* out) except -1:
        cdef Py_ssize_t count = len(self.positions), i
        if count:
            run_on_threads(self.work, min(threads, count * self.size // SHIFT_WORK))
        for i in range(count):
            out[<Py_ssize_t>self.positions[i]] = count_of(self.totals[i])


cdef object total_capacities(
    Store store, list tasks, list requests, Mask among, Request first, Py_ssize_t threads
):
    cdef Py_ssize_t size = store.agents.slots(), room = min(len(tasks), MAX_BATCH), position
    totals = np.zeros(len(tasks), np.int64)
    cdef int64_t* out = <int64_t*>data_of(totals)
    if store.starts_may_free_room():  # each task sees another cluster
        for position in range(len(tasks)):
            copies = answer(how_many_fit, store, tasks[position], requests[position], among, first)
            out[position] = count_of(sum_of(copies))
        return totals
    cdef Overhead overhead = overhead_of(store, first)
    cdef Batch batch = Batch(size, room, overhead)
    cdef Filter allowed
    cdef Plan plan
    for position in range(len(tasks)):
        allowed = filter_for(store, tasks[position], among)
        plan = counting_plan(store, requests[position], overhead, COUNTING)
        if is_one_scan(plan) and allowed.eligible is None and not (allowed.limits or allowed.needs):
            batch.add(position, plan.layer(0))
        else:
            out[position] = count_of(sum_of(copies_by_slot(store, plan, overhead, allowed)))
        held = len(batch.columns) if overhead is None else len(overhead.lowered)
        if len(batch.positions) == room or held >= MAX_BATCH_COLUMNS:
            batch.run(threads, out)
            batch = Batch(size, room, overhead)
            if overhead is not None:
                overhead.lowered.clear()
        PyErr_CheckSignals()
    batch.run(threads, out)
    return totals


cdef inline bint is_one_scan(Plan plan) except -1:
    if not (plan.is_exact and plan.request.simple and plan.request.wants):
        return False
    return plan.count == 1 and plan.layer(0).is_dense
