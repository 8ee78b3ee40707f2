# The selector, and the agents that can reach a task's volumes. No start or stop changes these.

cdef Reason NOT_SELECTED = Reason(
    "selector", 30, "its selector matches no {agent} that it tolerates", sets_the_scope=True
)
cdef Reason OUT_OF_REACH = Reason(
    "volume", 60, "its volume is out of reach of the {agents} {which}"
)


cdef int add_selectors(Filter made, Masks masks, TaskBase task) except -1:
    if task.selector is not None:
        made.require(masks.matching(task.selector), NOT_SELECTED)
    for selector in task.facts.volumes:
        made.require(masks.matching(selector), OUT_OF_REACH)
    return 0
