/* RDMA probes. Any verbs call may hang on a broken card, so all are made in detached threads, which
 * own copies of what they need. Nothing here waits past its deadline. */
#ifndef FABRIC_CHECK_PROBE_RDMA_H
#define FABRIC_CHECK_PROBE_RDMA_H

#include "fingerprint/fingerprint.h"
#include "probe/codec.h"

struct rdma;
struct rdma_job;

/* Opens the ports that ENDPOINTS lists, side by side, fills in the queues of those that are ready
 * by DEADLINE, and answers on them from then on. NULL if it lists none. */
struct rdma *rdma_start(const struct fingerprint *self, struct endpoints *endpoints,
                        int64_t deadline);
void rdma_stop(struct rdma *rdma);

/* One way to a peer's queue pair. */
struct rdma_path {
    uint8_t gid[16];   /* the peer's, if `global` */
    uint32_t number;   /* of the peer's queue pair */
    uint16_t lid, mtu; /* the peer's LID; the lesser of the two active MTUs */
    uint8_t queue;     /* ours, in a partition that joins the two */
    uint8_t gid_index; /* ours */
    bool global;
};

struct rdma_test {
    struct token token;                /* the peer's */
    struct rdma_path paths[MAX_PORTS]; /* it passes if any of them works */
    uint8_t path_count;
    uint8_t port;     /* ours, by its position among the endpoints */
    uint32_t flow_ms; /* for a measurement; 0 for a light test */
    int64_t deadline;
};

/* Begins a test. The job lives until rdma_stop(). */
struct rdma_job *rdma_begin(struct rdma *rdma, const struct rdma_test *test);

/* Waits for JOB, until its deadline at the latest. */
struct result rdma_finish(struct rdma_job *job);

#endif
