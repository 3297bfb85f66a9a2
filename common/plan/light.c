/* Chooses the pairs for the light probes. */
#include "plan/log.h"

enum {
    CROSSINGS_OF_LANE = 4,    /* links that a lane takes on for the sake of other subnets */
    MAX_CROSSINGS = 65536,    /* in the whole job */
    LEAST_PAIRS_SEEN = 32768, /* of a network's subnets, before the rest are given up */
    CANDIDATES = 16,          /* lanes that are considered for being another peer */
};

static void link_ring(struct probe_log *log, const struct network *network)
{
    const uint32_t first = network->first, count = network->count, half = count / 2;
    for (uint32_t i = 0; i + 1 < count; i++)
        link_add(log, first + i, first + i + 1);
    if (count > 2)
        link_add(log, first + count - 1, first);
    for (uint32_t i = 0; half > 1 && i + half < count; i++)
        link_add(log, first + i, first + i + half);
}

struct crossing_side {
    const struct segment *segment;
    uint32_t used;
};

/* A segment's lanes take turns. */
static bool cross(struct probe_log *log, struct crossing_side *a, struct crossing_side *b)
{
    const uint32_t from = a->segment->first + a->used % a->segment->count;
    const uint32_t to = b->segment->first + b->used % b->segment->count;
    if (way_between(log, from, to) != NONE)
        return true;
    if (a->used >= a->segment->count * CROSSINGS_OF_LANE ||
        b->used >= b->segment->count * CROSSINGS_OF_LANE || !link_add(log, from, to))
        return false;
    a->used++;
    b->used++;
    return true;
}

/* Crosses every pair of subnets, the nearest first. Returns false if a bound left some out. */
static bool link_subnets(struct probe_log *log, const struct network *network, uint32_t most_links)
{
    struct arena scratch = {0};
    struct crossing_side *sides = ARENA_NEW(&scratch, struct crossing_side, network->segment_count);
    uint32_t count = 0;
    for (uint32_t s = 0; s < network->segment_count; s++) {
        const struct segment *segment = &log->segments[network->first_segment + s];
        if (!segment->pointwise)
            sides[count++].segment = segment;
    }
    bool whole = true;
    for (uint32_t distance = 1; distance <= count / 2; distance++) {
        if (log->link_count >= most_links ||
            distance * count > LEAST_PAIRS_SEEN + network->count * CROSSINGS_OF_LANE) {
            whole = false;
            break;
        }
        for (uint32_t s = 0; s < (distance * 2 == count ? distance : count); s++)
            whole &= cross(log, &sides[s], &sides[(s + distance) % count]);
    }
    arena_free(&scratch);
    return whole;
}

void light_link(struct probe_log *log)
{
    for (uint32_t n = 0; n < log->network_count; n++)
        link_ring(log, &log->networks[n]);
    const uint32_t most_links = log->link_count + MAX_CROSSINGS;
    for (uint32_t n = 0; n < log->network_count; n++) {
        struct network *network = &log->networks[n];
        if (network->segment_count > 1 && !link_subnets(log, network, most_links))
            network->crossings_cut = !network->infiniband;
    }
}

/* Links LANE to a new peer among COUNT lanes from FIRST, if possible one that is known to work. */
static bool link_another(struct probe_log *log, uint32_t lane, uint32_t first, uint32_t count)
{
    /* Lanes that fail side by side start their search far apart. */
    const uint32_t start = (uint32_t)(lane * UINT64_C(2654435761) % count);
    for (int choosy = 1; choosy >= 0; choosy--) {
        for (uint32_t i = 0; i < count && i < CANDIDATES; i++) {
            const uint32_t peer = first + (start + i) % count;
            if (way_between(log, lane, peer) == NONE &&
                (!choosy || lane_has(log, peer, LINK_PASSED)) && link_add(log, lane, peer))
                return true;
        }
    }
    return false;
}

/* One peer is from the subnet that was not reached and one from the lane's own, which tells a fault
 * of the node from one between the subnets. */
void light_follow_up(struct probe_log *log, uint32_t failed_link)
{
    for (uint32_t way = failed_link * 2; way < failed_link * 2 + 2; way++) {
        const uint32_t lane = way_from(log, way);
        if (log->lanes[lane].followed_up)
            continue;
        log->lanes[lane].followed_up = true;
        const struct network *network = lane_network(log, lane);
        const uint32_t near[] = {way_to(log, way), lane};
        for (size_t i = 0; i < COUNT_OF(near); i++) {
            const struct segment *segment = &log->segments[log->lanes[near[i]].segment];
            if (!link_another(log, lane, segment->first, segment->count))
                link_another(log, lane, network->first, network->count);
        }
    }
}
