/* Decides from the findings what to advise, which of them that gets round, and what it costs. */
#include "advice/advice.h"
#include "advice/advise.h"
#include "site/job_environment.h"

/* Faults that a job escapes by keeping its TCP traffic on one sound network. */
static const enum finding_id ip_faults[] = {
    FINDING_HOST_LOCAL_NETWORK, FINDING_NETWORK_MISSING,   FINDING_HOSTNAME_LOOPBACK,
    FINDING_ROUTE_MISSING,      FINDING_DUPLICATE_ADDRESS, FINDING_PEER_UNREACHABLE,
    FINDING_PATH_MTU,           FINDING_LIBRARY_CHOICE,    FINDING_HOSTNAME_UNRESOLVED,
};

static struct causes find_causes(const struct judging *j)
{
    struct causes causes = {0};
    for (uint32_t i = 0; i < j->finding_count; i++) {
        const struct finding *finding = &j->findings[i];
        const enum severity severity = finding->severity;
        /* The submit host's limit is cured there, at no cost. */
        if (finding->id == FINDING_MEMLOCK_LOW && finding->scope == SCOPE_JOB)
            continue;
        if (severity > causes.severity[finding->id])
            causes.severity[finding->id] = severity;
    }
    return causes;
}

static bool has_ip_fault(const struct causes *causes)
{
    for (size_t i = 0; i < COUNT_OF(ip_faults); i++)
        if (is_fault(causes, ip_faults[i]))
            return true;
    return false;
}

/* Its interface's name, or its subnet where the names differ. */
static const char *network_name(struct judging *j, const struct network *network)
{
    FOR_EACH_NODE (node, j->survey) {
        if (network->interfaces[node->rank]->name != network->interfaces[0]->name) {
            const char *subnets = advice_network_subnets(j, network);
            return subnets ? subnets : "each node's main interface";
        }
    }
    return network->interfaces[0]->interface->name;
}

static void add_cost(struct judging *j, const char *cost)
{
    const char *before = j->judgement->advice_cost;
    j->judgement->advice_cost =
        arena_printf(j->arena, "%s%s%s", before ? before : "", before ? "; " : "", cost);
}

static void offer(struct judging *j, enum finding_id id, const char *way)
{
    struct buffer safe = {0};
    buffer_escape(&safe, way);
    way = buffer_finish(&safe, j->arena);
    for (uint32_t i = 0; i < j->finding_count; i++)
        if (j->findings[i].id == id)
            j->findings[i].workaround = way;
}

static void offer_for_ip_faults(struct judging *j, const struct causes *causes,
                                const struct rails *rails, const char *way)
{
    for (size_t i = 0; i < COUNT_OF(ip_faults); i++)
        if (is_fault(causes, ip_faults[i]) && !rails->cures[ip_faults[i]])
            offer(j, ip_faults[i], way);
}

static void offer_for_fabric_faults(struct judging *j, const struct rails *rails, const char *way)
{
    for (enum finding_id id = 0; id < FINDING_COUNT; id++)
        if (rails->cures[id])
            offer(j, id, way);
}

/* The workaround gives way to the user's own list of interfaces, even one that takes in a bridge.
 */
static const char *first_unset(struct judging *j)
{
    static const char *const lists[] = {"OMPI_MCA_btl_tcp_if_include",
                                        "OMPI_MCA_btl_tcp_if_exclude", "NCCL_SOCKET_IFNAME"};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (job_environment_chosen(j->input->environment, lists[i]))
            return TEXT(j, "unset %s and ", lists[i]);
    return "";
}

static void keep_to_network(struct judging *j, const struct causes *causes,
                            const struct rails *rails, const struct network *network)
{
    const char *name = network_name(j, network);
    advise_interfaces(j, network);
    offer_for_ip_faults(j, causes, rails, arena_printf(j->arena, "keep TCP on %s", name));
    if (is_fault(causes, FINDING_HOST_LOCAL_NETWORK))
        offer(j, FINDING_HOST_LOCAL_NETWORK,
              arena_printf(j->arena, "%skeep TCP on %s", first_unset(j), name));
    add_cost(j, TEXT(j, "TCP traffic uses %s alone", name));
}

static void run_over_tcp(struct judging *j, const struct causes *causes, const struct rails *rails,
                         const struct network *network)
{
    advise_tcp_transport(j, network);
    if (!rails->narrowed) {
        keep_to_network(j, causes, rails, network);
        return;
    }
    const char *name = network_name(j, network);
    const char *way = arena_printf(j->arena, "run over %s (slower)", name);
    advise_interfaces(j, network);
    offer_for_ip_faults(j, causes, rails, way);
    offer_for_fabric_faults(j, rails, way);
    add_cost(j, TEXT(j, "TCP over %s, not RDMA: much slower between nodes", name));
}

static void run_on_fewer_rails(struct judging *j, const struct rails *rails)
{
    uint32_t had = 0, kept = 0;
    FOR_EACH_NODE (node, j->survey) {
        uint32_t keeps = 0;
        FOR_EACH_PORT (view, node)
            keeps += advice_keeps(rails, view);
        /* The node that gives up the largest share. */
        if (!had || keeps * had < kept * node->working_ports) {
            had = node->working_ports;
            kept = keeps;
        }
    }
    if (kept < had) {
        offer_for_fabric_faults(j, rails,
                                arena_printf(j->arena, "run on %u of %u rails", kept, had));
        add_cost(j, TEXT(j, "%u of %u rails, so up to %u%% less bandwidth", kept, had,
                         100 * (had - kept) / had));
    } else {
        offer_for_fabric_faults(j, rails, "run on the ports that work");
    }
}

static void stay_on_fabric(struct judging *j, const struct causes *causes,
                           const struct rails *rails)
{
    if (rails->narrowed || causes->severity[FINDING_DEVICE_NAME_SKEW]) {
        advise_devices(j, rails);
        offer(j, FINDING_DEVICE_NAME_SKEW, "name each node's own ports");
    }
    if (rails->narrowed)
        run_on_fewer_rails(j, rails);
    if (causes->severity[FINDING_GID_INDEX_SKEW]) {
        const uint32_t before = j->judgement->advice_count;
        advise_gid_index(j, rails);
        if (j->judgement->advice_count > before)
            offer(j, FINDING_GID_INDEX_SKEW, "give each node its own index");
    }
    if (rails->partition) {
        advise_partition(j, rails);
        if (!rails->cures[FINDING_PKEY_MISMATCH])
            offer(j, FINDING_PKEY_MISMATCH,
                  arena_printf(j->arena, "run in partition 0x%04x", rails->partition));
    }
}

static void advise(struct judging *j)
{
    const struct survey *survey = j->survey;
    /* Settings that reach only some of the nodes would split the job. */
    if (survey->node_count < 2 || survey->heard_count < survey->node_count || !j->finding_count)
        return;
    const struct causes causes = find_causes(j);
    const struct rails rails = advice_choose_rails(j, &causes);
    const bool over_tcp = rails.lost && (rails.narrowed || causes.severity[FINDING_NO_RDMA]);

    struct network network;
    const bool has_network =
        (over_tcp || has_ip_fault(&causes)) && advice_choose_network(j, rails.narrowed, &network);
    if (over_tcp && has_network)
        run_over_tcp(j, &causes, &rails, &network);
    if (!rails.lost)
        stay_on_fabric(j, &causes, &rails);
    if (!over_tcp && has_network)
        keep_to_network(j, &causes, &rails, &network);
    if (j->judgement->advice_count && !j->judgement->advice_cost)
        add_cost(j, "none");
}

const struct judgement *judge_and_advise(struct arena *arena, const struct judge_input *input)
{
    struct arena scratch = {0};
    struct judgement *judgement = judge(arena, input);
    struct judging j = judging_resume(arena, &scratch, input, judgement);
    if (input->part != JUDGE_STEP)
        advise(&j);
    for (uint32_t i = 0; !judgement->advice_count && i < j.finding_count; i++)
        j.findings[i].workaround = NULL;
    arena_free(&scratch);
    return judgement;
}
