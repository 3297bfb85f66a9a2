/* From a network's failed links to who is at fault. Lanes that reach each other, directly or
 * through others, form an island. A node is blamed only if it is an island by itself and fails
 * with several lanes of one other island; what that leaves is put down to the fabric. */
#include "plan/fault.h"
#include "util/intern.h"

struct verdicts {
    struct inquiry *inquiry;
    const struct probe_log *log;
    struct arena scratch;
    uint32_t first, count; /* the network's lanes; the arrays start at the first */
    uint32_t *parents;     /* a union-find forest of the islands */
    bool *alone, *blamed;
    struct intern bridges; /* the pairs of segments with a link that passed */
};

static uint32_t island(const struct verdicts *verdicts, uint32_t lane)
{
    uint32_t *parents = verdicts->parents, at = lane - verdicts->first;
    while (parents[at] != at)
        at = parents[at] = parents[parents[at]];
    return at;
}

static uint64_t segment_pair(const struct probe_log *log, uint32_t way)
{
    return (uint64_t)log->lanes[way_from(log, way)].segment << 32 |
           log->lanes[way_to(log, way)].segment;
}

static void find_islands(struct verdicts *verdicts)
{
    const struct probe_log *log = verdicts->log;
    for (uint32_t i = 0; i < verdicts->count; i++) {
        verdicts->parents[i] = i;
        verdicts->alone[i] = true;
    }
    for (uint32_t i = 0; i < verdicts->count; i++) {
        const uint32_t lane = verdicts->first + i;
        FOR_EACH_WAY (way, log, lane) {
            if (link_state(log, way / 2) != LINK_PASSED)
                continue;
            verdicts->alone[i] = false;
            const uint32_t joined = island(verdicts, way_to(log, way));
            verdicts->parents[joined] = island(verdicts, lane);
            const uint64_t pair = segment_pair(log, way);
            if (pair >> 32 != (uint32_t)pair)
                intern_add(&verdicts->bridges, &pair, sizeof pair);
        }
    }
}

/* The way that shows best what is wrong with a failed link: where nothing at all gets through in
 * one direction, that matters more than the size of packets in the other. */
static uint32_t telling_way(const struct probe_log *log, uint32_t way)
{
    const bool large = link_at(log, way / 2)->outcomes[way % 2] == OUTCOME_LARGE_LOST;
    return !way_failed(log, way) || (large && way_failed(log, way ^ 1)) ? way ^ 1 : way;
}

static bool loses_large(const struct probe_log *log, uint32_t way)
{
    return link_at(log, way / 2)->outcomes[telling_way(log, way) % 2] == OUTCOME_LARGE_LOST;
}

/* If a node is alone in its subnet and all that it fails with are in one other, the router between
 * them is as likely to be at fault. */
static bool are_witnesses(const struct verdicts *verdicts, uint32_t lane, uint32_t a, uint32_t b)
{
    const struct lane *lanes = verdicts->log->lanes;
    return island(verdicts, a) == island(verdicts, b) &&
           (verdicts->inquiry->network->infiniband || lanes[a].segment != lanes[b].segment ||
            lanes[a].segment == lanes[lane].segment);
}

/* A failed way out of LANE if it is to blame, else NONE. */
static uint32_t evidence_against(const struct verdicts *verdicts, uint32_t lane)
{
    const struct probe_log *log = verdicts->log;
    if (!verdicts->alone[lane - verdicts->first])
        return NONE;
    FOR_EACH_WAY (way, log, lane) {
        FOR_EACH_WAY (other, log, lane) {
            if (other != way && link_state(log, way / 2) == LINK_FAILED &&
                link_state(log, other / 2) == LINK_FAILED &&
                are_witnesses(verdicts, lane, way_to(log, way), way_to(log, other)))
                return way;
        }
    }
    return NONE;
}

static void add_lane(struct verdicts *verdicts, struct lane_list *list, uint32_t lane)
{
    *ARENA_APPEND(&verdicts->scratch, list->lanes, list->count) = lane;
}

static void blame_nodes(struct verdicts *verdicts, bool large)
{
    const struct probe_log *log = verdicts->log;
    struct lane_list groups[2] = {0};
    uint32_t example = NONE;
    for (uint32_t lane = verdicts->first; lane < verdicts->first + verdicts->count; lane++) {
        const uint32_t evidence = evidence_against(verdicts, lane);
        if (evidence == NONE || loses_large(log, evidence) != large)
            continue;
        verdicts->blamed[lane - verdicts->first] = true;
        add_lane(verdicts, &groups[0], lane);
        if (example == NONE)
            example = telling_way(log, evidence ^ 1);
        FOR_EACH_WAY (way, log, lane) {
            if (link_state(log, way / 2) == LINK_FAILED &&
                !verdicts->alone[way_to(log, way) - verdicts->first])
                add_lane(verdicts, &groups[1], way_to(log, way));
        }
    }
    if (example != NONE)
        fault_add(verdicts->inquiry, BLAME_NODES, groups, COUNT_OF(groups), example);
}

/* Failed links with no blamed end, by what lies between their lanes. */
enum divide { BETWEEN_ISLANDS, BETWEEN_SUBNETS, BETWEEN_PAIR, DIVIDE_COUNT };

static enum divide divide_of(const struct verdicts *verdicts, uint32_t way)
{
    const struct probe_log *log = verdicts->log;
    if (island(verdicts, way_from(log, way)) != island(verdicts, way_to(log, way)))
        return BETWEEN_ISLANDS;
    const uint64_t pair = segment_pair(log, way);
    const bool subnets = !verdicts->inquiry->network->infiniband && pair >> 32 != (uint32_t)pair &&
                         !log->segments[pair >> 32].pointwise;
    return subnets && intern_find(&verdicts->bridges, &pair, sizeof pair) == INTERN_NONE
               ? BETWEEN_SUBNETS
               : BETWEEN_PAIR;
}

static uint32_t group_key(const struct verdicts *verdicts, enum divide divide, uint32_t lane)
{
    return divide == BETWEEN_ISLANDS ? island(verdicts, lane) : verdicts->log->lanes[lane].segment;
}

static bool accepts_any(const struct probe_log *log, uint32_t lane)
{
    FOR_EACH_WAY (way, log, lane) {
        if (link_at(log, way / 2)->outcomes[(way ^ 1) % 2] == OUTCOME_PASSED)
            return true;
    }
    return false;
}

static void blame_all(struct verdicts *verdicts, const struct lane_list *singles, uint32_t count,
                      uint32_t example)
{
    struct lane_list groups[2] = {0};
    for (uint32_t i = 0; i < count; i++) {
        add_lane(verdicts, &groups[0], singles[i].lanes[0]);
        if (!accepts_any(verdicts->log, singles[i].lanes[0]))
            add_lane(verdicts, &groups[1], singles[i].lanes[0]);
    }
    const bool some = groups[1].count && groups[1].count < count;
    fault_add(verdicts->inquiry, BLAME_ALL, groups, some ? 2 : 1, example);
}

static void blame_groups(struct verdicts *verdicts, enum divide divide, const uint32_t *ways,
                         uint32_t way_count)
{
    struct intern keys = {.arena = &verdicts->scratch};
    for (uint32_t i = 0; i < way_count * 2; i++) {
        const uint32_t key =
            group_key(verdicts, divide, way_from(verdicts->log, ways[i / 2] ^ i % 2));
        intern_add(&keys, &key, sizeof key);
    }
    struct lane_list *groups = ARENA_NEW(&verdicts->scratch, struct lane_list, keys.count);
    uint32_t members = 0;
    for (uint32_t i = 0; i < verdicts->count; i++) {
        const uint32_t key = group_key(verdicts, divide, verdicts->first + i);
        const uint32_t group = intern_find(&keys, &key, sizeof key);
        if (group != INTERN_NONE && !verdicts->blamed[i]) {
            add_lane(verdicts, &groups[group], verdicts->first + i);
            members++;
        }
    }
    const uint32_t example = telling_way(verdicts->log, ways[0]);
    if (divide == BETWEEN_ISLANDS && members == keys.count && members > 2)
        blame_all(verdicts, groups, keys.count, example);
    else
        fault_add(verdicts->inquiry, BLAME_GROUPS, groups, keys.count, example);
}

static void blame_fabric(struct verdicts *verdicts, bool large)
{
    const struct probe_log *log = verdicts->log;
    uint32_t *ways[DIVIDE_COUNT] = {0}, counts[DIVIDE_COUNT] = {0};
    for (uint32_t i = 0; i < verdicts->count; i++) {
        FOR_EACH_WAY (way, log, verdicts->first + i) {
            const uint32_t peer = way_to(log, way) - verdicts->first;
            if (peer < i || verdicts->blamed[i] || verdicts->blamed[peer] ||
                link_state(log, way / 2) != LINK_FAILED || loses_large(log, way) != large)
                continue;
            const enum divide divide = divide_of(verdicts, way);
            *ARENA_APPEND(&verdicts->scratch, ways[divide], counts[divide]) = way;
        }
    }
    for (enum divide divide = BETWEEN_ISLANDS; divide < BETWEEN_PAIR; divide++) {
        if (counts[divide])
            blame_groups(verdicts, divide, ways[divide], counts[divide]);
    }
    struct lane_list *pairs = NULL;
    uint32_t pair_count = 0;
    for (uint32_t i = 0; i < counts[BETWEEN_PAIR]; i++)
        pair_append(&verdicts->scratch, log, &pairs, &pair_count, ways[BETWEEN_PAIR][i]);
    if (ways[BETWEEN_PAIR])
        fault_add(verdicts->inquiry, BLAME_PAIRS, pairs, pair_count,
                  telling_way(log, ways[BETWEEN_PAIR][0]));
}

void blame_failures(struct inquiry *inquiry)
{
    const uint32_t count = inquiry->network->count;
    struct verdicts verdicts = {
        .inquiry = inquiry, .log = inquiry->log, .first = inquiry->network->first, .count = count};
    verdicts.parents = ARENA_NEW(&verdicts.scratch, uint32_t, count);
    verdicts.alone = ARENA_NEW(&verdicts.scratch, bool, count);
    verdicts.blamed = ARENA_NEW(&verdicts.scratch, bool, count);
    verdicts.bridges.arena = &verdicts.scratch;
    find_islands(&verdicts);
    blame_nodes(&verdicts, false);
    blame_nodes(&verdicts, true);
    blame_fabric(&verdicts, false);
    blame_fabric(&verdicts, true);
    arena_free(&verdicts.scratch);
}
