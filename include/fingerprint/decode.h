/* From json-c's tree of one fingerprint to the model. */
#ifndef FABRIC_CHECK_FINGERPRINT_DECODE_H
#define FABRIC_CHECK_FINGERPRINT_DECODE_H

#include <json.h>

#include "fingerprint/fingerprint.h"
#include "util/errbuf.h"
#include "util/intern.h"

enum { LONGEST_PATH = 8 };

/* The way to a value that is wrong, from that value outwards. */
struct path {
    struct step {
        const char *key; /* NULL for an index */
        size_t index;
    } steps[LONGEST_PATH];
    size_t length;
};

/* The fingerprint, in the arena of TEXTS, through which all nodes share their strings. Or NULL,
 * with the place in PATH (which starts empty) and the cause in ERROR. */
const struct fingerprint *decode_fingerprint(struct intern *texts, struct json_object *object,
                                             struct path *path, struct error *error);

#endif
