#include "fingerprint/streams.h"

#include <ctype.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "fingerprint/json.h"
#include "util/intern.h"

static const char byte_order_mark[] = "\xef\xbb\xbf";

static int convert_utf16(struct buffer *text, const char *source, struct error *error)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return error_set(error, "%s:1: cannot convert UTF-16 on this system: %m", source);
    struct buffer out = {0};
    size_t left = text->size, room = left / 2 * 3;
    char *from = text->data, *to = buffer_extend(&out, room);
    iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    out.size -= room;
    buffer_free(text);
    *text = out;
    return left ? error_set(error, "%s:1: the UTF-16 text is damaged or cut short", source) : 0;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Whether LINE is a message that ends up in a job's output beside what its tasks print. */
static bool is_message(const char *line)
{
    static const char *const starts[] = {
        "srun: ",      "salloc: ",  "sbatch: ",     "slurmstepd: ",
        "slurmstepd-", "cpu-bind=", "libibverbs: ", "fabric-check: "};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (starts_with(line, starts[i]))
            return true;
    /* Slurm's log format, as in "[2025-01-31T12:00:00.000] error: ...". */
    return line[0] == '[' && strspn(line + 1, "0123456789") == 4 && line[5] == '-';
}

/* The length of the label that starts LINE, without its colon; 0 if it has none. srun writes "3:",
 * or "P1 3:" in a heterogeneous job; pdsh and clush write "n3:"; mpirun "[1,3]<stdout>:". */
static size_t label_length(const char *line)
{
    static const char stdout_tag[] = "]<stdout>:";
    size_t length = 0;
    if (line[0] == '[') {
        length = 1 + strcspn(line + 1, "]\"{[ \n");
        return starts_with(line + length, stdout_tag) ? length + sizeof stdout_tag - 2 : 0;
    }
    if (line[0] == 'P' && isdigit((unsigned char)line[1])) {
        length = 1 + strspn(line + 1, "0123456789");
        length += strspn(line + length, " ");
    }
    while (isalnum((unsigned char)line[length]) || (line[length] && strchr("._-", line[length])))
        length++;
    return line[length] == ':' && isspace((unsigned char)line[length + 1]) ? length : 0;
}

/* srun breaks a long line into pieces, labels each, and mixes them with other tasks'. JSON needs no
 * line breaks, so a label's lines are joined without any. */
static int take_labelled(struct streams *streams, struct intern *labels, const char *line,
                         const char *end, uint32_t number)
{
    const size_t length = label_length(line);
    const char *text = line + length + 1;
    if (*text == ' ')
        text++;
    if (end > text && end[-1] == '\r')
        end--;
    if (text >= end || is_message(text))
        return 0;
    const uint32_t at = intern_add(labels, line, length);
    if (at >= MAX_NODES)
        return -1;
    if (at + 1 == streams->count)
        ARENA_APPEND(&streams->arena, streams->items, streams->count)->label =
            (const char *)labels->keys[at].data;
    struct stream *stream = &streams->items[at + 1];
    *ARENA_APPEND(&streams->arena, stream->marks, stream->mark_count) =
        (struct mark){(uint32_t)stream->text.size, number};
    buffer_append(&stream->text, text, (size_t)(end - text));
    return 0;
}

static int by_label(const void *a, const void *b)
{
    return strverscmp(((const struct stream *)a)->label, ((const struct stream *)b)->label);
}

int streams_split(struct streams *streams, struct buffer *input, const char *source,
                  struct error *error)
{
    const bool utf16 =
        starts_with(buffer_text(input), "\xff\xfe") || starts_with(buffer_text(input), "\xfe\xff");
    if (utf16 && convert_utf16(input, source, error) < 0)
        return -1;
    char *const last = buffer_extend(input, 0);
    char *line = input->data;
    ARENA_APPEND(&streams->arena, streams->items, streams->count)->text = *input;
    *input = (struct buffer){0};

    /* What is dropped or moved is blanked, so that the rest keeps its line numbers. */
    struct intern labels = {.arena = &streams->arena};
    for (uint32_t number = 1; line < last; number++) {
        char *end = strchrnul(line, '\n');
        if (end < last && !*end)
            return error_set(error, "%s:%u: there is a NUL byte: this is not JSON text%s", source,
                             number,
                             *line || line[1] ? ", or it is UTF-16 without a byte order mark" : "");
        /* On any line, because files are joined with cat. */
        if (starts_with(line, byte_order_mark))
            memset(line, ' ', sizeof byte_order_mark - 1);
        line += strspn(line, " \t");
        if (*line != '"' && *line != '{') {
            const bool message = is_message(line);
            const bool labelled = !message && label_length(line);
            if (labelled && take_labelled(streams, &labels, line, end, number) < 0)
                return error_set(error, "%s:%u: there are more than the limit of %d labels", source,
                                 number, MAX_NODES);
            if (message || labelled)
                memset(line, ' ', (size_t)(end - line));
        }
        line = end + (end < last);
    }
    qsort(streams->items + 1, streams->count - 1, sizeof *streams->items, by_label);
    return 0;
}

void streams_free(struct streams *streams)
{
    for (uint32_t i = 0; i < streams->count; i++)
        buffer_free(&streams->items[i].text);
    arena_free(&streams->arena);
}

static uint32_t labelled_line(const struct stream *stream, size_t offset)
{
    uint32_t low = 0;
    for (uint32_t high = stream->mark_count; high - low > 1;) {
        const uint32_t middle = low + (high - low) / 2;
        *(stream->marks[middle].offset <= offset ? &low : &high) = middle;
    }
    return stream->marks[low].line;
}

uint32_t stream_line(struct stream *stream, size_t offset)
{
    if (stream->label)
        return labelled_line(stream, offset);
    if (offset < stream->counted)
        stream->counted = stream->newlines = 0;
    const char *const end = stream->text.data + offset;
    for (const char *at = stream->text.data + stream->counted;
         (at = memchr(at, '\n', (size_t)(end - at))); at++)
        stream->newlines++;
    stream->counted = (uint32_t)offset;
    return stream->newlines + 1;
}
