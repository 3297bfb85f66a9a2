/* Text as a JSON string. json-c's own writer lets DEL, C1 controls and broken UTF-8 through. */
#ifndef FABRIC_CHECK_UTIL_JSON_TEXT_H
#define FABRIC_CHECK_UTIL_JSON_TEXT_H

#include "util/buffer.h"

/* Appends TEXT in quotes. The characters that escape_text() holds unsafe become \uNNNN, so they are
 * read back as they were. JSON cannot hold a byte of broken UTF-8: it becomes the text \xNN. */
void json_put_text(struct buffer *out, const char *text);

#endif
