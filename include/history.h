/* A node's record of its own shapes, in state_dir. */
#ifndef FABRIC_CHECK_HISTORY_H
#define FABRIC_CHECK_HISTORY_H

#include "arena.h"
#include "errbuf.h"
#include "fingerprint.h"

/* Compares NODE with the record, adds to the record if it differs, and fills NODE's changes. Safe
 * with many callers at once, and waits for them only until DEADLINE. Returns -1 if there is
 * something for the log, such as a damaged record that was set aside; NODE is usable all the same.
 * A state_dir that cannot be written is a stateless node. */
int history_update(struct arena *arena, const char *state_dir, struct fingerprint *node,
                   int64_t deadline, struct error *error);

#endif
