/* Root's part in the exchange: it hosts the PMIx server, and passes bounded messages between that
 * and other nodes without looking into them. */
#ifndef FABRIC_CHECK_SPANK_AGENT_RELAY_H
#define FABRIC_CHECK_SPANK_AGENT_RELAY_H

#include "spank/agent/inbox.h"
#include "spank/agent/job.h"
#include "spank/agent/outcome.h"

struct relay {
    const struct job *job;
    struct inbox inbox;
    int channel, arrivals;
    struct frame *components; /* those that have come so far */
    uint32_t component_count;
};

/* Early, so that peers find the socket. */
int relay_listen(struct relay *relay, const struct job *job, struct error *error);

/* Forks the worker, and starts the server if there are peers. Call it with one thread. */
int relay_start(struct relay *relay, int collector, struct error *error);

/* Serves the worker until it gives its outcome, fails, or is out of time. */
int relay_run(struct relay *relay, struct outcome *outcome, struct error *error);

/* Waits for one more of `components`. */
bool relay_await_component(struct relay *relay, int64_t deadline);

#endif
