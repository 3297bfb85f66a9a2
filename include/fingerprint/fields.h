/* The fields of a fingerprint, as a table that drives reading, writing, packing and unpacking. A
 * new field is a member in fingerprint.h, a row in fields.c and a line in docs/formats.md. */
#ifndef FABRIC_CHECK_FINGERPRINT_FIELDS_H
#define FABRIC_CHECK_FINGERPRINT_FIELDS_H

#include <stddef.h>

#include "fingerprint/fingerprint.h"

enum { LONGEST_TEXT = 4096, HIGHEST_RATE = 1000000 };

enum field_kind {
    FIELD_TEXT,        /* const char * */
    FIELD_NUMBER,      /* int32_t */
    FIELD_HEX,         /* int32_t, written "0x02c9" */
    FIELD_TALLY,       /* int32_t that is 0 if not given */
    FIELD_LONG,        /* int64_t */
    FIELD_LIMIT,       /* int64_t, or "unlimited" */
    FIELD_TABLE,       /* uint32_t that is TABLE_MAIN if not given */
    FIELD_RATE,        /* double */
    FIELD_FLAG,        /* bool, written only if true */
    FIELD_TRISTATE,    /* enum tristate */
    FIELD_WORD,        /* another enum */
    FIELD_GUID,        /* uint64_t, written "0002:c903:0001:0000" */
    FIELD_PKEY,        /* uint16_t, written "0xffff" */
    FIELD_GID,         /* uint8_t[16], written as an IPv6 address */
    FIELD_ADDRESS,     /* struct address, usually without a prefix length */
    FIELD_PREFIX,      /* struct address, with its prefix length */
    FIELD_DESTINATION, /* a prefix, or "default" with the key "family" beside it */
    FIELD_OBJECT,      /* a struct within this one */
    FIELD_LIST,        /* a pointer, and an int32_t count */
};

/* How a field travels. */
enum field_part {
    PART_SHAPE,    /* equal on like nodes */
    PART_IDENTITY, /* at a fixed offset in the identity; of an address or a list, only the
                      contents: its family, length or count is shape */
    PART_TAIL,     /* whole, at the identity's end, because its size varies */
};

struct field {
    const char *key; /* NULL for the one field of a list's plain items */
    enum field_kind kind;
    enum field_part part;
    uint16_t offset;
    uint16_t count_offset; /* of a list */
    uint16_t most;         /* a list's items */
    bool required;         /* the record means nothing without it */
    const struct record *record;
    const char *const *words; /* by value, ending in NULL */
};

struct record {
    const struct field *fields;
    size_t field_count;
    size_t size;
    const void *unknown; /* the value to start from; NULL for zeroes */
};

extern const struct record fingerprint_record;

extern const char *const hca_status_words[],
    *const port_state_words[], *const link_layer_words[], *const gid_type_words[],
                                                              *const transport_words[];

/* The member at OFFSET within ITEM. */
#define MEMBER(type, item, offset) (*(type *)((char *)(item) + (offset)))
#define CONST_MEMBER(type, item, offset) (*(type const *)((const char *)(item) + (offset)))

#endif
