/* Open MPI's syntax for the tcp btl's interfaces: a list in which an entry that starts with a
 * letter is a name, and any other an IPv4 ADDRESS/LENGTH. An included name is exact; an excluded
 * one is a prefix. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "library/selector.h"
#include "site/job_environment.h"

static bool is_name(struct list_item entry)
{
    return isalpha((unsigned char)entry.text[0]);
}

static bool parse_subnet(struct list_item entry, struct address *subnet)
{
    char text[sizeof "255.255.255.255"];
    const size_t slash = strcspn(entry.text, "/,");
    if (slash == entry.length || slash >= sizeof text)
        return false;
    snprintf(text, sizeof text, "%.*s", (int)slash, entry.text);
    if (!address_parse(text, subnet) || subnet->family != 4)
        return false;
    /* Open MPI takes a length of 0 for 32. */
    const long length = strtol(entry.text + slash + 1, NULL, 10);
    subnet->length = length > 0 && length < 32 ? (uint8_t)length : 32;
    *subnet = address_network(subnet);
    return true;
}

static enum tristate in_subnet(struct list_item entry, const struct interface *interface,
                               bool subnets_only)
{
    struct address subnet;
    if (!parse_subnet(entry, &subnet))
        return TRI_NO;
    enum tristate answer = interface->address_count == UNKNOWN ? TRI_UNKNOWN : TRI_NO;
    for (int32_t i = 0; i < interface->address_count; i++) {
        const struct address *address = &interface->addresses[i];
        const struct address network = address_network(address);
        if (subnets_only && subnet.length > address->length && address_within(&subnet, &network))
            answer = TRI_UNKNOWN;
        else if (address_within(address, &subnet))
            return TRI_YES;
    }
    return answer;
}

enum tristate ompi_includes(const char *value, const struct interface *interface, bool subnets_only)
{
    enum tristate answer = TRI_NO;
    for (struct list_item entry; answer != TRI_YES && list_next(&value, &entry);) {
        enum tristate match = TRI_NO;
        if (!is_name(entry))
            match = in_subnet(entry, interface, subnets_only);
        else if (list_item_is(entry, interface->name))
            match = TRI_YES;
        if (match != TRI_NO)
            answer = match;
    }
    return answer;
}

bool ompi_names_absent(const char *value, const struct fingerprint *node)
{
    for (struct list_item entry; list_next(&value, &entry);) {
        bool absent = is_name(entry) && !list_item_is(entry, "lo");
        for (int32_t i = 0; absent && i < node->interface_count; i++)
            absent = node->interfaces[i].name && !list_item_is(entry, node->interfaces[i].name);
        if (absent)
            return true;
    }
    return false;
}

bool ompi_names_alias(const char *value)
{
    for (struct list_item entry; list_next(&value, &entry);)
        if (is_name(entry) && memchr(entry.text, ':', entry.length) &&
            !memchr(entry.text, '/', entry.length))
            return true;
    return false;
}

bool ompi_excludes(const char *value, const struct interface *interface)
{
    for (struct list_item entry; list_next(&value, &entry);)
        if (is_name(entry) ? list_item_begins(entry, interface->name)
                           : in_subnet(entry, interface, false) == TRI_YES)
            return true;
    return false;
}

bool ompi_picks_interfaces(const char *value)
{
    struct list_item entry;
    return value && list_next(&value, &entry);
}

bool ompi_uses_tcp(const char *const *environment)
{
    const char *components = job_environment_get(environment, "OMPI_MCA_btl");
    if (!components || !*components)
        return true;
    const bool negated = *components == '^';
    components += strspn(components, "^");
    for (struct list_item entry; list_next(&components, &entry);)
        if (list_item_is(entry, "tcp"))
            return !negated;
    return negated;
}
