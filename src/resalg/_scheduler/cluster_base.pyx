# ClusterBase: the calls of Cluster that an allocator makes for every task. A Python method in front
# of them would add a tenth to a decision.


cdef class ClusterBase:
    cdef public Engine _engine

    @cython.final
    cdef inline Engine engine(self):
        if self._engine is None:
            raise AttributeError("this Cluster's __init__ has not been called")
        return self._engine

    def start(self, task, name=None, on=None, among=None, policy="first_fit", *, account=None):
        """Start a task where the policy chooses, or return None if it fits nowhere.

        It also gives None if that would take its account past a limit. With `on` it starts on that
        agent, or InsufficientResources says why not.
        """
        if among is not None:
            among = self._read_among(among)
        return self.engine().start(task, name, on, among, policy, account)

    def stop(self, running):
        """Stop a task, given its handle or its id; or all or none of a Placement or an iterable.

        Raises KeyError if one isn't running here. A copy or a restored pickle issues its original's
        later ids again, so a handle is safer.
        """
        if type(running) is Running or type(running) is int:
            self.engine().stop(running)
        else:
            self._stop_all(running)
