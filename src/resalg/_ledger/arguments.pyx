# Checks of the plain arguments that tasks, rules and agents are made from.


cpdef str optional_text(object value, str what):
    return None if value is None else exact_text(value, what)


cpdef int64_t whole_number(object value, str what, int64_t least, int64_t most) except? -1:
    if type(value) is bool or not PyIndex_Check(value):
        raise wrong_type(what, "an integer", value)
    number = PyNumber_Index(value)
    if number < least or number > most:
        raise InvalidResource(f"{what} must be from {least:,} to {most:,}, not {shown(number)}")
    return number


cpdef dict checked_labels(object labels):
    """A new dict of text, in order of key."""
    if labels is None:
        return {}
    if type(labels) is not dict and not isinstance(labels, Mapping):
        raise wrong_type("labels", "a mapping", labels)
    cdef list pairs = [
        (optional_text(key, "a label's key") or "", attribute_text(value))
        for key, value in labels.items()
    ]
    pairs.sort()
    return dict(pairs)
