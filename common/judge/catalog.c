#include "catalog.h"

#include <string.h>

const struct catalog_entry catalog[FINDING_COUNT] = {
    [FINDING_PORT_DOWN] = {"port-down", SEVERITY_ERROR, SCOPE_NODE},
    [FINDING_PORT_NO_SM] = {"port-no-sm", SEVERITY_ERROR, SCOPE_NODE},
    [FINDING_PORT_SLOW] = {"port-slow", SEVERITY_WARNING, SCOPE_NODE},
    [FINDING_PCIE_SLOW] = {"pcie-slow", SEVERITY_WARNING, SCOPE_NODE},
    [FINDING_HCA_MISSING] = {"hca-missing", SEVERITY_ERROR, SCOPE_PLACEMENT},
    [FINDING_HCA_UNUSABLE] = {"hca-unusable", SEVERITY_ERROR, SCOPE_NODE},
    [FINDING_LINK_LAYER_MISMATCH] = {"link-layer-mismatch", SEVERITY_ERROR, SCOPE_PLACEMENT},
    [FINDING_HCA_MISMATCH] = {"hca-mismatch", SEVERITY_ERROR, SCOPE_PLACEMENT},
    [FINDING_HCA_MODEL_SKEW] = {"hca-model-skew", SEVERITY_WARNING, SCOPE_PLACEMENT},
    [FINDING_RAIL_COUNT_SKEW] = {"rail-count-skew", SEVERITY_WARNING, SCOPE_PLACEMENT},
    [FINDING_RAIL_ORDER_SKEW] = {"rail-order-skew", SEVERITY_WARNING, SCOPE_NODE},
    [FINDING_DEVICE_NAME_SKEW] = {"device-name-skew", SEVERITY_NOTE, SCOPE_PLACEMENT},
    [FINDING_MTU_MISMATCH] = {"mtu-mismatch", SEVERITY_WARNING, SCOPE_NODE},
    [FINDING_IB_SUBNET_MISMATCH] = {"ib-subnet-mismatch", SEVERITY_ERROR, SCOPE_PLACEMENT},
    [FINDING_PKEY_MISMATCH] = {"pkey-mismatch", SEVERITY_ERROR, SCOPE_PLACEMENT},
    [FINDING_GID_UNUSABLE] = {"gid-unusable", SEVERITY_ERROR, SCOPE_NODE},
    [FINDING_GID_INDEX_SKEW] = {"gid-index-skew", SEVERITY_NOTE, SCOPE_PLACEMENT},
    [FINDING_DUPLICATE_ADDRESS] = {"duplicate-address", SEVERITY_ERROR, SCOPE_NODE},
    [FINDING_NETWORK_MISSING] = {"network-missing", SEVERITY_WARNING, SCOPE_NODE},
    [FINDING_NETMASK_MISMATCH] = {"netmask-mismatch", SEVERITY_WARNING, SCOPE_NODE},
    [FINDING_ROUTE_MISSING] = {"route-missing", SEVERITY_ERROR, SCOPE_NODE},
    [FINDING_ROUTED_SUBNETS] = {"routed-subnets", SEVERITY_NOTE, SCOPE_PLACEMENT},
    [FINDING_SAME_SUBNET_INTERFACES] = {"same-subnet-interfaces", SEVERITY_WARNING, SCOPE_NODE},
    [FINDING_HOST_LOCAL_NETWORK] = {"host-local-network", SEVERITY_WARNING, SCOPE_JOB},
    [FINDING_HOSTNAME_LOOPBACK] = {"hostname-loopback", SEVERITY_WARNING, SCOPE_NODE},
    [FINDING_MEMLOCK_LOW] = {"memlock-low", SEVERITY_ERROR, SCOPE_NODE},
    [FINDING_SOFTWARE_SKEW] = {"software-skew", SEVERITY_WARNING, SCOPE_PLACEMENT},
    [FINDING_FIRMWARE_SKEW] = {"firmware-skew", SEVERITY_NOTE, SCOPE_PLACEMENT},
    [FINDING_PEER_MEMORY_SKEW] = {"peer-memory-skew", SEVERITY_WARNING, SCOPE_NODE},
    [FINDING_NO_RDMA] = {"no-rdma", SEVERITY_NOTE, SCOPE_PLACEMENT},
    [FINDING_EXPECTATION_UNMET] = {"expectation-unmet", SEVERITY_ERROR, SCOPE_NODE},
    [FINDING_JOB_SETTING] = {"job-setting", SEVERITY_WARNING, SCOPE_JOB},
    [FINDING_NODE_SILENT] = {"node-silent", SEVERITY_WARNING, SCOPE_FABRIC},
    [FINDING_PEER_UNREACHABLE] = {"peer-unreachable", SEVERITY_ERROR, SCOPE_NODE},
    [FINDING_PATH_MTU] = {"path-mtu", SEVERITY_ERROR, SCOPE_NODE},
    [FINDING_RDMA_UNREACHABLE] = {"rdma-unreachable", SEVERITY_ERROR, SCOPE_NODE},
    [FINDING_LINK_SLOW] = {"link-slow", SEVERITY_WARNING, SCOPE_NODE},
    [FINDING_LINK_FLAPPING] = {"link-flapping", SEVERITY_WARNING, SCOPE_NODE},
    [FINDING_CHANGED] = {"changed", SEVERITY_NOTE, SCOPE_NODE},
};

bool catalog_find(const char *name, enum finding_id *id)
{
    for (enum finding_id i = 0; i < FINDING_COUNT; i++) {
        if (strcmp(catalog[i].id, name) == 0) {
            *id = i;
            return true;
        }
    }
    return false;
}

const char *severity_name(enum severity severity)
{
    static const char *const names[] = {"none", "note", "warning", "error"};
    return names[severity];
}

const char *scope_name(enum scope scope)
{
    static const char *const names[] = {"node", "placement", "fabric", "job"};
    return names[scope];
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"pass", "warn", "fail", "unknown"};
    return names[verdict];
}
