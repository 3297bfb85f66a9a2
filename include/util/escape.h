/* Makes text from users, peers or devices safe to print. */
#ifndef FABRIC_CHECK_UTIL_ESCAPE_H
#define FABRIC_CHECK_UTIL_ESCAPE_H

#include <stddef.h>

/* Copies TEXT to OUT with control characters (C0, DEL, C1, line separators and bidirectional
 * controls) and broken UTF-8 written as \xNN. The result is valid UTF-8, is cut between characters
 * to fit SIZE (at least 1) with its NUL, and is not changed by a second escaping. It needs at most
 * four bytes for each of TEXT. Returns its length. */
size_t escape_text(char *out, size_t size, const char *text);

#endif
