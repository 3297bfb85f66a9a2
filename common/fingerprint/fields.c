#include "fingerprint/fields.h"

#include "util/arena.h"

_Static_assert(sizeof(enum port_state) == sizeof(uint32_t), "enums are handled as uint32_t");

/* Rows about the struct that OWNER names at that point. */
#define KEYED(name, member, type) .key = (name), .kind = (type), .offset = offsetof(OWNER, member)
#define SHAPE(member, type) KEYED(#member, member, type)
#define IDENTITY(member, type) SHAPE(member, type), .part = PART_IDENTITY
#define WORD(member, names) SHAPE(member, FIELD_WORD), .words = (names)
#define OBJECT(member, of) SHAPE(member, FIELD_OBJECT), .record = &(of)
#define LIST(member, count, of, limit, travel)                                          \
    SHAPE(member, FIELD_LIST), .count_offset = offsetof(OWNER, count), .record = &(of), \
                               .most = (limit), .part = (travel)
#define RECORD(fields, start)                              \
    {                                                      \
        (fields), COUNT_OF(fields), sizeof(OWNER), (start) \
    }

#define OWNER struct address
static const struct field address_fields[] = {
    {.kind = FIELD_ADDRESS, .part = PART_IDENTITY, .required = true},
};
static const struct field prefix_fields[] = {
    {.kind = FIELD_PREFIX, .part = PART_IDENTITY, .required = true},
};
static const struct record address_record = RECORD(address_fields, NULL);
static const struct record prefix_record = RECORD(prefix_fields, NULL);
#undef OWNER

#define OWNER uint16_t
static const struct field pkey_fields[] = {{.kind = FIELD_PKEY, .required = true}};
static const struct record pkey_record = RECORD(pkey_fields, NULL);
#undef OWNER

#define OWNER struct gid
static const struct gid unknown_gid = {.index = UNKNOWN};
static const struct field gid_fields[] = {
    {SHAPE(index, FIELD_NUMBER)},
    {WORD(type, gid_type_words)},
    {IDENTITY(gid, FIELD_GID), .required = true},
};
static const struct record gid_record = RECORD(gid_fields, &unknown_gid);
#undef OWNER

#define OWNER struct port
static const struct field port_fields[] = {
    {SHAPE(number, FIELD_NUMBER)},
    {WORD(state, port_state_words)},
    {SHAPE(physical, FIELD_TEXT)},
    {WORD(link_layer, link_layer_words)},
    {SHAPE(gbps, FIELD_RATE)},
    {SHAPE(lanes, FIELD_NUMBER)},
    {SHAPE(mtu, FIELD_NUMBER)},
    {IDENTITY(lid, FIELD_NUMBER)},
    {IDENTITY(sm_lid, FIELD_NUMBER)},
    {SHAPE(subnet_prefix, FIELD_GUID)},
    {LIST(pkeys, pkey_count, pkey_record, 4096, PART_SHAPE)},
    {LIST(gids, gid_count, gid_record, 4096, PART_IDENTITY)},
    {SHAPE(netdev, FIELD_TEXT)},
    {IDENTITY(link_downs, FIELD_LONG)},
    {IDENTITY(link_errors, FIELD_LONG)},
};
static const struct record port_record = RECORD(port_fields, &unknown_port);
#undef OWNER

#define OWNER struct pcie
static const struct field pcie_fields[] = {
    {SHAPE(gts, FIELD_RATE)},
    {SHAPE(lanes, FIELD_NUMBER)},
    {SHAPE(possible_gts, FIELD_RATE)},
    {SHAPE(possible_lanes, FIELD_NUMBER)},
};
static const struct record pcie_record = RECORD(pcie_fields, NULL);
#undef OWNER

#define OWNER struct hca
static const struct field hca_fields[] = {
    {SHAPE(name, FIELD_TEXT)},
    {WORD(status, hca_status_words)},
    {SHAPE(driver, FIELD_TEXT)},
    {WORD(transport, transport_words)},
    {SHAPE(vendor_id, FIELD_HEX)},
    {SHAPE(part_id, FIELD_NUMBER)},
    {SHAPE(firmware, FIELD_TEXT)},
    {IDENTITY(guid, FIELD_GUID)},
    {SHAPE(pci, FIELD_TEXT)},
    {SHAPE(virtual_function, FIELD_FLAG)},
    {SHAPE(management, FIELD_FLAG)},
    {OBJECT(pcie, pcie_record)},
    {LIST(ports, port_count, port_record, 256, PART_IDENTITY)},
};
static const struct record hca_record = RECORD(hca_fields, &unknown_hca);
#undef OWNER

#define OWNER struct interface
static const struct field interface_fields[] = {
    {SHAPE(name, FIELD_TEXT), .required = true},
    {SHAPE(kind, FIELD_TEXT)},
    {SHAPE(up, FIELD_TRISTATE)},
    {SHAPE(carrier, FIELD_TRISTATE)},
    {SHAPE(mtu, FIELD_NUMBER)},
    {LIST(addresses, address_count, prefix_record, 4096, PART_IDENTITY)},
    {SHAPE(arp_ignore, FIELD_NUMBER)},
    {SHAPE(arp_filter, FIELD_NUMBER)},
    {SHAPE(uplink, FIELD_TRISTATE)},
};
static const struct record interface_record = RECORD(interface_fields, &unknown_interface);
#undef OWNER

#define OWNER struct route
static const struct field route_fields[] = {
    {IDENTITY(to, FIELD_DESTINATION), .required = true},
    {SHAPE(dev, FIELD_TEXT)},
    {IDENTITY(via, FIELD_ADDRESS)},
    {SHAPE(type, FIELD_TEXT)},
    {SHAPE(table, FIELD_TABLE)},
    {SHAPE(metric, FIELD_NUMBER)},
};
static const struct record route_record = RECORD(route_fields, &unknown_route);
#undef OWNER

#define OWNER struct rule
static const struct field rule_fields[] = {
    {SHAPE(priority, FIELD_NUMBER)}, {IDENTITY(from, FIELD_PREFIX)},   {IDENTITY(to, FIELD_PREFIX)},
    {SHAPE(table, FIELD_TABLE)},     {SHAPE(conditional, FIELD_FLAG)},
};
static const struct record rule_record = RECORD(rule_fields, &unknown_rule);
#undef OWNER

#define OWNER struct software
static const struct field software_fields[] = {
    {SHAPE(os, FIELD_TEXT)},     {SHAPE(os_version, FIELD_TEXT)},
    {SHAPE(kernel, FIELD_TEXT)}, {SHAPE(verbs, FIELD_TEXT)},
    {SHAPE(ofed, FIELD_TEXT)},   {SHAPE(peer_memory, FIELD_TRISTATE)},
};
static const struct record software_record = RECORD(software_fields, NULL);
#undef OWNER

#define OWNER struct change
static const struct change unknown_change = {.time = UNKNOWN, .port = UNKNOWN};
static const struct field change_fields[] = {
    {SHAPE(subject, FIELD_TEXT), .required = true},
    {SHAPE(port, FIELD_NUMBER)},
    {SHAPE(field, FIELD_TEXT), .required = true},
    {SHAPE(before, FIELD_TEXT)},
    {SHAPE(after, FIELD_TEXT)},
    {SHAPE(time, FIELD_LONG)},
    {SHAPE(fresh, FIELD_FLAG)},
};
static const struct record change_record = RECORD(change_fields, &unknown_change);
#undef OWNER

#define OWNER struct fingerprint
static const struct field fingerprint_fields[] = {
    {SHAPE(node, FIELD_TEXT), .part = PART_TAIL, .required = true},
    {LIST(resolves_to, resolves_to_count, address_record, 4096, PART_IDENTITY)},
    {SHAPE(memlock, FIELD_LIMIT)},
    {IDENTITY(uptime, FIELD_LONG)},
    {OBJECT(software, software_record)},
    {LIST(hcas, hca_count, hca_record, 1024, PART_IDENTITY)},
    {LIST(interfaces, interface_count, interface_record, 4096, PART_IDENTITY)},
    {LIST(routes, route_count, route_record, 16384, PART_IDENTITY)},
    {LIST(rules, rule_count, rule_record, 4096, PART_IDENTITY)},
    {IDENTITY(omitted_interfaces, FIELD_TALLY)},
    {IDENTITY(omitted_addresses, FIELD_TALLY)},
    {IDENTITY(omitted_routes, FIELD_TALLY)},
    {IDENTITY(omitted_rules, FIELD_TALLY)},
    {LIST(changes, change_count, change_record, 4096, PART_TAIL)},
};
const struct record fingerprint_record = RECORD(fingerprint_fields, &unknown_fingerprint);
#undef OWNER
