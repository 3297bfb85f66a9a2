#include "probe/path.h"

#include <string.h>

#include "probe/offer.h"
#include "survey/route.h"
#include "survey/survey.h"

enum { SMALLEST_MTU = 256, LARGEST_MTU = 4096 };

/* An address and the interface that holds it. */
struct ip_end {
    const struct fingerprint *node;
    const struct interface *interface;
    struct address address;
};

static const struct interface *holder(const struct fingerprint *node, const struct address *address)
{
    for (int32_t i = 0; i < node->interface_count; i++) {
        for (int32_t a = 0; a < node->interfaces[i].address_count; a++) {
            if (address_equal(&node->interfaces[i].addresses[a], address))
                return &node->interfaces[i];
        }
    }
    return NULL;
}

static bool is_unicast(const struct ip_end *end)
{
    const struct address *address = &end->address;
    return end->interface && end->interface->name && address_is_routable(address) &&
           address->bytes[0] < (address->family == 4 ? 224 : 255);
}

/* Traffic that leaves by another interface, as by the default route, is not on this network. An
 * address on a dummy interface is there to be reached by any. */
static bool is_way_out(const struct ip_end *end, const char *device)
{
    const char *kind = end->interface->kind;
    return (device && strcmp(device, end->interface->name) == 0) ||
           (kind && strcmp(kind, "dummy") == 0);
}

/* RoCE, unlike TCP, is tied to the interface, and takes a route by it that is not the best. */
static enum route_answer recorded_route(const struct ip_end *from, const struct ip_end *to,
                                        bool tied)
{
    const struct route_result result =
        route_lookup(from->node, (struct route_query){&to->address, &from->address,
                                                      tied ? from->interface->name : NULL});
    return result.answer == ROUTE_FOUND && !is_way_out(from, result.route->dev) ? ROUTE_NONE
                                                                                : result.answer;
}

static enum outcome check_routes(struct kernel_routes *routes, const struct ip_end *here,
                                 const struct ip_end *there, bool tied)
{
    if (!is_unicast(here) || !is_unicast(there) || here->address.family != there->address.family)
        return OUTCOME_NOT_TRIED;
    if (holder(there->node, &here->address) || recorded_route(there, here, tied) == ROUTE_NONE)
        return OUTCOME_NO_ROUTE;
    char device[IF_NAMESIZE];
    const enum way way = kernel_route(routes, &here->address, &there->address, device);
    if (way == WAY_UNKNOWN)
        return OUTCOME_NOT_TRIED;
    if (way == WAY_OUT && is_way_out(here, device))
        return OUTCOME_UNKNOWN;
    return tied && way != WAY_LOCAL && recorded_route(here, there, true) == ROUTE_FOUND
               ? OUTCOME_UNKNOWN
               : OUTCOME_NO_ROUTE;
}

static struct ip_end tcp_end(const struct fingerprint *node, struct place place)
{
    if (place.item >= node->interface_count ||
        place.part >= node->interfaces[place.item].address_count)
        return (struct ip_end){0};
    const struct interface *interface = &node->interfaces[place.item];
    return (struct ip_end){node, interface, interface->addresses[place.part]};
}

enum outcome path_for_tcp(struct kernel_routes *routes, struct party self, struct party peer,
                          struct test test, struct tcp_path *path)
{
    const struct ip_end here = tcp_end(self.fingerprint, test.from);
    const struct ip_end there = tcp_end(peer.fingerprint, test.to);
    *path = (struct tcp_path){here.address, there.address, peer.endpoints->token,
                              peer.endpoints->tcp_port};
    return path->port ? check_routes(routes, &here, &there, false) : OUTCOME_NOT_TRIED;
}

struct rdma_end {
    const struct fingerprint *node;
    const struct port_endpoint *offered;
    const struct port *port; /* NULL if there is none, or it is not open */
};

static struct rdma_end rdma_end(struct party party, size_t position)
{
    struct rdma_end end = {.node = party.fingerprint};
    const struct hca *hca = NULL;
    if (position < party.endpoints->port_count && party.endpoints->ports[position].queue_count) {
        end.offered = &party.endpoints->ports[position];
        end.port = offered_port(end.node, end.offered, &hca);
    }
    return end;
}

/* Takes the first partition that joins the two: one that at least one is a full member of. */
static enum outcome choose_queues(const struct rdma_end *here, const struct rdma_end *there,
                                  struct rdma_path *path)
{
    const int32_t mtu = here->port->mtu < there->port->mtu ? here->port->mtu : there->port->mtu;
    if (mtu < SMALLEST_MTU || mtu > LARGEST_MTU)
        return OUTCOME_NOT_TRIED;
    path->mtu = (uint16_t)mtu;
    for (uint8_t q = 0; q < here->offered->queue_count; q++) {
        for (size_t r = 0; r < there->offered->queue_count; r++) {
            const uint16_t ours = here->offered->queues[q].pkey;
            const uint16_t theirs = there->offered->queues[r].pkey;
            if (((ours ^ theirs) & PKEY_PARTITION_MASK) == 0 &&
                (ours | theirs) & PKEY_FULL_MEMBER) {
                path->queue = q;
                path->number = there->offered->queues[r].number;
                return OUTCOME_UNKNOWN;
            }
        }
    }
    return OUTCOME_NO_ROUTE;
}

static enum outcome address_infiniband(const struct rdma_end *here, const struct rdma_end *there,
                                       struct rdma_path *path)
{
    if (here->offered->needs_grh != there->offered->needs_grh || !lid_is_valid(there->port->lid))
        return OUTCOME_NOT_TRIED;
    path->lid = (uint16_t)there->port->lid;
    path->global = here->offered->needs_grh;
    if (path->global)
        memcpy(path->gid, there->offered->gid, sizeof path->gid);
    return here->port->subnet_prefix == there->port->subnet_prefix ? OUTCOME_UNKNOWN
                                                                   : OUTCOME_NO_ROUTE;
}

static struct ip_end gid_end(const struct fingerprint *node, const struct gid *gid)
{
    const struct address address = address_from_gid(gid->gid);
    return (struct ip_end){node, holder(node, &address), address};
}

static enum outcome address_roce(struct kernel_routes *routes, const struct rdma_end *here,
                                 const struct rdma_end *there, struct test test,
                                 struct rdma_path *path)
{
    if (test.from.part >= here->port->gid_count || test.to.part >= there->port->gid_count)
        return OUTCOME_NOT_TRIED;
    const struct gid *ours = &here->port->gids[test.from.part];
    const struct gid *theirs = &there->port->gids[test.to.part];
    if (ours->type != theirs->type || ours->index < 0 || ours->index > UINT8_MAX)
        return OUTCOME_NOT_TRIED;
    path->global = true;
    path->gid_index = (uint8_t)ours->index;
    memcpy(path->gid, theirs->gid, sizeof path->gid);
    const struct ip_end from = gid_end(here->node, ours), to = gid_end(there->node, theirs);
    return check_routes(routes, &from, &to, true);
}

enum outcome path_for_rdma(struct kernel_routes *routes, struct party self, struct party peer,
                           struct test test, struct rdma_test *out)
{
    *out = (struct rdma_test){.token = peer.endpoints->token, .port = test.from.item};
    const struct rdma_end here = rdma_end(self, test.from.item);
    if (!here.port)
        return OUTCOME_NOT_TRIED;
    const bool infiniband = here.port->link_layer == LINK_INFINIBAND;
    const size_t tries = infiniband && test.flags & TEST_ANY_PORT ? peer.endpoints->port_count : 1;
    enum outcome outcome = OUTCOME_NOT_TRIED;
    for (size_t i = 0; i < tries; i++) {
        /* The likeliest port goes first, since the first to answer is the one that is measured. */
        const struct rdma_end there =
            rdma_end(peer, tries > 1 ? (test.to.item + i) % tries : test.to.item);
        if (!there.port || there.port->link_layer != here.port->link_layer)
            continue;
        struct rdma_path path = {0};
        outcome = infiniband ? address_infiniband(&here, &there, &path)
                             : address_roce(routes, &here, &there, test, &path);
        if (outcome == OUTCOME_UNKNOWN)
            outcome = choose_queues(&here, &there, &path);
        if (outcome == OUTCOME_UNKNOWN)
            out->paths[out->path_count++] = path;
    }
    return out->path_count ? OUTCOME_UNKNOWN : outcome;
}
