/* The lead's picture of the job: who can be probed where, what was asked, and what came of it.
 *
 * A lane is one node's place on a network: an address for TCP, a port for RDMA. A segment is the
 * lanes in one subnet or, on InfiniBand, those of nodes whose ports are laid out alike. A network
 * is the segments that ought to reach each other, such as one rail. Probes never leave a network,
 * so rails that are cut off from each other by design raise no alarm. A link is two lanes that are
 * tried against each other. */
#ifndef FABRIC_CHECK_PLAN_LOG_H
#define FABRIC_CHECK_PLAN_LOG_H

#include "plan/plan.h"
#include "probe/codec.h"

#define NONE UINT32_MAX

struct lane {
    uint32_t rank, segment;
    uint32_t first_way; /* the list of the ways out of it */
    struct place place;
    uint8_t link_count;
    bool followed_up;
};

struct segment {
    uint32_t network;
    uint32_t first, count; /* its lanes */
    uint8_t width;         /* on InfiniBand, how many ports its nodes have in this subnet */
    bool pointwise;        /* a /30, /31 or /32, which says nothing of who else is near */
};

struct network {
    uint32_t first, count;                 /* its lanes, by segment and then by rank */
    uint32_t first_segment, segment_count; /* segments are numbered in the order of the lanes */
    uint8_t width;                         /* the greatest of its segments' */
    bool rdma, infiniband, fabric, crossings_cut;
};

/* A way is a link in one direction: the link's number times two, plus the end that it starts at. */
struct link {
    uint32_t lanes[2];
    uint32_t next_way[2];
    uint8_t outcomes[2];
    bool wanted[2]; /* between unlike InfiniBand nodes, only towards one that has every rail */
};

enum link_state { LINK_PASSED, LINK_FAILED, LINK_NO_ROUTE, LINK_NOT_TRIED, LINK_UNSETTLED };

struct probe_node {
    uint32_t first_entry, entry_count; /* its part of the latest round */
    uint32_t first_lane, lane_count;   /* in `lanes_by_node` */
    bool silent; /* it owes an answer to a light round, so failing to reach it proves nothing */
};

enum stage { STAGE_START, STAGE_LIGHT, STAGE_FOLLOW_UP, STAGE_DEEP, STAGE_OVER };

enum { LINKS_IN_CHUNK = 256 };

struct probe_log {
    struct arena *arena;
    const struct member *members; /* a copy: lanes point into these very fingerprints */
    const struct bytes *endpoints;
    struct probe_node *nodes;
    struct lane *lanes;
    uint32_t *lanes_by_node;
    struct segment *segments;
    struct network *networks;
    struct link **link_chunks;
    uint32_t node_count, lane_count, network_count, link_count, chunk_count;
    uint32_t unopened_ports, foreign_ports, absent_nodes;
    bool interfaces_cut;
    enum stage stage;
    struct deep *deep; /* NULL unless asked for */

    /* The latest round. An entry is a way, or in a deep round the number of a measurement. */
    uint32_t *entries;
    struct test *tests;
    struct probe_order *orders;
    size_t entry_room, order_room;
};

static inline struct link *link_at(const struct probe_log *log, uint32_t number)
{
    return &log->link_chunks[number / LINKS_IN_CHUNK][number % LINKS_IN_CHUNK];
}

static inline uint32_t way_from(const struct probe_log *log, uint32_t way)
{
    return link_at(log, way / 2)->lanes[way % 2];
}

static inline uint32_t way_to(const struct probe_log *log, uint32_t way)
{
    return way_from(log, way ^ 1);
}

/* Visits the ways out of the lane numbered LANE. */
#define FOR_EACH_WAY(way, log, lane)                                 \
    for (uint32_t way = (log)->lanes[lane].first_way; (way) != NONE; \
         (way) = link_at((log), (way) / 2)->next_way[(way) % 2])

static inline const struct network *lane_network(const struct probe_log *log, uint32_t lane)
{
    return &log->networks[log->segments[log->lanes[lane].segment].network];
}

/* lanes.c: fills in the lanes, segments and networks. */
void lanes_find(struct probe_log *log, const struct survey *survey);

/* links.c */

/* The way from lane FROM to lane TO, or NONE. */
uint32_t way_between(const struct probe_log *log, uint32_t from, uint32_t to);

/* Links two lanes of one network that are not linked yet, and counts the link towards both nodes'
 * next round. False if one of them has its fill, or if they cannot be tried. */
bool link_add(struct probe_log *log, uint32_t a, uint32_t b);

enum link_state link_state(const struct probe_log *log, uint32_t number);

/* Whether WAY failed, towards a node that is known to have been listening. */
bool way_failed(const struct probe_log *log, uint32_t way);

bool lane_has(const struct probe_log *log, uint32_t lane, enum link_state state);

/* What a lane stands for in its node's fingerprint. */
struct lane_facts {
    const struct interface *interface; /* for TCP */
    const struct hca *hca;             /* for RDMA, with the port */
    const struct port *port;
    struct address address, subnet; /* of no family on InfiniBand */
    int32_t mtu;
};
struct lane_facts lane_facts(const struct probe_log *log, uint32_t lane);

/* Such as "eth0" or "mlx5_0 port 1". */
const char *lane_name(struct arena *arena, const struct probe_log *log, uint32_t lane);

/* light.c: each adds links. */
void light_link(struct probe_log *log);
void light_follow_up(struct probe_log *log, uint32_t failed_link);

/* orders.c */

/* Asks for a test along WAY, whose result is for ENTRY. */
void orders_request(struct buffer *requests, uint32_t entry, uint32_t way);

/* Makes REQUESTS the latest round, with FLAGS on each test, and frees them. */
void orders_make(struct probe_log *log, struct buffer *requests, uint8_t flags,
                 struct probe_round *round);

#endif
