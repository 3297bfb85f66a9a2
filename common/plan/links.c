#include "plan/log.h"

enum { MAX_LINKS_OF_LANE = 32 };

uint32_t way_between(const struct probe_log *log, uint32_t from, uint32_t to)
{
    FOR_EACH_WAY (way, log, from) {
        if (way_to(log, way) == to)
            return way;
    }
    return NONE;
}

/* A node that lacks a rail may lack just the one that could answer. */
static bool can_aim_at(const struct probe_log *log, const struct lane *from, const struct lane *to)
{
    const struct segment *target = &log->segments[to->segment];
    return from->segment == to->segment || target->width == log->networks[target->network].width;
}

static bool has_room(const struct probe_log *log, const struct lane *lane)
{
    const struct probe_node *node = &log->nodes[lane->rank];
    return !node->silent && node->entry_count < MAX_TESTS && lane->link_count < MAX_LINKS_OF_LANE;
}

bool link_add(struct probe_log *log, uint32_t a, uint32_t b)
{
    struct lane *ends[2] = {&log->lanes[a], &log->lanes[b]};
    const struct link link = {
        .lanes = {a, b},
        .next_way = {ends[0]->first_way, ends[1]->first_way},
        .wanted = {can_aim_at(log, ends[0], ends[1]), can_aim_at(log, ends[1], ends[0])},
    };
    if (ends[0]->rank == ends[1]->rank || !has_room(log, ends[0]) || !has_room(log, ends[1]) ||
        (!link.wanted[0] && !link.wanted[1]))
        return false;
    if (log->link_count % LINKS_IN_CHUNK == 0)
        *ARENA_APPEND(log->arena, log->link_chunks, log->chunk_count) =
            ARENA_NEW(log->arena, struct link, LINKS_IN_CHUNK);
    *link_at(log, log->link_count) = link;
    for (uint32_t end = 0; end < 2; end++) {
        ends[end]->first_way = log->link_count * 2 + end;
        ends[end]->link_count++;
        log->nodes[ends[end]->rank].entry_count++;
    }
    log->link_count++;
    return true;
}

bool way_failed(const struct probe_log *log, uint32_t way)
{
    return outcome_failed(link_at(log, way / 2)->outcomes[way % 2]) &&
           !log->nodes[log->lanes[way_to(log, way)].rank].silent;
}

static bool either_is(const struct link *link, enum outcome outcome)
{
    return link->outcomes[0] == outcome || link->outcomes[1] == outcome;
}

enum link_state link_state(const struct probe_log *log, uint32_t number)
{
    const struct link *link = link_at(log, number);
    if ((link->outcomes[0] == OUTCOME_PASSED || !link->wanted[0]) &&
        (link->outcomes[1] == OUTCOME_PASSED || !link->wanted[1]))
        return LINK_PASSED;
    if (either_is(link, OUTCOME_NO_ROUTE))
        return LINK_NO_ROUTE;
    if (way_failed(log, number * 2) || way_failed(log, number * 2 + 1))
        return LINK_FAILED;
    return either_is(link, OUTCOME_NOT_TRIED) ? LINK_NOT_TRIED : LINK_UNSETTLED;
}

bool lane_has(const struct probe_log *log, uint32_t lane, enum link_state state)
{
    FOR_EACH_WAY (way, log, lane) {
        if (link_state(log, way / 2) == state)
            return true;
    }
    return false;
}

static struct address subnet_of(const struct fingerprint *node, const struct address *address)
{
    for (int32_t i = 0; i < node->interface_count; i++) {
        const struct interface *interface = &node->interfaces[i];
        for (int32_t a = 0; a < interface->address_count; a++) {
            if (address_equal(&interface->addresses[a], address))
                return address_network(&interface->addresses[a]);
        }
    }
    return (struct address){0};
}

struct lane_facts lane_facts(const struct probe_log *log, uint32_t lane)
{
    const uint32_t rank = log->lanes[lane].rank;
    const struct place place = log->lanes[lane].place;
    const struct fingerprint *node = log->members[rank].fingerprint;
    struct lane_facts facts = {0};
    struct endpoints endpoints;
    if (!lane_network(log, lane)->rdma) {
        facts.interface = &node->interfaces[place.item];
        facts.address = facts.interface->addresses[place.part];
        facts.subnet = address_network(&facts.address);
        facts.mtu = facts.interface->mtu;
    } else if (endpoints_read(log->endpoints[rank], &endpoints)) {
        facts.hca = &node->hcas[endpoints.ports[place.item].hca];
        facts.port = &facts.hca->ports[endpoints.ports[place.item].port];
        facts.mtu = facts.port->mtu;
        if (!lane_network(log, lane)->infiniband) {
            facts.address = address_from_gid(facts.port->gids[place.part].gid);
            facts.subnet = subnet_of(node, &facts.address);
        }
    }
    return facts;
}

const char *lane_name(struct arena *arena, const struct probe_log *log, uint32_t lane)
{
    const struct lane_facts facts = lane_facts(log, lane);
    if (facts.hca)
        return arena_printf(arena, "%s port %d", facts.hca->name, facts.port->number);
    return facts.interface ? facts.interface->name : "";
}
