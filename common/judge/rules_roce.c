/* What RoCE ports must agree on: gid-unusable, gid-index-skew, and the active MTU. */
#include <stdio.h>

#include "judge/rule.h"

/* What a set of peers has: the same port on like nodes, or each node's best port. */
struct peers {
    uint32_t with_family[2]; /* IPv4, IPv6 */
    enum gid_type version[2];
    int first_family; /* 1 more than the index of the first peer's, to settle a tie */
    int32_t mtu;
    uint32_t mtu_rank; /* one that has it */
};

struct study {
    struct intern keys;
    struct peers *by_port;
    uint32_t count;
    struct peers job;
};

static const uint8_t families[] = {4, 6};

static bool is_roce_rail(const struct port_view *view)
{
    return port_is_rail(view) && port_is_roce(view);
}

static struct peers *peers_of(struct judging *j, struct study *study, const struct node_view *node,
                              const struct port_view *view)
{
    const uint32_t key[] = {node->hardware, view->slot};
    const uint32_t number = intern_add(&study->keys, key, sizeof key);
    if (number >= study->count)
        (void)ARENA_APPEND(j->scratch, study->by_port, study->count);
    return &study->by_port[number];
}

static void count_gid(struct peers *peers, int family, enum gid_type version)
{
    peers->with_family[family]++;
    peers->first_family = peers->first_family ? peers->first_family : family + 1;
    peers->version[family] = version > peers->version[family] ? version : peers->version[family];
}

static void count_mtu(struct peers *peers, int32_t mtu, uint32_t rank)
{
    if (mtu > peers->mtu) {
        peers->mtu = mtu;
        peers->mtu_rank = rank;
    }
}

static void study_node(struct judging *j, struct study *study, const struct node_view *node)
{
    struct peers own = {0};
    FOR_EACH_PORT (view, node) {
        if (!is_roce_rail(view))
            continue;
        struct peers *peers = peers_of(j, study, node, view);
        count_mtu(peers, view->port->mtu, node->rank);
        count_mtu(&study->job, view->port->mtu, node->rank);
        for (int family = 0; family < 2; family++) {
            const struct gid *gid = port_best_gid(view->port, families[family]);
            if (gid) {
                count_gid(peers, family, gid->type);
                count_gid(&own, family, gid->type);
            }
        }
    }
    for (int family = 0; family < 2; family++)
        if (own.with_family[family])
            count_gid(&study->job, family, own.version[family]);
}

/* The family that most have, as an index; UNKNOWN if none has a routable GID. */
static int usual_family(const struct peers *peers)
{
    if (peers->with_family[0] == peers->with_family[1])
        return peers->first_family - 1;
    return peers->with_family[1] > peers->with_family[0];
}

static const struct gid *usable_gid(const struct port *port, const struct peers *peers)
{
    const int family = usual_family(peers);
    const struct gid *gid = family == UNKNOWN ? NULL : port_best_gid(port, families[family]);
    return gid && (gid->type == GID_UNKNOWN || gid->type >= peers->version[family]) ? gid : NULL;
}

static bool lacks_gid(const struct port *port, const struct peers *peers)
{
    return port->gid_count != UNKNOWN && usual_family(peers) != UNKNOWN && !usable_gid(port, peers);
}

static void blame_gid(struct judging *j, struct faults *faults, const struct node_view *node,
                      const struct port_view *view, const struct peers *peers)
{
    const int family = usual_family(peers);
    const enum gid_type version = peers->version[family];
    char detail[128];
    snprintf(detail, sizeof detail,
             "active with no %saddress (GID) for routable IPv%d, unlike its peers",
             version == GID_ROCE_V2 ? "RoCE v2 " : "", families[family]);
    faults_add(j, faults, node->rank,
               (struct fault){view->hca->name, detail, SEVERITY_ERROR, .port = view});
}

/* Gives the range of the usable GIDs' indices in INDICES. */
static void check_gids(struct judging *j, struct study *study, const struct node_view *node,
                       struct faults *faults, int32_t indices[2])
{
    bool meets_job = false;
    FOR_EACH_PORT (view, node)
        meets_job = meets_job || (is_roce_rail(view) && !lacks_gid(view->port, &study->job));
    FOR_EACH_PORT (view, node) {
        if (!is_roce_rail(view))
            continue;
        const struct peers *peers = meets_job ? peers_of(j, study, node, view) : &study->job;
        const struct gid *gid = usable_gid(view->port, peers);
        if (!gid && lacks_gid(view->port, peers))
            blame_gid(j, faults, node, view, peers);
        if (gid && gid->index != UNKNOWN && gid->type != GID_UNKNOWN) {
            indices[0] = gid->index < indices[0] ? gid->index : indices[0];
            indices[1] = gid->index > indices[1] ? gid->index : indices[1];
        }
    }
}

static void check_mtu(struct judging *j, struct study *study, const struct node_view *node,
                      struct faults *faults)
{
    /* A node that has lost a rail may be left with its storage port, whose MTU is meant to be low.
     */
    bool meets_job = is_impaired(j, node);
    FOR_EACH_PORT (view, node)
        meets_job |=
            is_roce_rail(view) && (view->port->mtu <= 0 || view->port->mtu >= study->job.mtu);
    FOR_EACH_PORT (view, node) {
        if (!is_roce_rail(view) || view->port->mtu <= 0 || view->port->mtu >= study->job.mtu)
            continue;
        const struct peers *peers = meets_job ? peers_of(j, study, node, view) : &study->job;
        if (view->port->mtu >= peers->mtu)
            continue;
        char detail[160];
        snprintf(detail, sizeof detail, "at RoCE MTU %d; peers such as %s are at %d",
                 view->port->mtu, j->survey->nodes[peers->mtu_rank].name, peers->mtu);
        faults_add(j, faults, node->rank,
                   (struct fault){view->hca->name, detail, SEVERITY_ERROR, .port = view});
    }
}

static const char *index_text(struct judging *j, const struct group *group)
{
    const int32_t *range = (const int32_t *)group->key;
    return range[0] == range[1] ? TEXT(j, "index %d", range[0])
                                : TEXT(j, "indices %d to %d", range[0], range[1]);
}

static void gid_index_skew(struct judging *j, const struct groups *indices)
{
    const struct group *usual = groups_usual(indices);
    FOR_EACH_GROUP (group, indices)
        if (group != usual)
            finding_differs(j, FINDING_GID_INDEX_SKEW, group->nodes, index_text(j, group),
                            usual->nodes, index_text(j, usual))
                ->wording =
                "{nodes} {has|have} the usable GID at {value}; on {peers} it is at {usual}";
}

static void report(struct judging *j, enum finding_id id, struct faults *faults)
{
    faults_fold(j, faults);
    FOR_EACH_FAULT (fault, faults) {
        struct finding *finding = fault_report(j, id, fault);
        finding->wording = "{nodes} {subjects} {is|are} {value}";
        const struct interface_view *interface = fault->port->interface;
        if (interface && id == FINDING_GID_UNUSABLE)
            finding->admin =
                TEXT(j, "check the address of %s (ip addr) and the GID table (show_gids)",
                     interface->interface->name);
        else if (interface)
            finding->admin = TEXT(j, "give %s its peers' MTU (ip link set %s mtu N), also at boot",
                                  interface->interface->name, interface->interface->name);
    }
}

void rules_roce(struct judging *j)
{
    struct study study = {.keys = {.arena = j->scratch}};
    FOR_EACH_NODE (node, j->survey)
        if (node->hcas_known)
            study_node(j, &study, node);
    struct faults gids = {0};
    struct faults mtus = {0};
    struct groups indices = {0};
    FOR_EACH_NODE (node, j->survey) {
        int32_t range[2] = {INT32_MAX, UNKNOWN};
        if (!study.count || !node->hcas_known)
            continue;
        check_gids(j, &study, node, &gids, range);
        check_mtu(j, &study, node, &mtus);
        if (range[1] != UNKNOWN)
            groups_add_key(j, &indices, node->rank, range, sizeof range);
    }
    report(j, FINDING_GID_UNUSABLE, &gids);
    report(j, FINDING_MTU_MISMATCH, &mtus);
    gid_index_skew(j, &indices);
}
