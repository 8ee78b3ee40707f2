# How a task sees the holds. Each keeps room against the tasks of no higher priority, and gives way
# to the others and to the task of its own name. Near and Spread never count a hold.


@cython.final
cdef class AsSeenBy:
    # `with AsSeenBy(store, task) as seen` gives a store without the holds that give way to it.
    #
    # That may be a twin, with the same slots. Whatever is changed in it must be undone inside.

    cdef Store store
    cdef list holds  # the ids of those to stop for the while
    cdef Py_ssize_t depth
