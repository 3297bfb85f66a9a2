/* NCCL's syntax: [^][=]NAME[:PORT[:RAIL[:PLANE]]],... where ^ negates the whole list, and a NAME is
 * a prefix unless = is given. A list without names matches everything. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "library/selector.h"
#include "site/job_environment.h"

/* NCCL reads no more entries than these. */
enum { MAX_INTERFACES = 16, MAX_DEVICES = 32 };

static bool port_matches(struct list_item entry, size_t name_length, int32_t port)
{
    const size_t start = name_length + 1;
    if (port == UNKNOWN || start >= entry.length || entry.text[start] == ':')
        return true;
    const long wanted = strtol(entry.text + start, NULL, 10);
    return wanted == -1 || wanted == port;
}

bool nccl_selects(const char *value, const char *name, int32_t port)
{
    const bool negated = *value == '^';
    value += negated;
    const bool exact = *value == '=';
    value += exact;

    const int most = port == UNKNOWN ? MAX_INTERFACES : MAX_DEVICES;
    int entries = 0;
    for (struct list_item entry; entries < most && list_next(&value, &entry);) {
        const struct list_item wanted = {entry.text, strcspn(entry.text, ":,")};
        if (wanted.length == 0)
            continue;
        entries++;
        if ((exact ? list_item_is(wanted, name) : list_item_begins(wanted, name)) &&
            port_matches(entry, wanted.length, port))
            return !negated;
    }
    return (entries == 0) != negated;
}

bool nccl_picks_interfaces(const char *value)
{
    return value && strlen(value) > 1;
}

int64_t nccl_number(const char *value, int64_t fallback)
{
    if (!value || !*value)
        return fallback;
    /* Any base, and text that is no number is 0. */
    errno = 0;
    const long long number = strtoll(value, NULL, 0);
    return errno ? fallback : number;
}

bool nccl_uses_verbs(const char *const *environment)
{
    const char *net = job_environment_get(environment, "NCCL_NET");
    /* The verbs plugins, such as IBext, read the same variables as NCCL's own IB. */
    if (net && *net && strncasecmp(net, "IB", 2) != 0)
        return false;
    return nccl_number(job_environment_get(environment, "NCCL_IB_DISABLE"), 0) == 0;
}
