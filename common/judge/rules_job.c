/* job-setting: a variable of the job selects nothing usable on a node. */
#include <string.h>

#include "judge/rule.h"
#include "library/selector.h"
#include "site/job_environment.h"

enum { LONGEST_VALUE = 80, MAX_LISTED = 8 };

/* Fingerprints leave it out, and every node has it. */
static const struct address loopback_address = {4, 8, {127, 0, 0, 1}};
static const struct interface loopback = {
    .name = "lo", .addresses = &loopback_address, .address_count = 1};

/* One variable under examination. */
struct setting {
    struct judging *j;
    const char *variable, *value;
    const char *nccl_devices; /* NCCL_IB_HCA, or NULL */
    struct groups faults;     /* by what the nodes have instead */
    struct buffer text;       /* what one node has */
    uint32_t listed;
};

static void list_add(struct setting *setting, const char *name)
{
    if (++setting->listed <= MAX_LISTED) {
        buffer_puts(&setting->text, setting->listed > 1 ? ", " : "");
        buffer_puts(&setting->text, name);
    }
}

static void list_rails(struct setting *setting, const struct node_view *node)
{
    FOR_EACH_PORT (view, node) {
        if (port_is_rail(view) && view->hca->name) {
            list_add(setting, view->hca->name);
            if (setting->listed <= MAX_LISTED)
                buffer_printf(&setting->text, ":%d", view->port->number);
        }
    }
}

static bool reaches_peers(const struct interface_view *view)
{
    return view->examined || !view->host_local;
}

/* Unless it is known not to be. */
static bool is_usable(const struct judging *j, const struct interface_view *view)
{
    return view->running && (view->address || view->interface->address_count == UNKNOWN) &&
           (!j->several || reaches_peers(view));
}

static void list_interfaces(struct setting *setting, const struct node_view *node, bool subnets)
{
    FOR_EACH_INTERFACE (view, node) {
        if (!view->examined || !view->address || !is_usable(setting->j, view))
            continue;
        list_add(setting, view->interface->name);
        const struct address subnet = address_network(view->address);
        if (subnets && setting->listed <= MAX_LISTED)
            buffer_printf(&setting->text, " (%s)", address_prefix_text(&subnet).text);
    }
}

/* Files NODE under the text that was written for it. */
static void add_fault(struct setting *setting, const struct node_view *node)
{
    if (setting->listed > MAX_LISTED)
        buffer_printf(&setting->text, " and %u more", setting->listed - MAX_LISTED);
    groups_add(setting->j, &setting->faults, node->rank,
               setting->text.size ? buffer_text(&setting->text) : "none");
    buffer_clear(&setting->text);
    setting->listed = 0;
}

static const char *assignment(const struct setting *setting)
{
    return TEXT(setting->j, "%s=%.*s%s", setting->variable, LONGEST_VALUE, setting->value,
                strlen(setting->value) > LONGEST_VALUE ? "..." : "");
}

/* "NAME=VALUE <FAULT> on n3, which has <what it has>". */
static void report(struct setting *setting, const char *fault, const char *effect, const char *cure)
{
    struct judging *j = setting->j;
    FOR_EACH_GROUP (group, &setting->faults) {
        struct finding *finding = finding_add(
            j, FINDING_JOB_SETTING, group->nodes, "%s %s on %s, which %s %s", assignment(setting),
            fault, hostlist(j, group->nodes), verb(group->nodes, "has", "have"), group->key);
        finding->effect = effect;
        finding->you = TEXT(j, "unset %s, or %s", setting->variable, cure);
    }
    setting->faults = (struct groups){0};
}

static bool knows_interfaces(const struct node_view *node)
{
    return fingerprint_has_all_interfaces(node->fingerprint);
}

/* A node with no working fabric port has a finding of its own. */
static bool knows_rails(const struct judging *j, const struct node_view *node)
{
    if (!node->hcas_known || !node->working_ports || j->survey->fabric_in_doubt)
        return false;
    FOR_EACH_PORT (view, node)
        if (!view->hca->name || view->port->number == UNKNOWN)
            return false;
    return true;
}

static bool nccl_takes(const char *devices, const struct port_view *view)
{
    return port_is_rail(view) &&
           (!devices || nccl_selects(devices, view->hca->name, view->port->number));
}

static void nccl_devices(struct setting *setting)
{
    /* NCCL reaches EFA through libfabric, which does not read the variable. */
    if (!nccl_uses_verbs(setting->j->input->environment) || setting->j->survey->fabric == KIND_EFA)
        return;
    FOR_EACH_NODE (node, setting->j->survey) {
        bool fine = !knows_rails(setting->j, node);
        FOR_EACH_PORT (view, node)
            fine = fine || nccl_takes(setting->value, view);
        if (!fine) {
            list_rails(setting, node);
            add_fault(setting, node);
        }
    }
    report(setting, "selects no working fabric port",
           "NCCL falls back to TCP or a slow port there, or fails to connect",
           "name ports that every node has");
}

/* A routable GID's RoCE version and family. Both ends of a connection need the same. */
enum gid_sort { SORT_NONE, SORT_V1_IPV6, SORT_V1_IPV4, SORT_V2_IPV6, SORT_V2_IPV4, SORT_UNKNOWN };

static enum gid_sort sort_at(const struct port *port, int64_t index)
{
    for (int32_t i = 0; i < port->gid_count; i++) {
        const struct gid *gid = &port->gids[i];
        if (gid->index == UNKNOWN)
            return SORT_UNKNOWN;
        if (gid->index != index)
            continue;
        const struct address address = address_from_gid(gid->gid);
        if (!address_is_routable(&address))
            return SORT_NONE;
        if (gid->type == GID_ROCE_V1)
            return address.family == 4 ? SORT_V1_IPV4 : SORT_V1_IPV6;
        if (gid->type == GID_ROCE_V2)
            return address.family == 4 ? SORT_V2_IPV4 : SORT_V2_IPV6;
        return SORT_UNKNOWN;
    }
    return SORT_NONE;
}

/* NCCL heeds the index on RoCE alone, and a port with no routable GID at all is gid-unusable. */
static bool heeds_gid_index(const struct setting *setting, const struct port_view *view)
{
    return port_is_roce(view) && nccl_takes(setting->nccl_devices, view) &&
           port_best_gid(view->port, 0);
}

/* By slot, what INDEX should hold: the highest version that any node has, in its usual family. */
static enum gid_sort *wanted_sorts(const struct setting *setting, int64_t index)
{
    const struct survey *survey = setting->j->survey;
    struct tally {
        uint32_t of[SORT_UNKNOWN + 1];
    } *tallies = ARENA_NEW(setting->j->scratch, struct tally, survey->slot_count);
    FOR_EACH_NODE (node, survey) {
        if (!knows_rails(setting->j, node))
            continue;
        FOR_EACH_PORT (view, node)
            if (heeds_gid_index(setting, view))
                tallies[view->slot].of[sort_at(view->port, index)]++;
    }
    enum gid_sort *wanted = ARENA_NEW(setting->j->scratch, enum gid_sort, survey->slot_count);
    for (uint32_t slot = 0; slot < survey->slot_count; slot++) {
        const uint32_t *of = tallies[slot].of;
        if (of[SORT_V2_IPV4] || of[SORT_V2_IPV6])
            wanted[slot] = of[SORT_V2_IPV6] > of[SORT_V2_IPV4] ? SORT_V2_IPV6 : SORT_V2_IPV4;
        else
            wanted[slot] = of[SORT_V1_IPV6] > of[SORT_V1_IPV4] ? SORT_V1_IPV6 : SORT_V1_IPV4;
    }
    return wanted;
}

static void nccl_gid_index(struct setting *setting)
{
    const int64_t index = nccl_number(setting->value, -1);
    if (index < 0 || !nccl_uses_verbs(setting->j->input->environment))
        return;
    const enum gid_sort *wanted = wanted_sorts(setting, index);
    FOR_EACH_NODE (node, setting->j->survey) {
        if (!knows_rails(setting->j, node))
            continue;
        FOR_EACH_PORT (view, node) {
            const enum gid_sort sort = sort_at(view->port, index);
            if (sort == wanted[view->slot] || sort == SORT_UNKNOWN ||
                !heeds_gid_index(setting, view))
                continue;
            const struct gid *best = port_best_gid(view->port, 0);
            buffer_printf(&setting->text, "one at index %d of %s:%d", best->index, view->hca->name,
                          view->port->number);
            add_fault(setting, node);
            break;
        }
    }
    report(setting, "selects no usable GID", "NCCL fails to connect, or times out",
           "set it to -1: NCCL 2.21 and later find the index themselves");
}

static void nccl_interfaces(struct setting *setting)
{
    const struct judging *j = setting->j;
    if (!nccl_picks_interfaces(setting->value) ||
        (!j->several && nccl_selects(setting->value, loopback.name, UNKNOWN)))
        return;
    FOR_EACH_NODE (node, j->survey) {
        bool fine = !knows_interfaces(node);
        FOR_EACH_INTERFACE (view, node)
            fine = fine || (is_usable(j, view) &&
                            nccl_selects(setting->value, view->interface->name, UNKNOWN));
        if (!fine) {
            list_interfaces(setting, node, false);
            add_fault(setting, node);
        }
    }
    report(setting, "selects no usable interface", "NCCL fails or hangs at start-up",
           "list an interface of each node, with commas");
}

static bool ucx_finds_device(const struct setting *setting, const struct node_view *node)
{
    FOR_EACH_PORT (view, node)
        if ((view->working || view->port->state == PORT_UNKNOWN) &&
            (!view->hca->name || ucx_selects(setting->value, view->hca->name, view->port->number)))
            return true;
    FOR_EACH_INTERFACE (view, node)
        if (is_usable(setting->j, view) &&
            ucx_selects(setting->value, view->interface->name, UNKNOWN))
            return true;
    return !setting->j->several && ucx_selects(setting->value, loopback.name, UNKNOWN);
}

static void ucx_devices(struct setting *setting)
{
    const struct judging *j = setting->j;
    const bool fabric = j->survey->fabric != KIND_NONE;
    /* It is an RDMA variable if it names a port. */
    if (!ucx_picks_devices(setting->value) || (!fabric && strchr(setting->value, ':')))
        return;
    FOR_EACH_NODE (node, j->survey) {
        if (!knows_interfaces(node) || !(fabric ? knows_rails(j, node) : node->hcas_known) ||
            ucx_finds_device(setting, node))
            continue;
        list_rails(setting, node);
        list_interfaces(setting, node, false);
        add_fault(setting, node);
    }
    report(setting, "selects no working device",
           "UCX has no network there: MPI fails at start-up or falls back to TCP",
           "list a device of each node, with commas");
}

static bool ompi_finds_interface(const struct setting *setting, const struct node_view *node)
{
    const struct judging *j = setting->j;
    FOR_EACH_INTERFACE (view, node)
        if (is_usable(j, view) &&
            ompi_includes(setting->value, view->interface, j->input->part == JUDGE_STEP) != TRI_NO)
            return true;
    return !j->several && ompi_includes(setting->value, &loopback, false) == TRI_YES;
}

/* Open MPI asks only whether both are set, whatever their values. */
static bool ompi_contradicted(struct setting *setting)
{
    static const char rival[] = "OMPI_MCA_btl_tcp_if_exclude";
    struct judging *j = setting->j;
    const struct rank_set nodes = nodes_where(j, knows_interfaces);
    if (!job_environment_get(j->input->environment, rival) || !nodes.count)
        return false;
    struct finding *finding =
        finding_add(j, FINDING_JOB_SETTING, nodes, "%s selects nothing on %s, as %s is set too",
                    assignment(setting), hostlist(j, nodes), rival);
    finding->effect = "the two together turn Open MPI's TCP transport off";
    finding->you = "unset one of them";
    return true;
}

static void ompi_interfaces(struct setting *setting)
{
    struct judging *j = setting->j;
    if (!ompi_uses_tcp(j->input->environment) || ompi_contradicted(setting))
        return;
    /* A name with a colon is an address's label, which fingerprints do not record. */
    if (!ompi_picks_interfaces(setting->value) || ompi_names_alias(setting->value))
        return;
    bool *named = ARENA_NEW(j->scratch, bool, j->survey->node_count);
    FOR_EACH_NODE (node, j->survey) {
        if (knows_interfaces(node) && !ompi_finds_interface(setting, node)) {
            named[node->rank] = true;
            list_interfaces(setting, node, true);
            add_fault(setting, node);
        }
    }
    report(setting, "selects no usable interface",
           "Open MPI's TCP traffic fails, or falls back on every interface and may hang",
           "give a subnet that every node is in");

    FOR_EACH_NODE (node, j->survey) {
        if (knows_interfaces(node) && !named[node->rank] &&
            ompi_names_absent(setting->value, node->fingerprint)) {
            list_interfaces(setting, node, true);
            add_fault(setting, node);
        }
    }
    report(setting, "names an interface that is absent",
           "one unknown name turns Open MPI's TCP transport off on that node",
           "give a subnet that every node is in");
}

void rules_job(struct judging *j)
{
    static const struct {
        const char *variable;
        void (*examine)(struct setting *setting);
    } rules[] = {
        {"NCCL_IB_HCA", nccl_devices},
        {"NCCL_IB_GID_INDEX", nccl_gid_index},
        {"NCCL_SOCKET_IFNAME", nccl_interfaces},
        {"UCX_NET_DEVICES", ucx_devices},
        {"OMPI_MCA_btl_tcp_if_include", ompi_interfaces},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct setting setting = {
            .j = j,
            .variable = rules[i].variable,
            .nccl_devices = job_environment_get(j->input->environment, "NCCL_IB_HCA"),
            .value = job_environment_chosen(j->input->environment, rules[i].variable),
        };
        if (setting.value)
            rules[i].examine(&setting);
        buffer_free(&setting.text);
    }
}
