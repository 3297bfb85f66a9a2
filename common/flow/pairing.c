/* How each library joins its picks on two nodes. */
#include <string.h>

#include "flow/flow.h"
#include "survey/route.h"
#include "util/arena.h"

enum { UNMATCHED = MAX_PICKS };

static uint32_t pair_each(struct flow_end from, struct flow_end to, struct flow *flows)
{
    for (uint32_t i = 0; i < to.picks->count; i++)
        flows[i] = flow_make(from.node, NULL, to.node, to.picks->picks[i]);
    return to.picks->count;
}

static uint32_t pair_in_order(struct flow_end from, struct flow_end to, struct flow *flows)
{
    const uint32_t count = pair_each(from, to, flows);
    for (uint32_t i = 0; i < count && i < from.picks->count; i++) {
        const struct pick own = from.picks->picks[i];
        /* Otherwise the fault is this end's, and shows in the flow that leads here. */
        const bool sound = !address_is_link_local(own.address) && !address_is_loopback(own.address);
        if (sound && flows[i].outlook < OUTLOOK_LINK_LOCAL &&
            own.address->family != flows[i].to.address->family)
            flows[i] = (struct flow){own, flows[i].to, OUTLOOK_FAMILIES};
    }
    return count;
}

static uint32_t pair_any(struct flow_end from, struct flow_end to, struct flow *flows)
{
    for (uint32_t i = 0; i < to.picks->count && (i == 0 || flows->outlook != OUTLOOK_DIRECT); i++) {
        const struct flow flow = flow_make(from.node, NULL, to.node, to.picks->picks[i]);
        if (i == 0 || flow.outlook < flows->outlook)
            *flows = flow;
    }
    return 1;
}

static bool is_public(const struct address *address)
{
    static const struct address private[] = {
        {4, 8, {10}}, {4, 12, {172, 16}}, {4, 16, {192, 168}}, {4, 16, {169, 254}}};
    for (size_t i = 0; i < COUNT_OF(private); i++)
        if (address_within(address, &private[i]))
            return false;
    return true;
}

/* How much Open MPI likes a pair; 0 if it would not use it. */
typedef uint8_t weigher(const struct fingerprint *node, struct pick own, struct pick peer);
enum { HEAVIEST = 4 };

static uint8_t weigh_by_range(const struct fingerprint *node, struct pick own, struct pick peer)
{
    (void)node;
    return (uint8_t)(1 + address_within(peer.address, own.address) +
                     2 * (is_public(own.address) && is_public(peer.address)));
}

static uint8_t weigh_by_route(const struct fingerprint *node, struct pick own, struct pick peer)
{
    if (address_equal(own.address, peer.address))
        return 2;
    struct pick twin;
    if (address_is_loopback(peer.address) || library_find_address(node, peer.address, &twin))
        return 0;
    const struct route_result result =
        route_lookup(node, (struct route_query){.to = peer.address, .from = own.address});
    if (!result.route)
        return result.answer == ROUTE_UNKNOWN && address_within(peer.address, own.address) ? 2 : 0;
    if (!result.route->dev || strcmp(result.route->dev, own.interface->name) != 0)
        return 0;
    return result.route->via.family ? 1 : 2;
}

/* Open MPI searches for the most pairs, and then for the heaviest. Taking the heaviest that is left
 * gives the same, except among interfaces that could serve several peers' equally. */
static void match(struct flow_end from, struct flow_end to, weigher *weigh, uint8_t *partners)
{
    uint8_t weights[MAX_PICKS][MAX_PICKS];
    bool taken[MAX_PICKS] = {false};
    for (uint32_t i = 0; i < from.picks->count; i++) {
        partners[i] = UNMATCHED;
        for (uint32_t k = 0; k < to.picks->count; k++)
            weights[i][k] = weigh(from.node, from.picks->picks[i], to.picks->picks[k]);
    }
    for (uint8_t weight = HEAVIEST; weight > 0; weight--) {
        for (uint32_t i = 0; i < from.picks->count; i++) {
            for (uint8_t k = 0; partners[i] == UNMATCHED && k < to.picks->count; k++) {
                if (!taken[k] && weights[i][k] == weight) {
                    partners[i] = k;
                    taken[k] = true;
                }
            }
        }
    }
}

/* Open MPI 4 hands the matched addresses to its interfaces in turn, whichever they were matched
 * with: after one that has no partner, each sends from the wrong address. */
static uint32_t pair_matched(struct flow_end from, struct flow_end to, enum pairing pairing,
                             struct flow *flows)
{
    uint8_t partners[MAX_PICKS];
    match(from, to, pairing == PAIR_BY_RANGE ? weigh_by_range : weigh_by_route, partners);
    uint32_t count = 0;
    for (uint32_t i = 0; i < from.picks->count; i++) {
        if (partners[i] == UNMATCHED)
            continue;
        const struct pick *source = &from.picks->picks[pairing == PAIR_BY_RANGE ? count : i];
        flows[count++] = flow_make(from.node, source, to.node, to.picks->picks[partners[i]]);
    }
    if (count)
        return count;
    const enum outlook outlook =
        fingerprint_has_all_routes(from.node) ? OUTLOOK_NO_ROUTE : OUTLOOK_UNKNOWN;
    *flows = (struct flow){from.picks->picks[0], to.picks->picks[0], outlook};
    return 1;
}

uint32_t flows_between(enum library_id id, struct flow_end from, struct flow_end to,
                       struct flow flows[MAX_PICKS])
{
    const enum pairing pairing = libraries[id].pairing;
    if (!from.picks->count || !to.picks->count)
        return 0;
    if (pairing == PAIR_EACH)
        return pair_each(from, to, flows);
    if (pairing == PAIR_IN_ORDER)
        return pair_in_order(from, to, flows);
    if (pairing == PAIR_ANY)
        return pair_any(from, to, flows);
    return pair_matched(from, to, pairing, flows);
}
