# Engine: the calls behind Cluster. Each checks its arguments before it takes the lock, so none of
# the caller's code runs while the lock is held.


@cython.final
cdef class Engine:
    cdef Guard guard
    cdef Conventions conventions

    cdef Engine hold(self, Store store)
    cdef inline Request request_of(self, object task)
    cdef Resources checked_total(self, object total)
    cdef tuple with_requests(self, object tasks)
    cdef inline Running start(self, task, name, on, among, policy, path)
    cdef inline int stop(self, running) except -1
    cdef object ask(self, Question question, task, overhead, among)
    cdef Request overhead_request(self, object overhead)
