/* What the files behind probe_results.h share. */
#ifndef FABRIC_CHECK_PLAN_FAULT_H
#define FABRIC_CHECK_PLAN_FAULT_H

#include "plan/log.h"
#include "plan/results.h"

/* The faults found so far, and the network that is being looked at. */
struct inquiry {
    struct arena *arena;
    const struct probe_log *log;
    struct probe_fault *faults;
    uint32_t fault_count;
    const struct network *network;
    const struct probe_network *summary;
};

struct lane_list {
    uint32_t *lanes; /* may repeat */
    uint32_t count;
};

/* fault.c: adds a fault that concerns GROUPS, and of which WAY is an example. */
struct probe_fault *fault_add(struct inquiry *inquiry, enum probe_blame blame,
                              const struct lane_list *groups, uint32_t group_count, uint32_t way);

/* Appends the two ends of WAY to GROUPS as one more group. */
void pair_append(struct arena *arena, const struct probe_log *log, struct lane_list **groups,
                 uint32_t *count, uint32_t way);

/* blame.c: adds the faults behind the network's failed links. */
void blame_failures(struct inquiry *inquiry);

#endif
