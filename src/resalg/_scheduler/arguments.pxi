# Arguments that Python has read, in the form that the engine takes.

from resalg._core cimport exact_text
from resalg._ledger cimport Account, Mask, Store, attributes_to_remember, mask_of, open_account


cdef inline str checked_id(object agent_id):
    return exact_text(agent_id, "an agent's id")


cdef inline object checked_flags(object among):
    if among is None or type(among) is Selection:
        return among
    flags = np.asarray(among)
    if flags.ndim != 1 or flags.dtype != np.bool_ and len(flags):
        raise wrong_type("among", "a selector, or an array with a bool for each agent", among)
    return flags.astype(np.bool_, copy=False)


cdef inline Mask mask_in(Store store, object flags):
    if type(flags) is Selection:
        word = (<Selection>flags).bare_word
        if word and store.agents.find(word) >= 0 and word not in attributes_to_remember(store):
            raise TypeError(f"among takes a selector or a mask, not an agent's id: {shown(word)}")
        return scheduler_of(store).masks.selected((<Selection>flags).selector)
    return None if flags is None else mask_of(store.agents.by_slot(flags, "among"))


cdef Py_ssize_t MAX_LEVELS = 16  # each multiplies the trials


cdef list checked_levels(object same):
    """Attributes' names, from the widest domains to the narrowest."""
    if same is None or isinstance(same, str):
        same = () if same is None else (same,)
    if not isinstance(same, (list, tuple)):
        raise wrong_type("`same`", "an attribute's name, or a list of them", same)
    if len(same) > MAX_LEVELS:
        raise LimitExceeded(f"`same` may list {MAX_LEVELS} attributes")
    return [exact_text(name, "`same`") for name in same]


cdef inline Account account_in(Store store, str path):
    """Within a savepoint, since it may be new."""
    return None if path is None else open_account(store, path)


cdef object about_agent(object error, str agent_id):
    error.args = (f"agent {shown(agent_id)}: {error}",)
    return error


@cython.final
@cython.no_gc
cdef class Selection:
    # A selector that has been read, for `among`.

    cdef tuple selector
    cdef str bare_word  # if it begins with one, which may have been meant as an agent's id

    def __cinit__(self, tuple selector not None):
        self.selector = selector
        if selector and len(selector[0]) == 1 and selector[0][0][1] == "exists":
            self.bare_word = selector[0][0][0]
