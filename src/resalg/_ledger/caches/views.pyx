# Implements views.pxd.

cdef Py_ssize_t VIEW_OVERHEAD = 32  # what a view itself takes, counted in positions


@cython.final
@cython.no_gc
@cython.internal
cdef class Views:
    cdef void forget_sparse(self) noexcept:
        self.reservations = self.names = None
        self.first_link = self.next_link = self.linked_positions = self.linked_views = None
        self.weight = 0
        self.growths += 1  # what a search has learned goes by layer, and those may now differ

    cdef inline void trim(self) noexcept:
        """Call this before a question. It keeps memory in proportion to the entries."""
        if self.weight > 2 * self.agents.entries + (VIEW_OVERHEAD << 10):
            self.forget_sparse()

    cdef inline View base_view(self):
        if self.base is None:
            self.base = new_view(self.agents, None, "*", None)
        return self.base

    cdef Reservations reservation_holders(self):
        cdef Reservations holders
        if self.reservations is None:
            holders = Reservations()
            holders.read_all(self.agents)
            self.reservations = holders
        return self.reservations

    cdef NameHolders name_holders(self):
        cdef NameHolders holders
        if self.names is None:
            holders = NameHolders()
            holders.read_all(self.agents)
            self.names = holders
        return self.names

    cdef View view_of(self, Segment segment, str role, tuple labels):
        cdef View view = segment.last_view
        if view is not None and view.role is role and view.labels is labels:
            return view
        key = role if labels is None else (role, labels)
        if segment.views is None:
            segment.views = {}
        view = segment.views.get(key)
        if view is None:
            view = new_view(self.agents, segment.slots, role, labels)
            self.link(view)
            segment.views[key] = view
        segment.last_view, view.role, view.labels = view, role, labels  # equal, for `is` next time
        return view

    cdef int link(self, View view) except -1:
        cdef Py_ssize_t position, slot
        if self.linked_views is None:
            self.first_link, self.next_link, self.linked_positions = Ints(), Ints(), Ints()
            self.linked_views = Objects()
        self.first_link.pad(view.slot_at(view.room - 1) + 1, -1)
        self.next_link.reserve(view.room)
        self.linked_positions.reserve(view.room)
        self.linked_views.reserve(view.room)
        for position in range(view.room):
            slot = view.slot_at(position)
            self.next_link.append(self.first_link.items[slot])
            self.first_link.items[slot] = <int32_t>self.linked_views.length
            self.linked_positions.append(position)
            self.linked_views.push(view)
        self.weight += view.room + VIEW_OVERHEAD
        return 0

    cdef int follow(self, Py_ssize_t slot, Row old, Row new, bint may_have_grown) except -1:
        cdef uint64_t names = 0
        cdef Difference walk = difference_of(old.free, new.free)
        if self.base is None and self.reservations is None and self.names is None:
            self.growths += may_have_grown
            return 0
        is_same = old.total is new.total and levels_in(old.hardware) is levels_in(new.hardware)
        if is_same and new is not VACANT and old is not VACANT:
            while next_difference(&walk):
                names |= 0 if walk.gone == NULL else name_bit(plain_of(walk.gone))
                names |= 0 if walk.come == NULL else name_bit(plain_of(walk.come))
        else:
            names = ALL_BITS
            self.follow_total(self.reservations, slot, new.total)
            self.follow_total(self.names, slot, new.total)
        self.note(slot, names, may_have_grown)
        return 0

    cdef inline void note(self, Py_ssize_t slot, uint64_t names, bint may_have_grown) noexcept:
        cdef int32_t link
        self.growths += may_have_grown
        if self.base is not None:
            if slot < self.base.room:
                self.base.note(slot, names, may_have_grown)
            else:
                self.base = None
        if self.linked_views is not None and slot < self.first_link.length:
            link = self.first_link.items[slot]
            while link >= 0:
                (<View>self.linked_views.items[link]).note(
                    self.linked_positions.items[link], names, may_have_grown
                )
                link = self.next_link.items[link]

    cdef int follow_total(self, Holders holders, Py_ssize_t slot, Resources total) except -1:
        if holders is not None:
            holders.read(slot, total)
            if holders.listed > holders.most_listed:
                self.forget_sparse()
        return 0
