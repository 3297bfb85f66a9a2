/* What nodes say about themselves, and the encoding that merges like nodes: each shape travels
 * once, and the rest as its difference from the previous node of that shape. */
#ifndef FABRIC_CHECK_CARDS_H
#define FABRIC_CHECK_CARDS_H

#include "fingerprint.h"
#include "intern.h"
#include "wire.h"

struct card {
    uint32_t rank;
    struct bytes shape, identity; /* a packed fingerprint, or empty */
    struct bytes extra;           /* the prober's endpoints, or its answer */
};

/* NODE's card, in ARENA, without `extra`. */
struct card card_of(struct arena *arena, uint32_t rank, const struct fingerprint *node);

void cards_write(struct buffer *out, const struct card *const *cards, uint32_t count);

/* Copies the cards into ARENA and returns their number. Fails IN on a rank of SIZE or more. */
uint32_t cards_read(struct wire *in, struct arena *arena, uint32_t size, struct card **cards);

/* Unpacks cards so that like nodes share memory. Start with `{.shapes.arena = arena}`. */
struct card_opener {
    struct intern shapes;
    const struct fingerprint **first; /* by shape */
};

/* NULL if CARD is NULL or holds no fingerprint. */
const struct fingerprint *card_open(struct card_opener *opener, const struct card *card);

#endif
