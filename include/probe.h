/* Live probes between a job's nodes, in rounds. Every node starts a prober and publishes its
 * endpoints with its fingerprint. The lead then plans a round, the nodes carry out its orders, and
 * the lead logs their answers, until the plan has nothing more to ask. */
#ifndef FABRIC_CHECK_PROBE_H
#define FABRIC_CHECK_PROBE_H

#include "buffer.h"
#include "judge.h"

/* How much longer than the timeout a deep check may take. */
enum { PROBE_DEEP_MS = 60000 };

struct probe_order {
    uint32_t from, to;   /* ranks: FROM carries it out */
    struct bytes detail; /* a few bytes, which only this module reads */
};

/* On every node. It needs no privileges. */

struct prober;

/* Opens SELF's listeners and queue pairs by DEADLINE, and answers peers in the background from
 * then on. It never fails: what cannot be opened will be "not tested". SELF and SETTINGS must
 * outlive it. */
struct prober *prober_start(const struct fingerprint *self, const struct settings *settings,
                            int64_t deadline);

/* What peers need in order to reach this node and to tell its answers. Like nodes have each fact
 * at the same offset. Valid until prober_stop(). */
struct bytes prober_endpoints(const struct prober *prober);

/* An order as its node sees it. The bytes come from other nodes, and may be anything. */
struct probe_task {
    struct probe_order order;
    const struct fingerprint *peer;
    struct bytes endpoints; /* the peer's */
};

/* Carries out TASKS side by side and appends one answer for them all, a few bytes a task when all
 * is well. Returns as soon as all have succeeded, and at DEADLINE at the latest. */
void prober_run(struct prober *prober, const struct probe_task *tasks, size_t count,
                int64_t deadline, struct buffer *answer);

/* Never waits for a device. */
void prober_stop(struct prober *prober);

/* On the lead. No I/O and no clock, so that it also runs in a simulation. */

struct probe_round {
    const struct probe_order *orders; /* each node has a bounded number, whatever the job's size */
    size_t count;
    uint32_t work_ms;       /* the most that a node needs for its orders */
    uint32_t done, planned; /* deep rounds, for showing progress; both 0 in other rounds */
};

/* ENDPOINTS is by rank, and empty for a node that was not heard or does not probe. JOB's `probes`
 * is not read; set its `survey` to share one with judge(). All must outlive the log, which lives in
 * ARENA. probe_results.h tells what the log holds. */
struct probe_log *probe_log_create(struct arena *arena, const struct judge_input *job,
                                   const struct bytes *endpoints, bool deep);

/* The next round that is worth its time within MS_LEFT: the light probes, then other peers for
 * what failed, then the deep ones. False when there is none. It is valid until the next call. */
bool probe_plan(struct probe_log *log, uint32_t ms_left, struct probe_round *round);

/* Takes RANK's answer to the latest round, in which its tasks must have been in the order of the
 * round's orders. Orders with no readable answer stay unknown. */
void probe_log_add(struct probe_log *log, uint32_t rank, struct bytes answer);

#endif
