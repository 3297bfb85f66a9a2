#include "util/escape.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static bool is_printable(uint32_t point)
{
    return point >= 0x20 && !(point >= 0x7f && point <= 0x9f) &&
           !(point >= 0x2028 && point <= 0x202e) && !(point >= 0x2066 && point <= 0x2069) &&
           !(point >= 0xd800 && point <= 0xdfff) && point <= 0x10ffff;
}

/* The length of the printable character at TEXT, or 0. mbrtowc would tie this to the locale, which
 * a plugin does not own. */
static size_t printable_length(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80)
        return is_printable(text[0]) ? 1 : 0;
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;
    const size_t length = 2U + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    uint32_t point = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3fU);
    }
    return point >= least[length] && is_printable(point) ? length : 0;
}

size_t escape_text(char *out, size_t size, const char *text)
{
    const unsigned char *next = (const unsigned char *)text;
    size_t used = 0;
    while (*next) {
        const size_t length = printable_length(next);
        const size_t need = length ? length : sizeof "\\xNN" - 1;
        if (used + need >= size)
            break;
        if (length)
            memcpy(out + used, next, length);
        else
            snprintf(out + used, size - used, "\\x%02x", *next);
        used += need;
        next += length ? length : 1;
    }
    out[used] = '\0';
    return used;
}
