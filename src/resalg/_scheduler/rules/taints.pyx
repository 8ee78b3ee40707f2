# Taints: an agent refuses a task that doesn't tolerate them all. No start or stop changes that.

cdef Reason CORDONED = Reason("cordoned", 10, "every {agent} is cordoned", state="cordoned")
TAINTED = Reason(
    "taint", 20, "every {agent} has a taint that it doesn't tolerate", state="tainted"
)


cdef int add_taints(Filter made, Masks masks, tuple tolerations) except -1:
    if masks.attributes.agents.tainted:
        if untolerated(tolerations, (CORDON,)):
            made.require(masks.uncordoned(), CORDONED)
        made.require(masks.tolerated(tolerations), TAINTED)
    return 0
