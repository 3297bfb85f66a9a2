/* fabric-check show: this node's fingerprint. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "collect/collect.h"
#include "fingerprint/json.h"
#include "tools/commands.h"
#include "tools/options.h"
#include "tools/table.h"
#include "util/deadline.h"

static const char *number(struct arena *arena, int64_t value)
{
    return value == UNKNOWN ? NULL : arena_printf(arena, "%" PRId64, value);
}

/* Adds a word to a list with spaces. */
static void list_word(struct buffer *list, const char *word)
{
    buffer_printf(list, "%s%s", list->size ? " " : "", word);
}

static const char *list_finish(struct arena *arena, struct buffer *list, int32_t count)
{
    const char *text = buffer_finish(list, arena);
    return count == UNKNOWN ? NULL : *text ? text : "none";
}

static void row(struct table *table, const char *name, const char *value)
{
    table_cell(table, name);
    table_cell(table, value);
}

static const char *memlock(struct arena *arena, int64_t bytes)
{
    if (bytes == MEMLOCK_UNLIMITED || bytes == UNKNOWN)
        return bytes == UNKNOWN ? NULL : "unlimited";
    if (bytes >= 1 << 20)
        return arena_printf(arena, "%g MiB", (double)bytes / (1 << 20));
    return arena_printf(arena, "%g KiB", (double)bytes / (1 << 10));
}

static void print_node(struct arena *arena, const struct fingerprint *node)
{
    static const char *const loaded[] = {[TRI_NO] = "not loaded", [TRI_YES] = "loaded"};
    const struct software *software = &node->software;
    struct table table = {.arena = arena, .columns = 2};
    struct buffer list = {0};
    for (int32_t i = 0; i < node->resolves_to_count; i++)
        list_word(&list, address_text(&node->resolves_to[i]).text);
    row(&table, "node", node->node);
    row(&table, "resolves to", list_finish(arena, &list, node->resolves_to_count));
    row(&table, "system",
        software->os && software->os_version
            ? arena_printf(arena, "%s %s", software->os, software->os_version)
            : software->os);
    row(&table, "kernel", software->kernel);
    row(&table, "rdma-core", software->verbs);
    row(&table, "OFED", software->ofed);
    if (software->peer_memory != TRI_UNKNOWN)
        row(&table, "peer memory", loaded[software->peer_memory]);
    row(&table, "memlock", memlock(arena, node->memlock));
    table_print(&table);
}

static const char *pcie(struct arena *arena, const struct pcie *hop)
{
    if (hop->gts <= 0)
        return NULL;
    const char *now = arena_printf(arena, "%g GT/s x%" PRId32, hop->gts, hop->lanes);
    if (hop->gts >= hop->possible_gts && hop->lanes >= hop->possible_lanes)
        return now;
    return arena_printf(arena, "%s (could be %g GT/s x%" PRId32 ")", now, hop->possible_gts,
                        hop->possible_lanes);
}

static void print_devices(struct arena *arena, const struct fingerprint *node)
{
    struct table table = {.arena = arena, .columns = 7};
    table_headings(&table, "DEVICE STATUS DRIVER PART FIRMWARE PCI PCIE");
    for (int32_t i = 0; i < node->hca_count; i++) {
        const struct hca *hca = &node->hcas[i];
        const char *role = hca->management         ? " (management)"
                           : hca->virtual_function ? " (virtual)"
                                                   : "";
        table_cell(&table, hca->name);
        table_cell(&table, arena_printf(arena, "%s%s", hca_status_name(hca->status), role));
        table_cell(&table, hca->driver);
        table_cell(&table, number(arena, hca->part_id));
        table_cell(&table, hca->firmware);
        table_cell(&table, hca->pci);
        table_cell(&table, pcie(arena, &hca->pcie));
    }
    table_print(&table);
}

/* What a peer reaches the port by: its LID and partitions, or its routable GIDs. */
static const char *port_address(struct arena *arena, const struct port *port)
{
    struct buffer list = {0};
    if (port->link_layer == LINK_INFINIBAND && port->lid != UNKNOWN)
        buffer_printf(&list, "lid %" PRId32 " sm %" PRId32, port->lid, port->sm_lid);
    if (port->pkey_count > 0)
        list_word(&list, "pkeys");
    for (int32_t i = 0; i < port->pkey_count; i++)
        buffer_printf(&list, " 0x%04x", port->pkeys[i]);
    for (int32_t i = 0; i < port->gid_count; i++) {
        const struct gid *gid = &port->gids[i];
        const struct address address = address_from_gid(gid->gid);
        if (!address_is_link_local(&address))
            buffer_printf(&list, "%sgid %" PRId32 " %s %s", list.size ? ", " : "", gid->index,
                          gid_type_name(gid->type), address_text(&address).text);
    }
    return list_finish(arena, &list, list.size ? 1 : UNKNOWN);
}

static void add_port(struct table *table, const struct hca *hca, const struct port *port)
{
    struct arena *arena = table->arena;
    const bool linked = port->state != PORT_DOWN;
    const char *state = port_state_name(port->state);
    table_cell(table, arena_printf(arena, "%s:%" PRId32, hca->name, port->number));
    table_cell(table, port->physical && strcmp(port->physical, "link-up") != 0
                          ? arena_printf(arena, "%s (%s)", state, port->physical)
                          : state);
    table_cell(table, link_layer_name(port->link_layer));
    table_cell(table, linked && port->gbps > 0
                          ? arena_printf(arena, "%g Gb/s %" PRId32 "x", port->gbps, port->lanes)
                          : NULL);
    table_cell(table, linked ? number(arena, port->mtu) : NULL);
    table_cell(table, port->netdev);
    table_cell(table, port_address(arena, port));
}

static void print_ports(struct arena *arena, const struct fingerprint *node)
{
    struct table table = {.arena = arena, .columns = 7};
    table_headings(&table, "PORT STATE LINK RATE MTU NETDEV ADDRESS");
    for (int32_t i = 0; i < node->hca_count; i++)
        for (int32_t p = 0; p < node->hcas[i].port_count; p++)
            add_port(&table, &node->hcas[i], &node->hcas[i].ports[p]);
    if (table.count > table.columns) {
        putchar('\n');
        table_print(&table);
    }
}

static void print_interfaces(struct arena *arena, const struct fingerprint *node)
{
    struct table table = {.arena = arena, .columns = 5};
    table_headings(&table, "INTERFACE KIND STATE MTU ADDRESSES");
    for (int32_t i = 0; i < node->interface_count; i++) {
        const struct interface *interface = &node->interfaces[i];
        struct buffer list = {0};
        for (int32_t a = 0; a < interface->address_count; a++)
            list_word(&list, address_prefix_text(&interface->addresses[a]).text);
        table_cell(&table, interface->name);
        table_cell(&table, interface->uplink == TRI_NO ? "bridge (no uplink)" : interface->kind);
        table_cell(&table, interface->up == TRI_NO        ? "down"
                           : interface->carrier == TRI_NO ? "no carrier"
                                                          : "up");
        table_cell(&table, number(arena, interface->mtu));
        table_cell(&table, list_finish(arena, &list, interface->address_count));
    }
    table_print(&table);
}

static const char *table_name(struct arena *arena, uint32_t table)
{
    return table == TABLE_MAIN ? "main" : number(arena, table);
}

static const char *prefix(struct arena *arena, const struct address *address, const char *all)
{
    if (address->length == 0 && address->family != 6)
        return all;
    return arena_strdup(arena, address_prefix_text(address).text);
}

static void print_routes(struct arena *arena, const struct fingerprint *node)
{
    struct table table = {.arena = arena, .columns = 4};
    table_headings(&table, "ROUTE VIA INTERFACE TABLE");
    for (int32_t i = 0; i < node->route_count; i++) {
        const struct route *route = &node->routes[i];
        table_cell(&table, prefix(arena, &route->to, "default"));
        table_cell(&table, route->via.family ? address_text(&route->via).text : route->type);
        table_cell(&table, route->dev);
        table_cell(&table, table_name(arena, route->table));
    }
    table_print(&table);
}

static void print_rules(struct arena *arena, const struct fingerprint *node)
{
    struct table table = {.arena = arena, .columns = 4};
    table_headings(&table, "RULE FROM TO TABLE");
    for (int32_t i = 0; i < node->rule_count; i++) {
        const struct rule *rule = &node->rules[i];
        table_cell(&table, number(arena, rule->priority));
        table_cell(&table, prefix(arena, &rule->from, "all"));
        table_cell(&table, prefix(arena, &rule->to, "all"));
        table_cell(&table, arena_printf(arena, "%s%s", table_name(arena, rule->table),
                                        rule->conditional ? " (with more conditions)" : ""));
    }
    table_print(&table);
}

static void print_fingerprint(struct arena *arena, const struct fingerprint *node)
{
    const struct {
        const char *name;
        void (*print)(struct arena *arena, const struct fingerprint *node);
        int32_t count, omitted;
    } parts[] = {
        {"RDMA devices", print_devices, node->hca_count, 0},
        {"interfaces", print_interfaces, node->interface_count, node->omitted_interfaces},
        {"routes", print_routes, node->route_count, node->omitted_routes},
        {"routing rules", print_rules, node->rule_count, node->omitted_rules},
    };
    print_node(arena, node);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].count == 0 && parts[i].print == print_rules)
            continue;
        putchar('\n');
        if (parts[i].count == UNKNOWN)
            printf("The %s could not be read.\n", parts[i].name);
        else if (parts[i].count == 0)
            printf("No %s.\n", parts[i].name);
        else
            parts[i].print(arena, node);
        if (parts[i].print == print_devices)
            print_ports(arena, node);
        if (parts[i].omitted)
            printf("Left out: %" PRId32 " more.\n", parts[i].omitted);
        if (parts[i].print == print_interfaces && node->omitted_addresses)
            printf("Addresses left out: %" PRId32 ".\n", node->omitted_addresses);
    }
}

int command_show(int argc, char **argv)
{
    static const struct usage usage = {
        .synopsis = "show [--json] [--set timeout=SECONDS]",
        .about = "Prints this node's fingerprint: its HCAs, ports, interfaces and routes.\n"
                 "With --json it is one line, as `fabric-check compare` reads it.",
        .options = OPTION_JSON | OPTION_SET,
    };
    struct arena arena = {0};
    const struct options options = options_parse(&arena, &usage, argc, argv);
    const struct collect_request request = {.deadline = now_ms() + options.settings.timeout_ms};
    const struct fingerprint *node = collect(&arena, &request);
    if (options.json) {
        struct buffer line = {0};
        fingerprint_write_json(&line, node);
        puts(buffer_text(&line));
        buffer_free(&line);
    } else {
        print_fingerprint(&arena, node);
    }
    arena_free(&arena);
    return 0;
}
