/* UCX's syntax: "all", or a list of exact names, DEVICE:PORT for RDMA and an interface's for TCP.
 * There are no globs. Releases after 1.20 also take a leading ^, a DEVICE without its port and a
 * range such as mlx5_[0-3]; which release a job will load cannot be seen, so those are accepted. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "library/selector.h"

/* Reads the decimal number at *TEXT and moves past it. */
static bool take_number(const char **text, unsigned long *number)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end = NULL;
    *number = strtoul(*text, &end, 10);
    *text = end;
    return true;
}

/* Whether ENTRY is PREFIX[FIRST-LAST]SUFFIX, and stands for NAME among others. */
static bool range_matches(struct list_item entry, const char *name)
{
    const struct list_item prefix = {entry.text, strcspn(entry.text, "[,")};
    if (prefix.length == entry.length || !list_item_begins(prefix, name))
        return false;
    const char *at = entry.text + prefix.length + 1;
    unsigned long first = 0, last = 0, number = 0;
    if (!take_number(&at, &first) || *at++ != '-' || !take_number(&at, &last) || *at++ != ']')
        return false;
    name += prefix.length;
    const struct list_item suffix = {at, strcspn(at, ",")};
    return take_number(&name, &number) && number >= first && number <= last &&
           list_item_is(suffix, name);
}

static bool lists(const char *list, const char *name)
{
    for (struct list_item entry; list_next(&list, &entry);)
        if (list_item_is(entry, name) || range_matches(entry, name))
            return true;
    return false;
}

bool ucx_picks_devices(const char *value)
{
    return value && !lists(value + (*value == '^'), "all");
}

bool ucx_selects(const char *value, const char *name, int32_t port)
{
    if (!ucx_picks_devices(value))
        return true;
    const bool negated = *value == '^';
    value += negated;

    bool listed = lists(value, name);
    if (!listed && port != UNKNOWN) {
        char with_port[96];
        snprintf(with_port, sizeof with_port, "%s:%d", name, port);
        listed = lists(value, with_port);
    }
    return listed != negated;
}
