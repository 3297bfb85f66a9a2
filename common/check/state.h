/* What a node's part of the check (node.c) and the lead's (lead.c) share. */
#ifndef FABRIC_CHECK_STATE_H
#define FABRIC_CHECK_STATE_H

#include "check.h"
#include "exchange.h"

struct check {
    struct arena *arena;
    const struct check_plan *plan;
    const struct mailbox *mailbox;
    struct exchange *exchange;
    struct card_opener opener;
    const struct fingerprint *self;
    struct card card; /* self, with the prober's endpoints */
    struct prober *prober;
    const struct card **cards; /* on the lead: everybody's, by rank */
};

/* Whether this job's paths are probed at all. */
bool check_probes(const struct check *check);

struct round check_first_round(const struct check *check);

#endif
