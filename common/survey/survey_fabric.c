/* Which kind of port is the job's fabric, and which ports belong to it. */
#include "survey/survey_steps.h"

struct model {
    double gbps;        /* its fastest linked port in the job */
    bool default_route; /* it carries the default route on some node */
};

struct choice {
    struct survey *survey;
    struct model *models;
    bool *slot_linked;
    const struct port_view **slot_default; /* one that carries the default route, or NULL */
};

/* The linked candidates of one kind. */
struct standing {
    double fastest, total;
    uint32_t first_rank;
    bool linked;
    bool unrated;         /* one that may be a candidate has no known rate */
    bool unrated_default; /* likewise one that carries the default route */
};

/* What the port is meant to run at: a port that is down, slow or of unknown rate is what the same
 * port is on its peers, and one that is down everywhere is what its siblings are. */
static double rating(const struct choice *choice, const struct port_view *view)
{
    return choice->slot_linked[view->slot] ? choice->survey->slots[view->slot].gbps
                                           : choice->models[view->model].gbps;
}

static bool counts(const struct choice *choice, const struct port_view *view)
{
    if (view->role == ROLE_LEFT_OUT || view->kind == KIND_NONE)
        return false;
    if (choice->survey->settings->devices)
        return settings_match_port(choice->survey->settings->devices, view->hca->name,
                                   view->port->number);
    return view->kind != KIND_ETHERNET ||
           (rating(choice, view) >= LEAST_ETHERNET_GBPS && !view->default_route &&
            choice->survey->slots[view->slot].addressed);
}

static bool is_front_end(const struct choice *choice, const struct node_view *node,
                         const struct port_view *view)
{
    const struct model *model = &choice->models[view->model];
    if (!model->default_route || choice->survey->settings->devices)
        return false;
    FOR_EACH_PORT (other, node)
        if (other->model != view->model && model->gbps > 0 && rating(choice, other) > model->gbps &&
            counts(choice, other))
            return true;
    return false;
}

static void study_models(struct choice *choice)
{
    FOR_EACH_NODE (node, choice->survey) {
        FOR_EACH_PORT (view, node) {
            struct model *model = &choice->models[view->model];
            if (view->role == ROLE_LEFT_OUT)
                continue;
            model->default_route |= view->default_route;
            if (view->default_route)
                choice->slot_default[view->slot] = view;
            choice->slot_linked[view->slot] |= port_is_linked(view->port);
            if (port_is_linked(view->port) && view->port->gbps > model->gbps)
                model->gbps = view->port->gbps;
        }
    }
}

static bool share_subnet(const struct port_view *a, const struct port_view *b)
{
    return a->interface && a->interface->address && b->interface && b->interface->address &&
           address_within(a->interface->address, b->interface->address);
}

/* The port that carries the peers' default route does not become a fabric of its own, which they
 * would all lack, because one node has no default route or has it elsewhere. */
static void follow_peers_default(const struct choice *choice, struct node_view *node)
{
    bool has_default = false;
    FOR_EACH_INTERFACE (interface, node)
        has_default |= interface->default_route;
    for (uint32_t i = 0; i < node->port_count; i++) {
        struct port_view *view = &node->ports[i];
        const struct port_view *peer = choice->slot_default[view->slot];
        if (peer && (!has_default || share_subnet(view, peer)))
            view->default_route = true;
    }
}

/* Gives every candidate ROLE_FABRIC for now, and sums them up by kind. */
static void find_candidates(struct choice *choice, struct standing *standings)
{
    struct survey *survey = choice->survey;
    FOR_EACH_NODE (node, survey) {
        for (uint32_t i = 0; i < node->port_count; i++) {
            struct port_view *view = &node->ports[i];
            struct standing *standing = &standings[view->kind];
            const double gbps = rating(choice, view);
            const bool linked = view->role != ROLE_LEFT_OUT && port_is_linked(view->port);
            if (linked && gbps <= 0 && (view->kind != KIND_ETHERNET || view->addressed))
                *(view->kind == KIND_ETHERNET && view->default_route ? &standing->unrated_default
                                                                     : &standing->unrated) = true;
            if (!counts(choice, view) || is_front_end(choice, node, view))
                continue;
            view->role = ROLE_FABRIC;
            view->candidate = true;
            if (linked) {
                standing->first_rank = standing->linked ? standing->first_rank : node->rank;
                standing->linked = true;
                standing->total += gbps;
                standing->fastest = gbps > standing->fastest ? gbps : standing->fastest;
            }
        }
    }
}

static bool beats(const struct standing *a, const struct standing *b)
{
    if (a->fastest != b->fastest)
        return a->fastest > b->fastest;
    return a->total != b->total ? a->total > b->total : a->first_rank < b->first_rank;
}

static enum port_kind best_kind(const struct standing *standings)
{
    enum port_kind best = KIND_NONE;
    for (enum port_kind kind = KIND_INFINIBAND; kind != KIND_ETHERNET; kind++)
        if (standings[kind].linked && (!best || beats(&standings[kind], &standings[best])))
            best = kind;
    /* Ethernet loses a tie, and is never preferred to a fabric of unknown rate. */
    const struct standing *ethernet = &standings[KIND_ETHERNET];
    const bool faster = ethernet->fastest > standings[best].fastest && !standings[best].unrated;
    return ethernet->linked && (!best || faster) ? KIND_ETHERNET : best;
}

static bool is_default_port(const struct port_view *view)
{
    return view->role != ROLE_LEFT_OUT && view->kind == KIND_ETHERNET && view->default_route;
}

static bool most_have_fast_default_port(const struct choice *choice)
{
    uint32_t known = 0;
    uint32_t fast = 0;
    FOR_EACH_NODE (node, choice->survey) {
        bool has = false;
        FOR_EACH_PORT (view, node) {
            const double gbps = view->port->gbps > 0 ? view->port->gbps : rating(choice, view);
            has |=
                is_default_port(view) && port_is_linked(view->port) && gbps >= LEAST_ETHERNET_GBPS;
        }
        known += has || (node->hcas_known && node->fingerprint->route_count != UNKNOWN);
        fast += has;
    }
    return fast * 2 > known;
}

/* A card of a model that has no link anywhere in the job has no known rate. If it is all that the
 * node has for an Ethernet fabric, it is a fabric port that is down, not a card that is missing. */
static bool is_only_hope(const struct choice *choice, const struct port_view *view)
{
    return choice->survey->fabric == KIND_ETHERNET && !choice->survey->settings->devices &&
           view->role == ROLE_SIDE && view->kind == KIND_ETHERNET && view->addressed &&
           view->port->state == PORT_DOWN && rating(choice, view) <= 0;
}

static void settle_roles(const struct choice *choice, struct node_view *node, bool by_default_route)
{
    const struct survey *survey = choice->survey;
    bool has_kind = false;
    FOR_EACH_PORT (view, node)
        has_kind |= view->role == ROLE_FABRIC && view->kind == survey->fabric;
    for (uint32_t i = 0; i < node->port_count; i++) {
        struct port_view *view = &node->ports[i];
        /* A site may name ports of two kinds. */
        const bool fits = view->kind == survey->fabric || (survey->settings->devices && has_kind);
        if (by_default_route
                ? is_default_port(view)
                : (view->candidate && fits) || (!has_kind && is_only_hope(choice, view)))
            view->role = ROLE_FABRIC;
        else if (view->role == ROLE_FABRIC)
            view->role = ROLE_SIDE;
        node->fabric_ports += view->role == ROLE_FABRIC;
        node->working_ports += port_is_rail(view);
    }
}

/* Without its routes, a node's front-end port looks like a rail. */
static void doubt_unrouted(struct node_view *node)
{
    FOR_EACH_PORT (view, node)
        if (view->kind == KIND_ETHERNET && view->role != ROLE_LEFT_OUT &&
            (node->fingerprint->route_count == UNKNOWN ||
             node->fingerprint->interface_count == UNKNOWN))
            node->hcas_known = false;
}

static bool may_hide_fabric(const struct node_view *node)
{
    for (int32_t i = 0; node->fingerprint && i < node->fingerprint->hca_count; i++)
        if (node->fingerprint->hcas[i].status == HCA_NO_ANSWER)
            return true;
    return node->fingerprint && !node->hcas_known;
}

static bool rests_on_unknown_rate(const struct survey *survey, const struct standing *standings)
{
    const struct standing *chosen = &standings[survey->fabric];
    if (standings[KIND_ETHERNET].unrated ||
        (!chosen->linked && standings[KIND_ETHERNET].unrated_default))
        return true;
    for (enum port_kind kind = KIND_INFINIBAND; kind != KIND_COUNT; kind++)
        if (kind != survey->fabric && standings[kind].linked &&
            (standings[kind].unrated || chosen->unrated))
            return true;
    return false;
}

void survey_choose_fabric(struct arena *scratch, struct survey *survey)
{
    struct choice choice = {survey, ARENA_NEW(scratch, struct model, survey->model_count),
                            ARENA_NEW(scratch, bool, survey->slot_count),
                            ARENA_NEW(scratch, const struct port_view *, survey->slot_count)};
    struct standing standings[KIND_COUNT] = {0};
    study_models(&choice);
    for (uint32_t rank = 0; rank < survey->node_count; rank++)
        follow_peers_default(&choice, &survey->nodes[rank]);
    find_candidates(&choice, standings);
    survey->fabric = best_kind(standings);
    const bool by_default_route = survey->fabric == KIND_NONE && !survey->settings->devices &&
                                  most_have_fast_default_port(&choice);
    if (by_default_route)
        survey->fabric = KIND_ETHERNET;

    survey->fabric_in_doubt =
        !survey->settings->devices && rests_on_unknown_rate(survey, standings);
    uint32_t hiding = 0;
    for (uint32_t rank = 0; rank < survey->node_count; rank++) {
        struct node_view *node = &survey->nodes[rank];
        if (survey->fabric == KIND_ETHERNET && !survey->settings->devices)
            doubt_unrouted(node);
        settle_roles(&choice, node, by_default_route);
        hiding += may_hide_fabric(node);
    }
    survey->fabric_in_doubt |= survey->fabric == KIND_NONE && hiding == survey->heard_count;
}
