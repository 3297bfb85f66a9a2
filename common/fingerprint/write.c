/* A fingerprint as one line of JSON. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fingerprint/fields.h"
#include "fingerprint/json.h"
#include "util/json_text.h"

static bool is_known(const struct field *field, const void *item);

/* NOLINTBEGIN(misc-no-recursion): only as deep as the table of fields. */
static bool any_known(const struct record *record, const void *item)
{
    for (size_t i = 0; i < record->field_count; i++)
        if (is_known(&record->fields[i], item))
            return true;
    return false;
}

static bool is_known(const struct field *field, const void *item)
{
    const void *value = (const char *)item + field->offset;
    switch (field->kind) {
    case FIELD_TEXT:
        return *(const char *const *)value != NULL;
    case FIELD_NUMBER:
    case FIELD_HEX:
        return *(const int32_t *)value >= 0;
    case FIELD_TALLY:
        return *(const int32_t *)value > 0;
    case FIELD_LONG:
    case FIELD_LIMIT:
        return *(const int64_t *)value >= 0;
    case FIELD_TABLE:
        return *(const uint32_t *)value != TABLE_MAIN;
    case FIELD_RATE:
        return *(const double *)value > 0 && *(const double *)value <= HIGHEST_RATE;
    case FIELD_FLAG:
        return *(const bool *)value;
    case FIELD_TRISTATE:
    case FIELD_WORD:
        return *(const uint32_t *)value != 0;
    case FIELD_GUID:
        return *(const uint64_t *)value != 0;
    case FIELD_ADDRESS:
    case FIELD_PREFIX:
        return ((const struct address *)value)->family != 0;
    case FIELD_OBJECT:
        return any_known(field->record, value);
    case FIELD_LIST:
        return CONST_MEMBER(int32_t, item, field->count_offset) >= 0;
    default:
        return true;
    }
}

/* The short form, unless it would be read back as another number. */
static void put_rate(struct buffer *out, double rate)
{
    char text[32];
    snprintf(text, sizeof text, "%.15g", rate);
    if (strtod(text, NULL) != rate)
        snprintf(text, sizeof text, "%.17g", rate);
    buffer_puts(out, text);
}

static void put_address(struct buffer *out, enum field_kind kind, const struct address *address)
{
    if (kind == FIELD_DESTINATION && address->length == 0) {
        json_put_text(out, "default");
        if (address->family)
            buffer_printf(out, ",\"family\":%u", address->family);
    } else if (kind == FIELD_ADDRESS && address_is_host(address)) {
        json_put_text(out, address_text(address).text);
    } else {
        json_put_text(out, address_prefix_text(address).text);
    }
}

static void put_members(struct buffer *out, const struct record *record, const void *item);

static void put_item(struct buffer *out, const struct record *record, const void *item)
{
    const bool is_object = record->fields[0].key != NULL;
    buffer_puts(out, is_object ? "{" : "");
    put_members(out, record, item);
    buffer_puts(out, is_object ? "}" : "");
}

static void put_list(struct buffer *out, const struct field *field, const void *owner)
{
    const char *items = CONST_MEMBER(void *, owner, field->offset);
    const size_t count = (size_t)CONST_MEMBER(int32_t, owner, field->count_offset);
    buffer_puts(out, "[");
    for (size_t i = 0; i < count; i++) {
        buffer_puts(out, i ? "," : "");
        put_item(out, field->record, items + i * field->record->size);
    }
    buffer_puts(out, "]");
}

static void put_value(struct buffer *out, const struct field *field, const void *item)
{
    const void *value = (const char *)item + field->offset;
    switch (field->kind) {
    case FIELD_TEXT:
        json_put_text(out, *(const char *const *)value);
        break;
    case FIELD_NUMBER:
    case FIELD_TALLY:
    case FIELD_TABLE:
        buffer_printf(out, "%" PRIu32, *(const uint32_t *)value);
        break;
    case FIELD_HEX:
        buffer_printf(out, "\"0x%04" PRIx32 "\"", *(const uint32_t *)value);
        break;
    case FIELD_LONG:
    case FIELD_LIMIT:
        if (field->kind == FIELD_LIMIT && *(const int64_t *)value == MEMLOCK_UNLIMITED)
            json_put_text(out, "unlimited");
        else
            buffer_printf(out, "%" PRId64, *(const int64_t *)value);
        break;
    case FIELD_RATE:
        put_rate(out, *(const double *)value);
        break;
    case FIELD_FLAG:
    case FIELD_TRISTATE:
        buffer_puts(out, field->kind == FIELD_FLAG || *(const uint32_t *)value == TRI_YES
                             ? "true"
                             : "false");
        break;
    case FIELD_WORD:
        json_put_text(out, field->words[*(const uint32_t *)value]);
        break;
    case FIELD_GUID:
        buffer_printf(out, "\"%s\"", guid_text(*(const uint64_t *)value).text);
        break;
    case FIELD_PKEY:
        buffer_printf(out, "\"0x%04x\"", *(const uint16_t *)value);
        break;
    case FIELD_GID: {
        const struct address gid = address_from_bytes(6, value);
        put_address(out, FIELD_ADDRESS, &gid);
        break;
    }
    case FIELD_OBJECT:
        put_item(out, field->record, value);
        break;
    case FIELD_LIST:
        put_list(out, field, item);
        break;
    default:
        put_address(out, field->kind, value);
    }
}

static void put_members(struct buffer *out, const struct record *record, const void *item)
{
    const char *comma = "";
    for (size_t i = 0; i < record->field_count; i++) {
        const struct field *field = &record->fields[i];
        if (field->key && !is_known(field, item))
            continue;
        if (field->key) {
            buffer_puts(out, comma);
            json_put_text(out, field->key);
            buffer_puts(out, ":");
        }
        put_value(out, field, item);
        comma = ",";
    }
}
/* NOLINTEND(misc-no-recursion) */

void fingerprint_write_json(struct buffer *out, const struct fingerprint *node)
{
    buffer_printf(out, "{\"format\":%d,", FINGERPRINT_FORMAT);
    put_members(out, &fingerprint_record, node);
    buffer_puts(out, "}");
}
