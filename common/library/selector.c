/* What the libraries' selectors have in common. */
#include <string.h>

#include "library/selector.h"
#include "site/job_environment.h"

bool list_next(const char **list, struct list_item *item)
{
    item->text = *list + strspn(*list, ",");
    item->length = strcspn(item->text, ",");
    *list = item->text + item->length;
    return item->length > 0;
}

bool list_item_begins(struct list_item item, const char *text)
{
    return strncmp(item.text, text, item.length) == 0;
}

bool list_item_is(struct list_item item, const char *text)
{
    return list_item_begins(item, text) && text[item.length] == '\0';
}

bool list_allows(const char *list, const char *item)
{
    if (!list || !*list)
        return true;
    const bool negated = *list == '^';
    list += strspn(list, "^");
    for (struct list_item entry; list_next(&list, &entry);)
        if (list_item_is(entry, item))
            return !negated;
    return negated;
}

bool job_keeps_off(const char *const *environment, const struct interface *interface)
{
    const char *include = job_environment_get(environment, "OMPI_MCA_btl_tcp_if_include");
    const char *exclude = job_environment_get(environment, "OMPI_MCA_btl_tcp_if_exclude");
    const char *nccl = job_environment_get(environment, "NCCL_SOCKET_IFNAME");
    const char *ucx = job_environment_get(environment, "UCX_NET_DEVICES");
    if (!interface->name)
        return false;

    bool picks = false, selected = false;
    if (ompi_picks_interfaces(include)) {
        picks = true;
        selected = ompi_includes(include, interface, false) == TRI_YES;
    } else if (ompi_picks_interfaces(exclude)) {
        picks = true;
        selected = !ompi_excludes(exclude, interface);
    }
    if (nccl_picks_interfaces(nccl)) {
        picks = true;
        /* NCCL passes over an interface without carrier, such as an idle docker0. */
        selected |= interface->carrier != TRI_NO && nccl_selects(nccl, interface->name, UNKNOWN);
    }
    if (ucx_picks_devices(ucx)) {
        picks = true;
        selected |= ucx_selects(ucx, interface->name, UNKNOWN);
    }
    return picks && !selected;
}
