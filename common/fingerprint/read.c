/* Finds the fingerprints in a file. json-c's tree takes thirty times the room of its text, so it is
 * given one fingerprint at a time, and the arrays and objects around them are walked here. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fingerprint/decode.h"
#include "fingerprint/json.h"
#include "fingerprint/streams.h"

struct origin {
    const char *source;
    uint32_t line;
};

struct reader {
    struct fingerprint_list *list;
    const char *source;
    struct stream *stream;
    struct json_tokener *tokener;
    struct error *error;
    size_t at;
    size_t start; /* of the fingerprint being read: its size counts from here */
};

/* The next character that is not white space; NUL at the end. */
static char peek(struct reader *reader)
{
    const char *text = reader->stream->text.data;
    reader->at += strspn(text + reader->at, " \t\r\n");
    return text[reader->at];
}

static bool take(struct reader *reader, char wanted)
{
    const bool found = peek(reader) == wanted;
    reader->at += found;
    return found;
}

/* Names the line of the place that has been reached. */
__attribute__((format(printf, 2, 3))) static int fail(struct reader *reader, const char *format,
                                                      ...)
{
    char cause[sizeof reader->error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return error_set(reader->error, "%s:%u: %s", reader->source,
                     stream_line(reader->stream, reader->at), cause);
}

static int fail_syntax(struct reader *reader, const char *cause)
{
    const char *text = reader->stream->text.data;
    const size_t place = reader->at;
    if (!peek(reader)) {
        while (reader->at && !isgraph((unsigned char)text[reader->at]))
            reader->at--;
        return fail(reader, "the JSON ends too early: the input is cut short");
    }
    reader->at = place;
    const size_t shown = strcspn(text + place, "\r\n");
    return fail(reader, "invalid JSON: %s at '%.*s'", cause, shown < 24 ? (int)shown : 24,
                text + place);
}

/* *VALUE is the caller's to release. */
static int parse_value(struct reader *reader, struct json_object **value)
{
    peek(reader);
    /* With its NUL, which tells json-c that a number has ended. */
    const size_t rest = reader->stream->text.size + 1 - reader->at;
    const size_t used = reader->at - reader->start;
    const size_t room = used < LARGEST_FINGERPRINT ? LARGEST_FINGERPRINT - used : 0;
    json_tokener_reset(reader->tokener);
    *value = json_tokener_parse_ex(reader->tokener, reader->stream->text.data + reader->at,
                                   (int)(rest < room ? rest : room));
    const enum json_tokener_error status = json_tokener_get_error(reader->tokener);
    const size_t parsed = (size_t)reader->tokener->char_offset;
    reader->at += parsed < rest ? parsed : rest - 1;
    if (status == json_tokener_success)
        return 0;
    if (status == json_tokener_error_depth)
        return fail(reader, "the JSON is nested deeper than the limit of %d levels",
                    DEEPEST_NESTING);
    if (status != json_tokener_continue || rest <= room)
        return fail_syntax(reader, json_tokener_error_desc(status));
    reader->at = reader->start;
    return fail(reader, "one fingerprint is larger than the limit of %d MiB",
                LARGEST_FINGERPRINT >> 20);
}

static int skip_value(struct reader *reader)
{
    struct json_object *value = NULL;
    const int status = parse_value(reader, &value);
    json_object_put(value);
    return status;
}

/* Reads a member's name, into a string that the caller releases, and its colon. */
static int parse_key(struct reader *reader, struct json_object **key)
{
    if (peek(reader) != '"')
        return fail_syntax(reader, "quoted object property name expected");
    if (parse_value(reader, key) < 0)
        return -1;
    return take(reader, ':') ? 0 : fail_syntax(reader, "':' expected");
}

/* After an item: 1 if another follows, 0 after CLOSE, or -1. */
static int next_item(struct reader *reader, char close)
{
    const bool comma = take(reader, ',');
    if (take(reader, close))
        return 0;
    return comma
               ? 1
               : fail_syntax(reader, close == ']' ? "',' or ']' expected" : "',' or '}' expected");
}

/* Moves from the start of an array or object to the value that STEP names. */
static bool descend(struct reader *reader, const struct step *step)
{
    if (!take(reader, step->key ? '{' : '['))
        return false;
    for (size_t index = 0;; index++) {
        struct json_object *key = NULL;
        const int status = step->key ? parse_key(reader, &key) : 0;
        const bool found =
            key ? !strcmp(json_object_get_string(key), step->key) : index == step->index;
        json_object_put(key);
        if (status < 0 || found)
            return status == 0;
        if (skip_value(reader) < 0 || !take(reader, ','))
            return false;
    }
}

/* json-c's tree has no positions, so the text is walked again to find the line. */
static int fail_at_path(struct reader *reader, const struct path *path, const struct error *cause)
{
    struct buffer name = {0};
    bool found = true;
    reader->at = reader->start;
    for (size_t i = path->length; i-- > 0;) {
        const struct step *step = &path->steps[i];
        found = found && descend(reader, step);
        if (step->key)
            buffer_printf(&name, "%s%s", name.size ? "." : "", step->key);
        else
            buffer_printf(&name, "[%zu]", step->index);
    }
    if (!found)
        reader->at = reader->start;
    peek(reader);
    fail(reader, "%s %s", name.size ? buffer_text(&name) : "a fingerprint", cause->text);
    buffer_free(&name);
    return -1;
}

static int add_fingerprint(struct reader *reader, struct json_object *object)
{
    struct fingerprint_list *list = reader->list;
    struct path path = {0};
    struct error cause;
    const struct fingerprint *node = decode_fingerprint(&list->texts, object, &path, &cause);
    if (!node)
        return fail_at_path(reader, &path, &cause);

    const uint32_t line = stream_line(reader->stream, reader->start);
    if (list->count == MAX_NODES)
        return error_set(reader->error, "%s:%u: there are more than the limit of %d nodes",
                         reader->source, line, MAX_NODES);
    const uint32_t number = intern_add(&list->names, node->node, strlen(node->node));
    if (number < list->count)
        return error_set(reader->error, "%s:%u: node %.100s appears twice, first at %s:%u",
                         reader->source, line, node->node, list->origins[number].source,
                         list->origins[number].line);
    list->origins = arena_grow(list->arena, list->origins, number, sizeof *list->origins);
    list->origins[number] = (struct origin){reader->source, line};
    *ARENA_APPEND(list->arena, list->nodes, list->count) = node;
    return 0;
}

static int read_fingerprint(struct reader *reader)
{
    struct json_object *object = NULL;
    peek(reader);
    reader->start = reader->at;
    const int status = parse_value(reader, &object) < 0 ? -1 : add_fingerprint(reader, object);
    json_object_put(object);
    return status;
}

/* After its opening bracket. */
static int read_array(struct reader *reader)
{
    int more = !take(reader, ']');
    while (more > 0)
        more = read_fingerprint(reader) < 0 ? -1 : next_item(reader, ']');
    reader->start = reader->at;
    return more;
}

static int read_nodes(struct reader *reader)
{
    if (take(reader, '['))
        return read_array(reader);
    return peek(reader) ? fail(reader, "nodes must be an array of fingerprints")
                        : fail_syntax(reader, "a value expected");
}

/* After its opening brace. The keys "node" and "nodes" tell a fingerprint from a list of them. */
static int read_object(struct reader *reader)
{
    bool had_nodes = false;
    int more = !take(reader, '}');
    while (more > 0) {
        struct json_object *key = NULL;
        const char *name = parse_key(reader, &key) < 0 ? NULL : json_object_get_string(key);
        const bool is_fingerprint = name && !had_nodes && strcmp(name, "node") == 0;
        const bool is_nodes = name && strcmp(name, "nodes") == 0;
        more = name ? 0 : -1;
        json_object_put(key);
        had_nodes |= is_nodes;
        if (more == 0 && !is_fingerprint)
            more = (is_nodes ? read_nodes : skip_value)(reader) < 0 ? -1 : next_item(reader, '}');
    }
    if (more < 0 || had_nodes)
        return more;
    reader->at = reader->start;
    return read_fingerprint(reader);
}

static int read_stream(struct reader *reader)
{
    int status = 0;
    while (status == 0 && peek(reader)) {
        reader->start = reader->at;
        if (take(reader, '['))
            status = read_array(reader);
        else if (take(reader, '{'))
            status = read_object(reader);
        else
            status = fail_syntax(reader, "a fingerprint (fabric-check show --json) expected");
    }
    return status;
}

/* Takes over INPUT. */
static int read_input(struct fingerprint_list *list, const char *source, struct buffer *input,
                      struct error *error)
{
    const uint32_t before = list->count;
    struct streams streams = {0};
    struct reader reader = {.list = list,
                            .source = arena_strdup(list->arena, source),
                            .tokener = must_have(json_tokener_new_ex(DEEPEST_NESTING)),
                            .error = error};
    list->texts.arena = list->names.arena = list->arena;
    int status = streams_split(&streams, input, source, error);
    for (uint32_t i = 0; status == 0 && i < streams.count; i++) {
        reader.stream = &streams.items[i];
        reader.at = 0;
        status = read_stream(&reader);
    }
    if (status == 0 && list->count == before)
        status = error_set(error, "%s:1: the input is empty: it holds no fingerprint", source);
    json_tokener_free(reader.tokener);
    streams_free(&streams);
    return status;
}

static int fail_too_large(const char *source, struct error *error)
{
    return error_set(error, "%s: the input is larger than the limit of %d GiB", source,
                     LARGEST_INPUT >> 30);
}

int fingerprint_read_text(struct fingerprint_list *list, const char *source, struct bytes text,
                          struct error *error)
{
    struct buffer input = {0};
    if (text.size > LARGEST_INPUT)
        return fail_too_large(source, error);
    buffer_append(&input, text.data, text.size);
    return read_input(list, source, &input, error);
}

static int load(int fd, const char *source, struct buffer *input, struct error *error)
{
    enum { CHUNK = 1 << 16 };
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > LARGEST_INPUT)
        return fail_too_large(source, error);
    while (input->size <= LARGEST_INPUT) {
        const size_t had = input->size;
        char *chunk = buffer_extend(input, CHUNK);
        const ssize_t got = read(fd, chunk, CHUNK);
        input->size = had + (got > 0 ? (size_t)got : 0);
        if (got < 0 && errno != EINTR)
            return error_set(error, "cannot read %s: %m", source);
        /* No text has four zeroes in a row, so the rest of /dev/zero need not be read. */
        if (got == 0 || (had == 0 && got > 0 && memmem(chunk, (size_t)got, "\0\0\0", 4)))
            return 0;
    }
    return fail_too_large(source, error);
}

int fingerprint_read_file(struct fingerprint_list *list, const char *path, struct error *error)
{
    const bool is_stdin = strcmp(path, "-") == 0;
    const char *source = is_stdin ? "(standard input)" : path;
    const int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, "cannot read %s: %m", path);
    struct buffer input = {0};
    int status = load(fd, source, &input, error);
    if (!is_stdin)
        close(fd);
    if (status == 0)
        status = read_input(list, source, &input, error);
    buffer_free(&input);
    return status;
}

int fingerprint_read_files(struct fingerprint_list *list, char *const *paths, size_t count,
                           struct error *error)
{
    for (size_t i = 0; i < count; i++)
        if (fingerprint_read_file(list, paths[i], error) < 0)
            return -1;
    return 0;
}
