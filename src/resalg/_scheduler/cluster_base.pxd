# ClusterBase: the calls of Cluster that an allocator makes for every task. A Python method in front
# of them would add a tenth to a decision.


cdef class ClusterBase:
    cdef public Engine _engine

    @cython.final
    cdef inline Engine engine(self)
