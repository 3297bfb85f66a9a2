/* software-skew. Each fact is compared among the nodes that know it, and then the nodes that differ
 * in the same ways make one finding: a reimaged node differs in all of them at once. */
#include <ctype.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "judge/rule.h"

static const struct fact {
    const char *label;
    size_t offset;
    int numbers;     /* how many leading numbers make a difference grave; 0 for the whole text */
    bool for_fabric; /* it is grave only on nodes that use a fabric */
} facts[] = {
    {"OS", offsetof(struct software, os), 0, false},
    {"OS release", offsetof(struct software, os_version), 1, false},
    {"kernel", offsetof(struct software, kernel), 2, false},
    {"rdma-core", offsetof(struct software, verbs), 1, true},
    {"OFED", offsetof(struct software, ofed), 2, true},
};

enum { FACT_COUNT = COUNT_OF(facts), LONGEST_VALUE = 128 };

static const char *value_of(const struct node_view *node, const struct fact *fact)
{
    const char *value = NULL;
    if (node->fingerprint)
        memcpy(&value, (const char *)&node->fingerprint->software + fact->offset, sizeof value);
    return value && *value ? value : NULL;
}

/* "5.14" of "5.14.0-427", and "23.10" of "MLNX_OFED_LINUX-23.10-1.1.9"; a text without numbers
 * stays whole. Returns its length. */
static size_t grave_part(const char *value, int numbers, char part[LONGEST_VALUE])
{
    const char *digits = numbers ? strpbrk(value, "0123456789") : NULL;
    size_t length = 0;
    for (const char *at = digits ? digits : value; *at && length < LONGEST_VALUE; at++) {
        if (digits && !isdigit((unsigned char)*at) && (*at != '.' || --numbers == 0))
            break;
        part[length++] = (char)tolower((unsigned char)*at);
    }
    return length;
}

struct comparison {
    uint8_t *differing;                    /* by rank: a bit for each fact */
    const struct group *usual[FACT_COUNT]; /* NULL if all agree */
};

static void compare_fact(struct judging *j, struct comparison *c, size_t number, bool grave)
{
    const struct fact *fact = &facts[number];
    struct groups *groups = ARENA_NEW(j->scratch, struct groups, 1);
    FOR_EACH_NODE (node, j->survey) {
        const char *value = value_of(node, fact);
        char part[LONGEST_VALUE];
        if (value && !grave)
            groups_add(j, groups, node->rank, value);
        else if (value &&
                 (!fact->for_fabric || (node->working_ports && !j->survey->fabric_in_doubt)))
            groups_add_key(j, groups, node->rank, part, grave_part(value, fact->numbers, part));
    }
    const struct rank_set others = groups_others(j, groups);
    c->usual[number] = others.count ? groups_usual(groups) : NULL;
    for (uint32_t i = 0; i < others.count; i++)
        c->differing[others.ranks[i]] |= (uint8_t)(1U << number);
}

/* The facts in MASK: NODE's own or, for NULL, the usual ones. */
static void describe(struct buffer *out, const struct judging *j, const struct comparison *c,
                     unsigned mask, const struct node_view *node)
{
    buffer_clear(out);
    for (size_t i = 0; i < FACT_COUNT; i++) {
        if (!(mask >> i & 1) || !c->usual[i])
            continue;
        const struct node_view *from = node ? node : &j->survey->nodes[c->usual[i]->nodes.ranks[0]];
        buffer_puts(out, out->size ? ", " : "");
        const char *value = value_of(from, &facts[i]);
        if (strcmp(value, "none") == 0)
            buffer_printf(out, "no %s", facts[i].label);
        else
            buffer_printf(out, "%s %s", facts[i].label, value);
    }
}

static void report(struct judging *j, const struct comparison *c, enum severity severity)
{
    struct groups groups = {0};
    struct buffer text = {0};
    FOR_EACH_NODE (node, j->survey) {
        if (!c->differing[node->rank])
            continue;
        describe(&text, j, c, c->differing[node->rank], node);
        groups_add_within(j, &groups, node->rank, c->differing[node->rank], buffer_text(&text),
                          text.size);
    }
    FOR_EACH_GROUP (group, &groups) {
        describe(&text, j, c, group->family, NULL);
        finding_differs(j, FINDING_SOFTWARE_SKEW, group->nodes, group->key,
                        c->usual[__builtin_ctz(group->family)]->nodes,
                        TEXT(j, "%s", buffer_text(&text)))
            ->severity = severity;
    }
    buffer_free(&text);
}

void rules_software(struct judging *j)
{
    struct comparison grave = {.differing = ARENA_NEW(j->scratch, uint8_t, j->survey->node_count)};
    struct comparison slight = {.differing = ARENA_NEW(j->scratch, uint8_t, j->survey->node_count)};
    for (size_t i = 0; i < FACT_COUNT; i++) {
        compare_fact(j, &grave, i, true);
        if (!grave.usual[i])
            compare_fact(j, &slight, i, false);
    }
    FOR_EACH_NODE (node, j->survey)
        if (grave.differing[node->rank])
            slight.differing[node->rank] = 0;
    report(j, &grave, SEVERITY_WARNING);
    report(j, &slight, SEVERITY_NOTE);
}
