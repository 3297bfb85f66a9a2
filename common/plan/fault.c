#include "plan/fault.h"
#include "util/median.h"

void pair_append(struct arena *arena, const struct probe_log *log, struct lane_list **groups,
                 uint32_t *count, uint32_t way)
{
    uint32_t *lanes = arena_copy(arena, link_at(log, way / 2)->lanes, 2 * sizeof *lanes);
    *ARENA_APPEND(arena, *groups, *count) = (struct lane_list){lanes, 2};
}

/* The segment that holds all of GROUP, or NONE. */
static uint32_t common_segment(const struct probe_log *log, const struct lane_list *group)
{
    const uint32_t segment = log->lanes[group->lanes[0]].segment;
    for (uint32_t i = 1; i < group->count; i++) {
        if (log->lanes[group->lanes[i]].segment != segment)
            return NONE;
    }
    return segment;
}

static struct probe_group describe_group(const struct inquiry *inquiry,
                                         const struct lane_list *group,
                                         const struct lane_list *other)
{
    const struct probe_log *log = inquiry->log;
    uint32_t *ranks = ARENA_NEW(inquiry->arena, uint32_t, group->count);
    for (uint32_t i = 0; i < group->count; i++)
        ranks[i] = log->lanes[group->lanes[i]].rank;
    sort_numbers(ranks, group->count);
    struct probe_group out = {.ranks = ranks};
    for (uint32_t i = 0; i < group->count; i++) {
        if (i == 0 || ranks[i] != ranks[out.count - 1])
            ranks[out.count++] = ranks[i];
    }
    const uint32_t segment = common_segment(log, group);
    if (segment != NONE && !log->segments[segment].pointwise &&
        segment != log->lanes[other->lanes[0]].segment)
        out.subnet = lane_facts(log, group->lanes[0]).subnet;
    return out;
}

static enum probe_symptom symptom_of(enum outcome outcome)
{
    switch (outcome) {
    case OUTCOME_REFUSED:
        return PROBE_REFUSED;
    case OUTCOME_STRANGER:
        return PROBE_STRANGER;
    case OUTCOME_LARGE_LOST:
        return PROBE_LARGE_LOST;
    default:
        return PROBE_TIMED_OUT;
    }
}

struct probe_fault *fault_add(struct inquiry *inquiry, enum probe_blame blame,
                              const struct lane_list *groups, uint32_t group_count, uint32_t way)
{
    const struct probe_log *log = inquiry->log;
    struct probe_group *described = ARENA_NEW(inquiry->arena, struct probe_group, group_count);
    for (uint32_t g = 0; g < group_count; g++)
        described[g] = describe_group(inquiry, &groups[g], &groups[(g + 1) % group_count]);

    const uint32_t from = way_from(log, way), to = way_to(log, way);
    const struct lane_facts sender = lane_facts(log, from), receiver = lane_facts(log, to);
    const int32_t mtu = sender.mtu < receiver.mtu ? sender.mtu : receiver.mtu;
    const uint8_t *outcomes = link_at(log, way / 2)->outcomes;
    struct probe_fault *fault = ARENA_APPEND(inquiry->arena, inquiry->faults, inquiry->fault_count);
    *fault = (struct probe_fault){
        .network = inquiry->summary,
        .symptom = symptom_of(outcomes[way % 2]),
        .blame = blame,
        .groups = described,
        .group_count = group_count,
        .from = log->lanes[from].rank,
        .to = log->lanes[to].rank,
        .device = lane_name(inquiry->arena, log, blame == BLAME_NODES ? groups[0].lanes[0] : to),
        .from_address = sender.address,
        .to_address = receiver.address,
        .mtu = mtu > 0 ? (uint32_t)mtu : 0,
        .one_way = outcomes[(way ^ 1) % 2] == OUTCOME_PASSED,
        .masks_differ = sender.subnet.length != receiver.subnet.length &&
                        (address_within(&sender.address, &receiver.subnet) ||
                         address_within(&receiver.address, &sender.subnet)),
        .mtus_differ = sender.mtu != receiver.mtu,
        .managers_differ =
            sender.port && receiver.port && sender.port->sm_lid != receiver.port->sm_lid,
    };
    return fault;
}
