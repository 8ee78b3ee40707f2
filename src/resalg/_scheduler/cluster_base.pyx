# Implements cluster_base.pxd.


cdef class ClusterBase:
    @cython.final
    cdef inline Engine engine(self):
        if self._engine is None:
            raise AttributeError("this Cluster's __init__ has not been called")
        return self._engine

    def start(self, task, name=None, on=None, among=None, policy="first_fit"):
        """Start a task where the policy chooses, or return None if it fits nowhere.

        With `on` it starts on that agent, or InsufficientResources says why not.
        """
        return self.engine().start(task, name, on, among, policy)

    def stop(self, running):
        """Stop a task, given its handle or its id. Raises KeyError if it isn't running here.

        A copy or a restored pickle issues its original's later ids again, so a handle is safer.
        """
        self.engine().stop(running)
