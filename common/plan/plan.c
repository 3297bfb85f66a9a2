/* The order of the rounds, and the logging of their answers. */
#include "plan/deep.h"
#include "plan/log.h"

struct probe_log *probe_log_create(struct arena *arena, const struct survey *survey,
                                   const struct bytes *offers, bool deep)
{
    struct member *members = ARENA_NEW(arena, struct member, survey->node_count);
    FOR_EACH_NODE (node, survey)
        members[node->rank] = (struct member){node->name, node->fingerprint};
    struct probe_log *log = ARENA_NEW(arena, struct probe_log, 1);
    *log = (struct probe_log){.arena = arena,
                              .members = members,
                              .offers = offers,
                              .nodes = ARENA_NEW(arena, struct probe_node, survey->node_count),
                              .node_count = survey->node_count};
    if (survey->node_count < 2 || survey->settings->probes == PROBES_OFF) {
        log->stage = STAGE_OVER;
        return log;
    }
    endpoints_find(log, survey);
    if (deep && survey->settings->probes == PROBES_ALL)
        log->deep = deep_create(log);
    return log;
}

static void request_pair(const struct probe_log *log, struct buffer *requests, uint32_t number)
{
    for (uint32_t direction = number * 2; direction < number * 2 + 2; direction++) {
        if (pair_at(log, number)->wanted[direction % 2])
            orders_request(requests, direction, direction);
    }
}

static bool order_light(struct probe_log *log, struct buffer *requests, uint32_t ms_left,
                        struct probe_round *round)
{
    orders_make(log, requests, 0, round);
    round->work_ms = ms_left < LIGHT_MS ? ms_left : LIGHT_MS;
    for (uint32_t rank = 0; rank < log->node_count; rank++)
        log->nodes[rank].silent |= log->nodes[rank].entry_count > 0;
    return round->count > 0;
}

static bool plan_light(struct probe_log *log, uint32_t ms_left, struct probe_round *round)
{
    light_choose(log);
    if (log->deep)
        deep_choose(log);
    struct buffer requests = {0};
    for (uint32_t number = 0; ms_left && number < log->pair_count; number++)
        request_pair(log, &requests, number);
    return order_light(log, &requests, ms_left, round);
}

static bool is_worth_repeating(const struct probe_log *log, uint32_t number)
{
    const enum pair_state state = pair_state(log, number);
    const struct pair *pair = pair_at(log, number);
    return (state == PAIR_FAILED || state == PAIR_UNSETTLED) &&
           !log->nodes[log->endpoints[pair->endpoints[0]].rank].silent &&
           !log->nodes[log->endpoints[pair->endpoints[1]].rank].silent;
}

/* Tries each failure again, in case it was chance, and other peers, to find whose fault it is. */
static bool plan_follow_up(struct probe_log *log, uint32_t ms_left, struct probe_round *round)
{
    if (ms_left < LIGHT_MS)
        return false;
    for (uint32_t rank = 0; rank < log->node_count; rank++)
        log->nodes[rank].entry_count = 0;
    struct buffer requests = {0};
    const uint32_t known = log->pair_count;
    for (uint32_t number = 0; number < known; number++) {
        if (!is_worth_repeating(log, number))
            continue;
        request_pair(log, &requests, number);
        for (size_t end = 0; end < 2; end++)
            log->nodes[log->endpoints[pair_at(log, number)->endpoints[end]].rank].entry_count++;
    }
    if (!requests.size)
        return false;
    for (uint32_t number = 0; number < known; number++) {
        if (pair_state(log, number) == PAIR_FAILED)
            light_follow_up(log, number);
    }
    for (uint32_t number = known; number < log->pair_count; number++)
        request_pair(log, &requests, number);
    return order_light(log, &requests, ms_left, round);
}

bool probe_plan(struct probe_log *log, uint32_t ms_left, struct probe_round *round)
{
    if (log->stage == STAGE_START) {
        log->stage = STAGE_LIGHT;
        if (plan_light(log, ms_left, round))
            return true;
    }
    if (log->stage == STAGE_LIGHT) {
        log->stage = STAGE_FOLLOW_UP;
        if (plan_follow_up(log, ms_left, round))
            return true;
    }
    if (log->stage != STAGE_OVER && log->deep) {
        log->stage = STAGE_DEEP;
        if (deep_plan(log, ms_left, round))
            return true;
    }
    log->stage = STAGE_OVER;
    return false;
}

void probe_log_add(struct probe_log *log, uint32_t rank, struct bytes answer)
{
    if (rank >= log->node_count || log->stage == STAGE_START || log->stage == STAGE_OVER)
        return;
    struct probe_node *node = &log->nodes[rank];
    struct result results[MAX_TESTS];
    if (!node->entry_count || !answer_read(answer, results, node->entry_count))
        return;
    for (uint32_t i = 0; i < node->entry_count; i++) {
        const uint32_t entry = log->entries[node->first_entry + i];
        if (log->stage == STAGE_DEEP) {
            deep_add(log, entry, &results[i]);
            continue;
        }
        /* What has got through once is not blocked. */
        uint8_t *outcome = outcome_of(log, entry);
        if (*outcome != OUTCOME_PASSED)
            *outcome = (uint8_t)results[i].outcome;
    }
    node->entry_count = 0;
    node->silent = false;
}
