# Piles: a Resources taken apart, so that each of many conversions costs only what it touches.
# Uses matching.pxi.


@cython.final
cdef class Piles:
    def __cinit__(self, Resources resources not None):
        self.by_likeness = {}
        self.put(resources)

    cdef int put(self, Resources resources) except -1:
        cdef Packed single
        cdef Py_ssize_t i
        for i in range(resources.length):
            single = new_draft(Resources, 1)
            append_run(single, resources.entries + i, resources.entries + i + 1)
            key = likeness(resources.entries + i, unallocating, None)
            self.by_likeness.setdefault(key, []).append(single)

    cdef Resources lift(self, tuple samples):
        """Remove and return what is like anything in `samples`, whatever its allocation role."""
        cdef Builder lifted = new_builder()
        cdef Resources sample
        cdef Py_ssize_t i
        for sample in samples:
            for i in range(sample.length):
                key = likeness(sample.entries + i, unallocating, None)
                for single in self.by_likeness.pop(key, ()):
                    lifted.add_all(<Packed>single)
        return <Resources>lifted.finish(Resources)

    cdef Resources gathered(self):
        return Resources.sum([single for pile in self.by_likeness.values() for single in pile])


cdef Resources converted(Resources resources, tuple conversions):
    for conversion in conversions:
        if not hasattr(type(conversion), "_applied_to"):
            raise wrong_type("what is applied", "a Conversion", conversion)
    if min(resources.length, len(conversions)) <= FEW_TO_SCAN:
        for conversion in conversions:
            resources = conversion._applied_to(resources)
        return resources
    cdef Piles piles = Piles(resources)
    for conversion in conversions:
        touched = piles.lift((conversion.consumed, conversion.converted))
        piles.put(conversion._applied_to(touched))
    return piles.gathered()
