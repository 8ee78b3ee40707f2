# Engine: the calls behind Cluster. Each checks its arguments before it takes the lock, so none of
# the caller's code runs while the lock is held.


@cython.final
cdef class Selection:
    # A selector that has been read, for `among`.

    cdef tuple selector
    cdef str bare_word  # if it begins with one, which may have been meant as an agent's id


@cython.final
cdef class Engine:
    cdef Guard guard
    cdef Conventions conventions

    cdef Engine hold(self, Store store)
    cdef inline Request request_of(self, object task)
    cdef Resources checked_total(self, object total)
    cdef tuple with_requests(self, object tasks)

    # Agents

    # Anonymous use

    # Tasks. `start` and `stop` release the lock by hand, since `with` would add a tenth.
    cdef inline Running start(self, task, name, on, among, policy, path)
    cdef inline int stop(self, running) except -1

    # All agents

    # Questions
    cdef object ask(self, Question question, task, overhead, among)
    cdef Request overhead_request(self, object overhead)

    # Selections
