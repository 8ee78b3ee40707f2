# Arguments that Python has read, in the form that the engine takes.


@cython.final
cdef class Selection:
    # A selector that has been read, for `among`.

    cdef tuple selector
    cdef str bare_word  # if it begins with one, which may have been meant as an agent's id
