/* The one table of finding ids with their texts, and the words for severities, scopes and verdicts.
 * It needs libc alone. */
#ifndef FABRIC_CHECK_SITE_CATALOG_H
#define FABRIC_CHECK_SITE_CATALOG_H

#include <stdbool.h>

enum finding_id {
    FINDING_PORT_DOWN,
    FINDING_PORT_NO_SM,
    FINDING_PORT_SLOW,
    FINDING_PCIE_SLOW,
    FINDING_HCA_MISSING,
    FINDING_HCA_UNUSABLE,
    FINDING_LINK_LAYER_MISMATCH,
    FINDING_HCA_MISMATCH,
    FINDING_HCA_MODEL_SKEW,
    FINDING_RAIL_COUNT_SKEW,
    FINDING_RAIL_ORDER_SKEW,
    FINDING_DEVICE_NAME_SKEW,
    FINDING_MTU_MISMATCH,
    FINDING_IB_SUBNET_MISMATCH,
    FINDING_PKEY_MISMATCH,
    FINDING_GID_UNUSABLE,
    FINDING_GID_INDEX_SKEW,
    FINDING_DUPLICATE_ADDRESS,
    FINDING_NETWORK_MISSING,
    FINDING_NETMASK_MISMATCH,
    FINDING_ROUTE_MISSING,
    FINDING_ROUTED_SUBNETS,
    FINDING_SAME_SUBNET_INTERFACES,
    FINDING_HOST_LOCAL_NETWORK,
    FINDING_HOSTNAME_LOOPBACK,
    FINDING_MEMLOCK_LOW,
    FINDING_SOFTWARE_SKEW,
    FINDING_FIRMWARE_SKEW,
    FINDING_PEER_MEMORY_SKEW,
    FINDING_NO_RDMA,
    FINDING_EXPECTATION_UNMET,
    FINDING_JOB_SETTING,
    FINDING_NODE_SILENT,
    FINDING_PEER_UNREACHABLE,
    FINDING_PATH_MTU,
    FINDING_RDMA_UNREACHABLE,
    FINDING_LINK_SLOW,
    FINDING_LINK_FLAPPING,
    FINDING_CHANGED,
    FINDING_COUNT
};

enum severity { SEVERITY_NONE, SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR };
enum scope { SCOPE_NODE, SCOPE_PLACEMENT, SCOPE_FABRIC, SCOPE_JOB };

/* The values are the command's exit statuses. */
enum verdict { VERDICT_PASS, VERDICT_WARN, VERDICT_FAIL, VERDICT_UNKNOWN };

struct catalog_entry {
    const char *id;
    enum severity severity; /* the usual one; a rule may choose another */
    enum scope scope;       /* likewise */
    const char *summary;    /* a few words, for lists */
    const char *when;       /* sentences: when it is given, and when it is milder or graver */
    const char *effect;     /* one line each, for reports: what happens to the job, */
    const char *admin;      /* and what to look at; a rule may be more exact */
};

extern const struct catalog_entry catalog[FINDING_COUNT];

bool catalog_find(const char *name, enum finding_id *id);

const char *severity_name(enum severity severity);
const char *scope_name(enum scope scope);
const char *verdict_name(enum verdict verdict);

#endif
