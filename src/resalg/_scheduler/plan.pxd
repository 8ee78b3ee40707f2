# Plan: a request matched with the columns that answer it, or at least narrow it down.


cdef enum Purpose:
    FINDING  # one agent, so a look at each candidate's row is cheap enough
    TESTING  # whether it fits, on every agent
    COUNTING  # how often it fits, on every agent
    EXPLAINING  # counting, and what is left even where none fits


@cython.final
cdef class Layer:
    # A request's terms on one view.

    cdef View view  # None until `Plan.layer` fills it in from the next three
    cdef Segment segment
    cdef str role
    cdef tuple labels
    cdef Py_ssize_t size
    cdef bint is_dense  # positions are slots, and it has them all
    cdef Query query
    cdef Objects columns  # one for each term, which keeps alive what `query` points into
    cdef list lists  # (ListColumn, what is wanted of it)

    cdef inline Column column(self, Py_ssize_t k)
    cdef tuple all_columns(self)
    cdef inline bint has_columns(self, tuple columns) noexcept
    cdef inline bint add(self, Column column, int64_t want) noexcept
    cdef inline int need_codes(self) except -1
    cdef inline bint has_enough(self, Py_ssize_t position) noexcept


@cython.final
cdef class Plan:
    # An agent is answered by the last layer that has it, and refuses if none does.
    #
    # Later layers see more reservations. So an agent that passes in one passes in the later ones.

    cdef Views views
    cdef Request request
    cdef Needs needs  # only a search sets this, before it binds
    # Agents that had enough of each name in some cell, but not of all in one, less an allowance for
    # each search. Once these are many, searches use the joint columns, of which there are more.
    cdef Py_ssize_t split_agents
    cdef bint joins_names
    cdef bint is_unscored  # so a name needs no term of its own
    cdef Purpose purpose
    cdef list layers  # the first `count` are in use
    cdef Py_ssize_t count
    cdef bint is_exact  # else the layers only rule agents out
    cdef bint has_every_amount  # each want with a floor has a term

    cdef inline Layer layer(self, Py_ssize_t i)
    cdef inline Py_ssize_t first_slot(self, Py_ssize_t i) noexcept
    cdef inline bint has_a_dense_layer(self) noexcept
    cdef list all_layers(self)
    cdef int bind(self, Views views, Request request, Purpose purpose) except -1
    cdef bint bind_to_few(self, Views views) except -1
    cdef int add_segments(self, Segment segment, str role, tuple labels) except -1
    cdef inline Layer add_base(self)
    cdef Layer add_layer(self, View view, Py_ssize_t size)
    cdef int add_terms(self, Layer layer) except -1
    cdef inline bint joint_term_will_do(self) noexcept
    cdef inline bint goes_by_cell(self, Kind plain) noexcept
    cdef inline Column amounts_of(self, Layer layer, Kind plain)
    cdef inline int add_wants(self, Layer layer) except -1
    cdef inline int add_term(
        self, Layer layer, type measure, Want want, object detail, int64_t amount
    ) except -1
    cdef int add_list(self, Layer layer, type measure, Want want, detail, wanted) except -1
    cdef int add_disks(self, Layer layer, Want want, tuple disks) except -1
