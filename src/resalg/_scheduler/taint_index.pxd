# TaintIndex: finds the agents that some tolerations let through, without testing every agent.
#
# A set of taints is tolerated only if its rarest taint is. So each set is filed under that one, and
# a task tests just the sets that its own tolerations name.


@cython.final
cdef class TaintIndex:
    # For the tasks that have the same tolerations of any key, such as `*:NoExecute`.

    cdef tuple blanket  # those tolerations; the taints that they cover are left out here
    cdef Codes column  # each agent's set of taints
    cdef Py_ssize_t indexed  # how many of its codes
    cdef object sets_with  # a Counter by taint
    cdef dict codes_by_key  # under the key, and under the (key, value), of the rarest taint
    cdef list harmless  # the codes with no taint left
    cdef list cordoned  # the codes with a cordon

    cdef int catch_up(self) except -1
    cdef list tolerated_by_name(self, tuple tolerations)
