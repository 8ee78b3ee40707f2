# What the scheduler offers to other compiled code. Its other classes are declared where they are
# defined, and nothing outside can see them.

cimport cython
from libc.stdint cimport int64_t

from resalg._core cimport Request
from resalg._ledger cimport Account, Ints, Mask, Running, Store


cdef struct Choice:
    Py_ssize_t slot  # -1 if the task fits nowhere
    Py_ssize_t share  # the index of the task's share whose device was chosen too, or -1
    int64_t room  # on that device; WHOLE for a new one


cdef inline Choice agent_only(Py_ssize_t slot) noexcept:
    return Choice(slot, -1, -1)


@cython.final
cdef class Dispatcher:
    # One policy's decisions on an engine that nobody else uses, so it takes no lock. No agent may
    # come or go meanwhile. Each request is the task's own, as `request_of` gives it.

    cdef object engine
    cdef Store store
    cdef object policy
    cdef bint fills_agents  # the policy keeps to an agent for as long as copies fit there
    cdef bint is_first_fit

    # The agents that the last `count` found, with the copies that each holds:
    cdef Ints found
    cdef Ints found_copies
    cdef bint found_in_order  # the policy would fill them in that order
    cdef Mask is_found  # while several layers are walked

    cdef Request request_of(self, task)
    # The agents that its selector and tolerations let through, or None for all.
    cdef Mask eligible_for(self, task)
    # From a user's `among`, once any selector has been read.
    cdef Mask mask_for(self, among)
    cdef Choice choose(self, task, Request request, Mask among) except *
    # The copies that fit, for a task that no rule binds, with at most so many on each agent. It
    # stops once it has found enough.
    cdef int64_t count(self, task, Request request, int64_t most, int64_t enough) except -1
    # The agent must accept the task. This and the next give None past an account's limit.
    cdef Running start_on(self, Choice choice, task, Request request, Account account)
    # All of them, or None.
    cdef list start_copies(
        self, task, Request request, Py_ssize_t count, Account account, Mask among
    )
