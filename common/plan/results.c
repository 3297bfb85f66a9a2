#include "plan/fault.h"

#include <stdio.h>

#include "plan/deep.h"
#include "util/median.h"

/* Folds LANE into STATUS. */
static enum probe_status with_lane(const struct probe_log *log, uint32_t lane,
                                   enum probe_status status)
{
    if (lane_has(log, lane, LINK_FAILED))
        return PROBE_FAILED;
    return status == PROBE_NOT_TRIED && lane_has(log, lane, LINK_PASSED) ? PROBE_PASSED : status;
}

enum probe_status probe_tcp_status(const struct probe_log *log, uint32_t rank,
                                   const struct interface *interface, const struct address *address)
{
    enum probe_status status = PROBE_NOT_TRIED;
    for (uint32_t i = 0; log && rank < log->node_count && i < log->nodes[rank].lane_count; i++) {
        const uint32_t lane = log->lanes_by_node[log->nodes[rank].first_lane + i];
        const struct place place = log->lanes[lane].place;
        if (!lane_network(log, lane)->rdma &&
            &log->members[rank].fingerprint->interfaces[place.item] == interface &&
            (!address || address_equal(address, &interface->addresses[place.part])))
            status = with_lane(log, lane, status);
    }
    return status;
}

enum probe_status probe_rdma_status(const struct probe_log *log, uint32_t rank,
                                    const struct port *port)
{
    enum probe_status status = PROBE_NOT_TRIED;
    struct endpoints endpoints;
    if (!log || rank >= log->node_count || !endpoints_read(log->endpoints[rank], &endpoints))
        return status;
    for (uint32_t i = 0; i < log->nodes[rank].lane_count; i++) {
        const uint32_t lane = log->lanes_by_node[log->nodes[rank].first_lane + i];
        if (!lane_network(log, lane)->rdma)
            continue;
        const struct port_endpoint *offered = &endpoints.ports[log->lanes[lane].place.item];
        if (&log->members[rank].fingerprint->hcas[offered->hca].ports[offered->port] == port)
            status = with_lane(log, lane, status);
    }
    return status;
}

static void count_links(const struct probe_log *log, const struct network *network,
                        struct probe_network *out)
{
    uint32_t *const counts[] = {[LINK_PASSED] = &out->passed,
                                [LINK_FAILED] = &out->failed,
                                [LINK_NO_ROUTE] = &out->no_route,
                                [LINK_NOT_TRIED] = &out->not_tried,
                                [LINK_UNSETTLED] = &out->unknown};
    for (uint32_t lane = network->first; lane < network->first + network->count; lane++) {
        FOR_EACH_WAY (way, log, lane) {
            if (way % 2 == 0)
                ++*counts[link_state(log, way / 2)];
        }
    }
}

static void copy_measurements(struct arena *arena, const struct probe_log *log, uint32_t network,
                              struct probe_network *out)
{
    struct gauge gauge = log->deep->gauges[network];
    if (log->deep->stage == DEEP_SWEEP)
        gauge_settle(log->deep, &log->networks[network], &gauge);
    struct probe_measurement *copies = ARENA_NEW(arena, struct probe_measurement, gauge.count);
    uint32_t *round_trips = ARENA_NEW(arena, uint32_t, gauge.count);
    const bool *named = slow_lanes(arena, log, network);
    const uint32_t first = log->networks[network].first;
    uint32_t count = 0;
    for (uint32_t i = 0; i < gauge.count; i++) {
        const struct measurement *taken = &log->deep->measurements[gauge.first + i];
        if (!taken->taken)
            continue;
        /* Once a node is named, its other slow pairs are not measured again. */
        const bool explained =
            seems_slow(&gauge, taken) &&
            (named[way_from(log, taken->way) - first] || named[way_to(log, taken->way) - first]);
        round_trips[count] = taken->round_trip_ns;
        copies[count++] = (struct probe_measurement){
            log->lanes[way_from(log, taken->way)].rank, log->lanes[way_to(log, taken->way)].rank,
            taken->mbps, taken->round_trip_ns, explained || is_slow(&gauge, taken)};
    }
    out->measurements = copies;
    out->measurement_count = count;
    out->unmeasured = gauge.count - count;
    out->median_mbps = gauge.median_mbps;
    out->median_round_trip_ns = median(round_trips, count);
}

static void add_slow_fault(struct inquiry *inquiry, enum probe_blame blame,
                           const struct lane_list *groups, uint32_t group_count,
                           const struct measurement *example)
{
    struct probe_fault *fault = fault_add(inquiry, blame, groups, group_count, example->way);
    fault->symptom = PROBE_SLOW;
    fault->mbps = example->mbps;
    fault->one_way = false;
}

static void blame_slowness(struct inquiry *inquiry, uint32_t network)
{
    const struct probe_log *log = inquiry->log;
    const struct gauge *gauge = &log->deep->gauges[network];
    struct arena scratch = {0};
    const bool *slow = slow_lanes(&scratch, log, network);
    struct lane_list nodes[2] = {0}, *pairs = NULL;
    uint32_t pair_count = 0;
    const struct measurement *node_example = NULL, *pair_example = NULL;
    bool *paired = ARENA_NEW(&scratch, bool, log->link_count);
    for (uint32_t i = 0; i < gauge->count; i++) {
        const struct measurement *taken = &log->deep->measurements[gauge->first + i];
        if (!is_slow(gauge, taken))
            continue;
        const bool sender = slow[way_from(log, taken->way) - inquiry->network->first];
        const bool receiver = slow[way_to(log, taken->way) - inquiry->network->first];
        if (sender || receiver) {
            const uint32_t way = sender ? taken->way : taken->way ^ 1;
            struct lane_list *peers = &nodes[sender && receiver ? 0 : 1];
            *ARENA_APPEND(&scratch, nodes[0].lanes, nodes[0].count) = way_from(log, way);
            *ARENA_APPEND(&scratch, peers->lanes, peers->count) = way_to(log, way);
            node_example = node_example ? node_example : taken;
        } else if (!paired[taken->way / 2]) {
            paired[taken->way / 2] = true;
            pair_append(&scratch, log, &pairs, &pair_count, taken->way);
            pair_example = pair_example ? pair_example : taken;
        }
    }
    if (node_example)
        add_slow_fault(inquiry, BLAME_NODES, nodes, nodes[1].count ? 2 : 1, node_example);
    if (pair_example)
        add_slow_fault(inquiry, BLAME_PAIRS, pairs, pair_count, pair_example);
    arena_free(&scratch);
}

static uint32_t count_lone_ports(const struct probe_log *log)
{
    uint32_t count = 0;
    for (uint32_t lane = 0; lane < log->lane_count; lane++)
        count += !log->lanes[lane].link_count && lane_network(log, lane)->rdma;
    return count;
}

const struct probe_results *probe_results(struct arena *arena, const struct probe_log *log)
{
    uint32_t shared = 0;
    for (uint32_t n = 0; n < log->network_count; n++)
        shared += log->networks[n].count > 1;
    struct probe_network *networks = ARENA_NEW(arena, struct probe_network, shared);
    struct inquiry inquiry = {.arena = arena, .log = log};
    for (uint32_t n = 0, next = 0; n < log->network_count; n++) {
        const struct network *network = &log->networks[n];
        if (network->count < 2)
            continue;
        struct probe_network *summary = &networks[next++];
        *summary = (struct probe_network){.name = lane_name(arena, log, network->first),
                                          .rdma = network->rdma,
                                          .fabric = network->fabric,
                                          .crossings_cut = network->crossings_cut,
                                          .node_count = network->count};
        count_links(log, network, summary);
        inquiry.network = network;
        inquiry.summary = summary;
        if (summary->failed)
            blame_failures(&inquiry);
        if (log->deep && log->deep->gauges[n].count) {
            copy_measurements(arena, log, n, summary);
            blame_slowness(&inquiry, n);
        }
    }
    struct probe_results *results = ARENA_NEW(arena, struct probe_results, 1);
    *results = (struct probe_results){.networks = networks,
                                      .faults = inquiry.faults,
                                      .network_count = shared,
                                      .fault_count = inquiry.fault_count,
                                      .unopened_ports = log->unopened_ports,
                                      .foreign_ports = log->foreign_ports,
                                      .lone_ports = count_lone_ports(log),
                                      .absent_nodes = log->absent_nodes,
                                      .interfaces_cut = log->interfaces_cut,
                                      .deep = log->deep != NULL,
                                      .deep_sampled = log->deep && log->deep->sampled,
                                      .deep_cut = log->deep && log->deep->cut};
    return results;
}

struct rate_text rate_text(uint32_t mbps)
{
    struct rate_text out;
    if (mbps < 1000)
        snprintf(out.text, sizeof out.text, "%u Mb/s", mbps);
    else
        snprintf(out.text, sizeof out.text, "%.1f Gb/s", mbps / 1000.0);
    return out;
}
