#include "plan/draft.h"

#include <string.h>

struct draft_lane {
    uint64_t identity;
    uint32_t rank, segment;
    struct place place;
    bool duplicate;
};

struct draft_segment {
    uint32_t network; /* at first the number of its role */
    uint32_t count, number;
    uint8_t role, medium, width;
    bool fabric, pointwise;
};

struct sorting {
    struct arena *scratch;
    struct draft_lane *lanes;
    struct draft_segment *segments;
    uint32_t lane_count, segment_count, network_count;
};

static struct draft_segment *segment_at(const struct draft *draft, uint32_t number)
{
    return (struct draft_segment *)draft->segments.data + number;
}

static void add_to_segment(struct draft *draft, const struct found_lane *lane, uint32_t number)
{
    struct draft_segment *segment = segment_at(draft, number);
    segment->medium = (uint8_t)lane->role.medium;
    segment->width = lane->width;
    segment->pointwise = lane->pointwise;
    segment->fabric |= lane->fabric;
    if (lane->role.role > segment->role) {
        segment->role = (uint8_t)lane->role.role;
        segment->network = intern_add(&draft->role_keys, &lane->role, sizeof lane->role);
    }
    *(struct draft_lane *)buffer_extend(&draft->lanes, sizeof(struct draft_lane)) =
        (struct draft_lane){lane->identity, lane->rank, number, lane->place, false};
}

void draft_add(struct draft *draft, const struct found_lane *lane, const struct place *roce)
{
    /* A key has two segments, the second for RoCE. */
    const uint32_t known = draft->segment_keys.count;
    const uint32_t key = intern_add(&draft->segment_keys, &lane->segment, sizeof lane->segment);
    const struct draft_segment fresh[] = {{.network = NONE}, {.network = NONE}};
    if (key == known)
        buffer_append(&draft->segments, fresh, sizeof fresh);
    add_to_segment(draft, lane, key * 2);
    if (!roce)
        return;
    struct found_lane twin = *lane;
    twin.role.medium = MEDIUM_ROCE;
    twin.identity++;
    twin.place = *roce;
    add_to_segment(draft, &twin, key * 2 + 1);
}

static void mark_duplicates(const struct sorting *sorting)
{
    size_t size = 16;
    while (size < (size_t)sorting->lane_count * 2)
        size *= 2;
    uint32_t *table = ARENA_NEW(sorting->scratch, uint32_t, size); /* lanes' numbers plus one */
    for (uint32_t i = 0; i < sorting->lane_count; i++) {
        struct draft_lane *lane = &sorting->lanes[i];
        size_t at = (lane->identity ^ lane->identity >> 32) & (size - 1);
        while (table[at] && sorting->lanes[table[at] - 1].identity != lane->identity)
            at = (at + 1) & (size - 1);
        if (table[at])
            lane->duplicate = sorting->lanes[table[at] - 1].duplicate = true;
        else
            table[at] = i + 1;
    }
}

/* Two subnets that one node is in are two networks, whatever they are called elsewhere. */
static void settle_networks(struct sorting *sorting)
{
    const uint32_t roles = sorting->network_count;
    uint32_t *latest = ARENA_NEW(sorting->scratch, uint32_t, roles); /* lanes' numbers plus one */
    for (uint32_t i = 0; i < sorting->lane_count; i++) {
        const struct draft_lane *lane = &sorting->lanes[i];
        struct draft_segment *segment = &sorting->segments[lane->segment];
        if (lane->duplicate)
            continue;
        segment->count++;
        const uint32_t network = segment->network;
        if (network == NONE || (network < roles && latest[network] &&
                                sorting->lanes[latest[network] - 1].rank == lane->rank))
            segment->network = sorting->network_count++;
        else if (network < roles)
            latest[network] = i + 1;
    }
}

static void place_segments(const struct sorting *sorting, struct probe_log *log)
{
    log->network_count = sorting->network_count;
    log->networks = ARENA_NEW(log->arena, struct network, log->network_count);
    log->segments = ARENA_NEW(log->arena, struct segment, sorting->segment_count);
    for (uint32_t s = 0; s < sorting->segment_count; s++) {
        const struct draft_segment *segment = &sorting->segments[s];
        if (!segment->count)
            continue;
        struct network *network = &log->networks[segment->network];
        network->segment_count++;
        network->count += segment->count;
        network->width = segment->width > network->width ? segment->width : network->width;
        network->rdma = segment->medium != MEDIUM_TCP;
        network->infiniband = segment->medium == MEDIUM_INFINIBAND;
        network->fabric |= segment->fabric;
    }
    for (uint32_t n = 0, segments = 0; n < log->network_count; n++) {
        struct network *network = &log->networks[n];
        network->first = log->lane_count;
        network->first_segment = segments;
        log->lane_count += network->count;
        segments += network->segment_count;
        network->count = network->segment_count = 0;
    }
    for (uint32_t s = 0; s < sorting->segment_count; s++) {
        struct draft_segment *segment = &sorting->segments[s];
        if (!segment->count)
            continue;
        struct network *network = &log->networks[segment->network];
        segment->number = network->first_segment + network->segment_count++;
        log->segments[segment->number] = (struct segment){.network = segment->network,
                                                          .first = network->first + network->count,
                                                          .width = segment->width,
                                                          .pointwise = segment->pointwise};
        network->count += segment->count;
    }
}

static void place_lanes(const struct sorting *sorting, struct probe_log *log)
{
    log->lanes = ARENA_NEW(log->arena, struct lane, log->lane_count);
    log->lanes_by_node = ARENA_NEW(log->arena, uint32_t, log->lane_count);
    for (uint32_t i = 0, placed = 0; i < sorting->lane_count; i++) {
        const struct draft_lane *lane = &sorting->lanes[i];
        if (lane->duplicate)
            continue;
        const uint32_t number = sorting->segments[lane->segment].number;
        const uint32_t position = log->segments[number].first + log->segments[number].count++;
        log->lanes[position] = (struct lane){
            .rank = lane->rank, .segment = number, .first_way = NONE, .place = lane->place};
        struct probe_node *node = &log->nodes[lane->rank];
        if (!node->lane_count++)
            node->first_lane = placed;
        log->lanes_by_node[placed++] = position;
    }
}

void draft_finish(struct draft *draft, struct probe_log *log)
{
    struct sorting sorting = {
        .scratch = draft->segment_keys.arena,
        .lanes = (struct draft_lane *)draft->lanes.data,
        .segments = (struct draft_segment *)draft->segments.data,
        .lane_count = (uint32_t)(draft->lanes.size / sizeof(struct draft_lane)),
        .segment_count = draft->segment_keys.count * 2,
        .network_count = draft->role_keys.count,
    };
    mark_duplicates(&sorting);
    settle_networks(&sorting);
    place_segments(&sorting, log);
    place_lanes(&sorting, log);
    buffer_free(&draft->lanes);
    buffer_free(&draft->segments);
}
