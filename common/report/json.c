/* The report for programs. */
#include <json.h>
#include <string.h>

#include "nodelist.h"
#include "parts.h"

/* A brief report's share of 24 KiB for its findings and for the nodes' own advice, and the longest
 * hostlist that it holds whole. */
enum { BRIEF_FINDINGS = 15000, BRIEF_ADVICE = 3000, BRIEF_HOSTLIST = 6000, BRIEF_LIKE = 8 };

static json_object *new_text(const char *text)
{
    struct buffer safe = {0};
    buffer_escape(&safe, text);
    json_object *string = must_have(json_object_new_string(buffer_text(&safe)));
    buffer_free(&safe);
    return string;
}

static void put_text(json_object *object, const char *key, const char *text)
{
    if (text)
        json_object_object_add(object, key, new_text(text));
}

static void put_number(json_object *object, const char *key, int64_t number)
{
    json_object_object_add(object, key, must_have(json_object_new_int64(number)));
}

static json_object *put_array(json_object *object, const char *key)
{
    json_object *array = must_have(json_object_new_array());
    json_object_object_add(object, key, array);
    return array;
}

static void put_texts(json_object *object, const char *key, const char *const *texts, size_t count)
{
    json_object *array = put_array(object, key);
    for (size_t i = 0; i < count; i++)
        json_object_array_add(array, new_text(texts[i]));
}

static const char *as_text(json_object *object)
{
    return json_object_to_json_string_ext(object,
                                          JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
}

struct writer {
    const struct judgement *judgement;
    bool brief;
};

static void put_nodes(const struct writer *writer, json_object *object, const uint32_t *ranks,
                      uint32_t count)
{
    struct buffer list = {0};
    report_hostlist(&list, writer->judgement, ranks, count, writer->brief ? BRIEF_HOSTLIST : 0);
    /* What is left of a list that was cut must still be a hostlist. */
    char *cut = writer->brief && list.size > BRIEF_HOSTLIST ? strstr(list.data, " and ") : NULL;
    if (cut)
        *cut = '\0';
    put_text(object, "hostlist", buffer_text(&list));
    if (cut)
        put_number(object, "node_count", count);
    buffer_free(&list);
    if (writer->brief)
        return;
    json_object *array = put_array(object, "nodes");
    for (uint32_t i = 0; i < count; i++)
        json_object_array_add(array, new_text(writer->judgement->members[ranks[i]].name));
}

static json_object *new_finding(const struct writer *writer, const struct finding *finding)
{
    json_object *object = must_have(json_object_new_object());
    put_text(object, "id", catalog[finding->id].id);
    put_text(object, "severity", severity_name(finding->severity));
    put_text(object, "scope", scope_name(finding->scope));
    put_nodes(writer, object, finding->ranks, finding->rank_count);
    put_text(object, "message", finding->message);
    put_text(object, "effect", finding->effect);
    put_text(object, "you", finding->you);
    put_text(object, "admin", finding->admin);
    return object;
}

/* Adds ITEM to ARRAY if it fits into *ROOM, and otherwise frees it. */
static bool add_if_room(json_object *array, json_object *item, size_t *room)
{
    const size_t size = strlen(as_text(item)) + 1;
    if (size > *room) {
        json_object_put(item);
        return false;
    }
    *room -= size;
    json_object_array_add(array, item);
    return true;
}

/* The tail of a long run becomes one finding, so that its nodes are still named, and so that it
 * does not crowd out the other ids. */
static void put_brief_findings(const struct writer *writer, json_object *report)
{
    const struct judgement *judgement = writer->judgement;
    json_object *array = put_array(report, "findings");
    struct arena arena = {0};
    size_t room = BRIEF_FINDINGS;
    uint32_t done = 0;
    for (uint32_t like = 0, end = 0; done < judgement->finding_count; like++) {
        if (done == end) {
            end = report_run_end(judgement, done);
            like = 0;
        }
        struct finding finding = judgement->findings[done];
        const bool fold = done + 1 < end && (like >= BRIEF_LIKE || room < BRIEF_FINDINGS * 2 / 3);
        if (fold) {
            finding.rank_count = report_run_ranks(&arena, judgement, done, end, &finding.ranks);
            finding.message =
                arena_printf(&arena, "%s; and %u more like it", finding.message, end - done - 1);
        }
        if (!add_if_room(array, new_finding(writer, &finding), &room))
            break;
        done = fold ? end : done + 1;
    }
    if (done < judgement->finding_count)
        put_number(report, "omitted_findings", judgement->finding_count - done);
    arena_free(&arena);
}

static void put_advice(const struct writer *writer, json_object *report)
{
    const struct judgement *judgement = writer->judgement;
    json_object *common = must_have(json_object_new_object());
    json_object_object_add(report, "advice", common);
    json_object *by_node = put_array(report, "node_advice");
    size_t room = writer->brief ? BRIEF_ADVICE : SIZE_MAX;
    uint32_t omitted = 0;
    for (uint32_t i = 0; i < judgement->advice_count; i++) {
        const struct advice *advice = &judgement->advice[i];
        if (!advice->ranks) {
            put_text(common, advice->variable, advice->value);
            continue;
        }
        json_object *item = must_have(json_object_new_object());
        put_text(item, "variable", advice->variable);
        put_text(item, "value", advice->value);
        put_nodes(writer, item, advice->ranks, advice->rank_count);
        omitted += !add_if_room(by_node, item, &room);
    }
    if (omitted)
        put_number(report, "omitted_node_advice", omitted);
    put_text(report, "advice_cost", judgement->advice_cost);
}

void report_json(struct buffer *out, const struct judgement *judgement, bool brief)
{
    const struct writer writer = {judgement, brief};
    json_object *report = must_have(json_object_new_object());
    put_number(report, "format", REPORT_FORMAT);
    put_text(report, "verdict", verdict_name(judgement->verdict));
    put_number(report, "node_count", judgement->member_count);
    put_text(report, "fabric", judgement->fabric);
    if (brief) {
        put_brief_findings(&writer, report);
    } else {
        json_object *array = put_array(report, "findings");
        for (uint32_t i = 0; i < judgement->finding_count; i++)
            json_object_array_add(array, new_finding(&writer, &judgement->findings[i]));
    }
    put_advice(&writer, report);
    put_texts(report, "tested", judgement->tested, judgement->tested_count);
    put_texts(report, "not_tested", judgement->not_tested, judgement->not_tested_count);
    buffer_puts(out, as_text(report));
    json_object_put(report);
}

static json_object *member(json_object *object, const char *key, json_type type)
{
    json_object *value = NULL;
    json_object_object_get_ex(object, key, &value);
    return json_object_is_type(value, type) ? value : NULL;
}

static bool expand_nodes(json_object *array)
{
    struct arena arena = {0};
    bool valid = true;
    for (size_t i = 0; valid && array && i < json_object_array_length(array); i++) {
        json_object *item = json_object_array_get_idx(array, i);
        json_object *list = member(item, "hostlist", json_type_string);
        const char **names = NULL;
        const int32_t count =
            list ? nodelist_expand(&arena, json_object_get_string(list), &names) : -1;
        valid = count >= 0;
        if (valid)
            put_texts(item, "nodes", names, (size_t)count);
        arena_free(&arena);
    }
    return valid;
}

int report_json_expand(struct buffer *out, const char *brief)
{
    json_object *report = json_tokener_parse(brief);
    json_object *findings = member(report, "findings", json_type_array);
    const bool valid = findings && expand_nodes(findings) &&
                       expand_nodes(member(report, "node_advice", json_type_array));
    if (valid)
        buffer_puts(out, as_text(report));
    json_object_put(report);
    return valid ? 0 : -1;
}
