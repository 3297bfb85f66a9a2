/* From a test, which names places by position, to the addresses that it stands for. Since those are
 * looked up in the peer's own fingerprint, nothing else can be made a target. */
#ifndef FABRIC_CHECK_PROBE_PATH_H
#define FABRIC_CHECK_PROBE_PATH_H

#include "probe/kernel_route.h"
#include "probe/rdma.h"
#include "probe/tcp.h"

struct party {
    const struct fingerprint *fingerprint;
    const struct endpoints *endpoints;
};

/* Each gives OUTCOME_UNKNOWN if the test can go ahead, and otherwise why it cannot. */
enum outcome path_for_tcp(struct kernel_routes *routes, struct party self, struct party peer,
                          struct test test, struct tcp_path *path);
enum outcome path_for_rdma(struct kernel_routes *routes, struct party self, struct party peer,
                           struct test test, struct rdma_test *out);

#endif
