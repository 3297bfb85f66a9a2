/* Asks the kernel which way it would send a packet. */
#ifndef FABRIC_CHECK_PROBE_KERNEL_ROUTE_H
#define FABRIC_CHECK_PROBE_KERNEL_ROUTE_H

#include <net/if.h>

#include "util/address.h"

struct nl_sock;

/* Start with `{0}`. */
struct kernel_routes {
    struct nl_sock *socket;
};

enum way { WAY_UNKNOWN, WAY_NONE, WAY_LOCAL, WAY_OUT };

/* With WAY_OUT, DEVICE is the interface by which a packet from FROM to TO leaves. */
enum way kernel_route(struct kernel_routes *routes, const struct address *from,
                      const struct address *to, char device[IF_NAMESIZE]);

void kernel_routes_close(struct kernel_routes *routes);

#endif
