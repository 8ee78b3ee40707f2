# Events: the simulator, as a scheduler in another extension sees it. _replay.pxd describes it.

from resalg._core cimport Request, request_fits
from resalg._scheduler cimport Dispatcher, agent_only


cdef class Events:
    def __cinit__(self, Simulator simulator not None):
        simulator.check_is_idle()
        if simulator.arrived or simulator.jobs.leaders:
            raise ValueError("a built-in scheduler runs a simulation from its start")
        self.simulator, self.size = simulator, simulator.jobs.size

    cdef int take_over(self) except -1:
        (<Simulator>self.simulator).enter()
        (<Simulator>self.simulator).ends_by_number = True

    cdef int hand_back(self) except -1:
        (<Simulator>self.simulator).leave(None)

    cdef double next_time(self) noexcept:
        cdef Simulator own = <Simulator>self.simulator
        cdef double end = own.ends.items[0].key if own.has_next(own.ends) else INFINITY
        return min(end, own.jobs.arrival[own.arrived]) if own.arrived < self.size else end

    cdef void move_to(self, double time) noexcept:
        (<Simulator>self.simulator).time = time

    cdef int32_t take_arrival(self) except -2:
        cdef Simulator own = <Simulator>self.simulator
        if own.arrived == self.size or own.jobs.arrival[own.arrived] > own.time:
            return -1
        own.next_event(own.time)
        return own.jobs.numbers.items[own.arrived - 1]

    cdef int32_t take_end(self) except -2:
        cdef Simulator own = <Simulator>self.simulator
        if not own.has_next(own.ends) or own.ends.items[0].key > own.time:
            return -1
        cdef int32_t job = own.ends.pop()
        own.end(job)
        return own.jobs.numbers.items[job]

    cdef int start_on(self, int32_t number, list pieces) except -1:
        cdef Simulator own = <Simulator>self.simulator
        cdef int32_t job = own.jobs.by_number.items[number]
        cdef Dispatcher dispatcher = own.placer.dispatcher
        cdef list bookings = []
        cdef Request request
        cdef Py_ssize_t slot
        if not own.queued.has(job):
            raise AssertionError("a scheduler chose a job that isn't waiting")
        for slot, request in pieces:
            if not 0 <= slot < dispatcher.store.agents.slots():
                raise AssertionError("a scheduler chose an agent that isn't there")
            if not request_fits(dispatcher.store.agents.row_at(slot).free, request):
                raise AssertionError("a scheduler chose an agent that has no room")
            bookings.append(dispatcher.start_on(agent_only(slot), request, request, None))
        own.run(job, own.placer.shape_of(job), bookings)
        own.note_start_of(job)

    cdef int cut_short(self, int32_t number, Fate fate) except -1:
        cdef Simulator own = <Simulator>self.simulator
        own.preempt(own.jobs.by_number.items[number], fate)
