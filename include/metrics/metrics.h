/* Prometheus text files in metrics_dir. */
#ifndef FABRIC_CHECK_METRICS_METRICS_H
#define FABRIC_CHECK_METRICS_METRICS_H

#include "fingerprint/fingerprint.h"
#include "site/catalog.h"
#include "util/errbuf.h"

struct metrics_check {
    const char *node;
    const struct fingerprint *fingerprint; /* NULL if none was taken */
    enum verdict verdict;
    enum severity findings[FINDING_COUNT]; /* of those that name this node; else SEVERITY_NONE */
    int64_t duration_us;
};

/* Counts one more check and replaces the node's file. Safe with many callers at once, and waits for
 * them only until DEADLINE. */
int metrics_record(const char *directory, const struct metrics_check *check, int64_t deadline,
                   struct error *error);

#endif
