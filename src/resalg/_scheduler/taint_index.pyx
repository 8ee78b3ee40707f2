# TaintIndex: finds the agents that some tolerations let through, without testing every agent.
#
# A set of taints is tolerated only if its rarest taint is. So each set is filed under that one, and
# a task tests just the sets that its own tolerations name.


@cython.final
@cython.no_gc
@cython.internal
cdef class TaintIndex:
    # For the tasks that have the same tolerations of any key, such as `*:NoExecute`.

    cdef tuple blanket  # those tolerations; the taints that they cover are left out here
    cdef Codes column  # each agent's set of taints
    cdef Py_ssize_t indexed  # how many of its codes
    cdef object sets_with  # a Counter by taint
    cdef dict codes_by_key  # under the key, and under the (key, value), of the rarest taint
    cdef list harmless  # the codes with no taint left
    cdef list cordoned  # the codes with a cordon

    def __cinit__(self, Codes column not None, tuple blanket not None):
        self.column, self.blanket, self.sets_with = column, blanket, Counter()
        self.codes_by_key, self.harmless, self.cordoned = {}, [MISSING], []

    cdef int catch_up(self) except -1:
        """A column's codes never change their meaning, and new ones come at the end."""
        cdef Py_ssize_t code
        for code in range(self.indexed, len(self.column.values)):
            refusing = untolerated(self.blanket, self.column.values[code])
            self.sets_with.update(refusing)
            if refusing:
                key, value, _ = parts_of(min(refusing, key=self.sets_with.__getitem__))
                file_under(self.codes_by_key, (key, (key, value or "")), code)
            else:
                self.harmless.append(code)
            if CORDON in refusing:
                self.cordoned.append(code)
            self.indexed = code + 1
            check_interrupt(code)
        return 0

    cdef list tolerated_by_name(self, tuple tolerations):
        """The codes that these tolerate, besides the harmless ones."""
        parts = map(parts_of, tolerations)
        names = [key if value is None else (key, value) for key, value, _ in parts]
        return [
            code for code in filed_under(self.codes_by_key, names)
            if not untolerated(tolerations, self.column.values[code])
        ]
