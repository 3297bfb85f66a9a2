/* The one message that tells every node the lead's decision. Its size does not grow with a healthy
 * job: nodes are given as runs of ranks. */
#ifndef FABRIC_CHECK_ANNOUNCEMENT_H
#define FABRIC_CHECK_ANNOUNCEMENT_H

#include "check.h"
#include "outcome.h"

void announcement_write(struct buffer *out, const struct check *check,
                        const struct judgement *judgement, bool refuse, bool workaround);

/* The outcome for RANK, of SIZE nodes, but for its fingerprint and the charge. */
bool announcement_read(struct arena *arena, struct bytes announcement, uint32_t size, uint32_t rank,
                       struct outcome *outcome);

#endif
