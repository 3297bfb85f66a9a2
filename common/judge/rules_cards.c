/* Whether the nodes' fabric cards go together, and are what the site expects. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "judge/rule.h"
#include "survey/makers.h"

enum { MAX_MODELS = 8 };

/* A port that is broken still shows what kind of node this is. A spare card does not. */
static bool is_meant(const struct judging *j, const struct node_view *node,
                     const struct port_view *view)
{
    if (view->role != ROLE_FABRIC)
        return false;
    return port_is_linked(view->port) ||
           (is_named(j, node->rank, FINDING_PORT_DOWN) && j->survey->slots[view->slot].active > 0);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(left, right);
}

/* By model, the card that gives it its name: one whose driver is known, if there is one. */
static const struct hca **find_examples(struct judging *j)
{
    const struct hca **examples = ARENA_NEW(j->scratch, const struct hca *, j->survey->model_count);
    FOR_EACH_NODE (node, j->survey)
        FOR_EACH_PORT (view, node)
            if (!examples[view->model] || !examples[view->model]->driver)
                examples[view->model] = view->hca;
    return examples;
}

/* Writes the distinct makers of NODE's cards or, given their examples, the MODELS, joined by
 * " and ". False if one of them is unknown. */
static bool describe_cards(const struct judging *j, const struct node_view *node,
                           const struct hca **models, struct buffer *out)
{
    struct card_text texts[MAX_MODELS];
    size_t count = 0;
    const struct port_view *last = NULL;
    FOR_EACH_PORT (view, node) {
        if (!is_meant(j, node, view))
            continue;
        if (count == MAX_MODELS || (last && last->model == view->model))
            continue;
        texts[count] = models ? card_model(models[view->model]) : card_maker(view->hca);
        if (models ? view->hca->part_id <= 0 : !texts[count].text[0])
            return false;
        count++;
        last = view;
    }
    qsort(texts, count, sizeof *texts, compare_texts);
    buffer_clear(out);
    for (size_t i = 0; i < count; i++) {
        if (i && strcmp(texts[i - 1].text, texts[i].text) == 0)
            continue;
        buffer_puts(out, i ? " and " : "");
        buffer_puts(out, texts[i].text);
    }
    return count > 0;
}

static struct groups group_by_cards(struct judging *j, const struct hca **models)
{
    struct groups groups = {0};
    struct buffer text = {0};
    FOR_EACH_NODE (node, j->survey)
        if (node->working_ports && node->hcas_known && describe_cards(j, node, models, &text))
            groups_add(j, &groups, node->rank, buffer_text(&text));
    buffer_free(&text);
    return groups;
}

/* Whether each (or ANY) of the words that " and " joins in PART is also in WHOLE. */
static bool words_within(struct judging *j, const char *part, const char *whole, bool any)
{
    const char *padded = TEXT(j, " and %s and ", whole);
    for (const char *end = part; end; part = end ? end + strlen(" and ") : NULL) {
        end = strstr(part, " and ");
        const int length = (int)(end ? (size_t)(end - part) : strlen(part));
        if ((strstr(padded, TEXT(j, " and %.*s and ", length, part)) != NULL) == any)
            return any;
    }
    return !any;
}

static void report_cards(struct judging *j, enum finding_id id, const struct group *group,
                         const char *usual)
{
    finding_add(j, id, group->nodes, "%s %s %s cards; %s", hostlist(j, group->nodes),
                verb(group->nodes, "has", "have"), group->key, usual);
}

static const char *what_they_have(struct judging *j, const struct group *usual)
{
    return usual ? TEXT(j, "%s %s %s", hostlist(j, usual->nodes), verb(usual->nodes, "has", "have"),
                        usual->key)
                 : "";
}

static bool hca_mismatch(struct judging *j)
{
    const struct groups makers = group_by_cards(j, NULL);
    const struct group *usual = groups_usual(&makers);
    const char *theirs = makers.count > 1 ? what_they_have(j, usual) : "";
    bool found = false;
    FOR_EACH_GROUP (group, &makers) {
        if (group == usual || words_within(j, group->key, usual->key, true))
            continue;
        report_cards(j, FINDING_HCA_MISMATCH, group, theirs);
        found = true;
    }
    return found;
}

static bool all_impaired(const struct judging *j, struct rank_set nodes)
{
    for (uint32_t i = 0; i < nodes.count; i++)
        if (!is_impaired(j, &j->survey->nodes[nodes.ranks[i]]))
            return false;
    return true;
}

/* A node that lost its only card of some model is no other kind of node. */
static bool is_explained(struct judging *j, const struct group *lesser, const struct group *fuller)
{
    return words_within(j, lesser->key, fuller->key, false) && all_impaired(j, lesser->nodes);
}

static void hca_model_skew(struct judging *j, const struct groups *models)
{
    const struct group *usual = groups_usual(models);
    const char *theirs = models->count > 1 ? what_they_have(j, usual) : "";
    FOR_EACH_GROUP (group, models)
        if (group != usual && !is_explained(j, group, usual) && !is_explained(j, usual, group))
            report_cards(j, FINDING_HCA_MODEL_SKEW, group, theirs);
}

static uint32_t meant_ports(const struct judging *j, const struct node_view *node)
{
    uint32_t count = 0;
    FOR_EACH_PORT (view, node)
        count += is_meant(j, node, view);
    return count;
}

static bool has_down_port(const struct node_view *node)
{
    FOR_EACH_PORT (view, node)
        if (view->role == ROLE_FABRIC && view->port->state == PORT_DOWN)
            return true;
    return false;
}

static uint32_t count_of(const struct group *group)
{
    return *(const uint32_t *)group->key;
}

static void rail_count_skew(struct judging *j, const struct group *model)
{
    struct groups counts = {0};
    for (uint32_t i = 0; i < model->nodes.count; i++) {
        const struct node_view *node = &j->survey->nodes[model->nodes.ranks[i]];
        const uint32_t count = meant_ports(j, node);
        if (!is_named(j, node->rank, FINDING_HCA_MISSING) &&
            !is_named(j, node->rank, FINDING_HCA_UNUSABLE) &&
            !is_named(j, node->rank, FINDING_LINK_LAYER_MISMATCH))
            groups_add_key(j, &counts, node->rank, &count, sizeof count);
    }
    /* This is a lack, so a tie goes to the nodes with more. */
    const struct group *usual = groups_usual(&counts);
    FOR_EACH_GROUP (group, &counts)
        if (group->nodes.count == usual->nodes.count && count_of(group) > count_of(usual))
            usual = group;
    FOR_EACH_GROUP (group, &counts) {
        struct rank_set fewer = {0};
        for (uint32_t i = 0; count_of(group) < count_of(usual) && i < group->nodes.count; i++)
            if (!has_down_port(&j->survey->nodes[group->nodes.ranks[i]]))
                rank_set_add(j, &fewer, group->nodes.ranks[i]);
        if (fewer.count)
            finding_add(j, FINDING_RAIL_COUNT_SKEW, fewer, "%s %s %u fabric port%s; %s %s %u",
                        hostlist(j, fewer), verb(fewer, "has", "have"), count_of(group),
                        count_of(group) == 1 ? "" : "s", hostlist(j, usual->nodes),
                        verb(usual->nodes, "has", "have"), count_of(usual));
    }
}

static void peer_memory_skew(struct judging *j, const struct group *model)
{
    struct rank_set by_state[TRI_YES + 1] = {0};
    for (uint32_t i = 0; i < model->nodes.count; i++) {
        const struct node_view *node = &j->survey->nodes[model->nodes.ranks[i]];
        rank_set_add(j, &by_state[node->fingerprint->software.peer_memory], node->rank);
    }
    if (by_state[TRI_NO].count && by_state[TRI_YES].count)
        finding_add(j, FINDING_PEER_MEMORY_SKEW, by_state[TRI_NO],
                    "%s %s no GPUDirect peer memory module loaded; it is loaded on %s",
                    hostlist(j, by_state[TRI_NO]), verb(by_state[TRI_NO], "has", "have"),
                    hostlist(j, by_state[TRI_YES]));
}

static void firmware_skew(struct judging *j, const struct hca **examples)
{
    struct groups groups = {0};
    FOR_EACH_NODE (node, j->survey) {
        FOR_EACH_PORT (view, node) {
            const struct hca *hca = view->hca;
            if (!port_is_rail(view) || !hca->firmware || hca->part_id <= 0)
                continue;
            groups_add_within(j, &groups, node->rank, view->model, hca->firmware,
                              strlen(hca->firmware));
        }
    }
    const struct group **usual = groups_usual_by_family(j, &groups);
    const char **theirs = ARENA_NEW(j->scratch, const char *, j->survey->model_count);
    FOR_EACH_GROUP (group, &groups) {
        if (group == usual[group->family])
            continue;
        if (!theirs[group->family])
            theirs[group->family] = what_they_have(j, usual[group->family]);
        finding_add(j, FINDING_FIRMWARE_SKEW, group->nodes, "%s %s %s firmware %s; %s",
                    hostlist(j, group->nodes), verb(group->nodes, "has", "have"),
                    card_model(examples[group->family]).text, group->key, theirs[group->family]);
    }
}

/* With no fabric, down ports are only a warning: there the expectation makes the error. */
static bool has_error_already(const struct judging *j, const struct node_view *node)
{
    return is_impaired(j, node) &&
           (j->survey->fabric || !is_named(j, node->rank, FINDING_PORT_DOWN));
}

static void expectation_unmet(struct judging *j)
{
    const struct settings *settings = j->input->settings;
    struct groups few = {0};
    struct faults slow = {0};
    FOR_EACH_NODE (node, j->survey) {
        if (node->hcas_known && !j->survey->fabric_in_doubt &&
            node->working_ports < settings->expect_ports &&
            (node->working_ports || !has_error_already(j, node)))
            groups_add_key(j, &few, node->rank, &node->working_ports, sizeof node->working_ports);
        FOR_EACH_PORT (view, node) {
            if (!port_is_rail(view) || view->port->gbps <= 0 ||
                view->port->gbps >= settings->expect_gbps)
                continue;
            char detail[96];
            snprintf(detail, sizeof detail, ": %g Gb/s, where the site expects %g",
                     view->port->gbps, settings->expect_gbps);
            faults_add(j, &slow, node->rank,
                       (struct fault){view->hca->name, detail, SEVERITY_ERROR, .port = view});
        }
    }
    FOR_EACH_GROUP (group, &few)
        finding_add(j, FINDING_EXPECTATION_UNMET, group->nodes,
                    "%s %s %u active fabric port%s, where the site expects %u",
                    hostlist(j, group->nodes), verb(group->nodes, "has", "have"), count_of(group),
                    count_of(group) == 1 ? "" : "s", settings->expect_ports);
    faults_report(j, FINDING_EXPECTATION_UNMET, &slow);
}

void rules_cards(struct judging *j)
{
    const struct hca **examples = find_examples(j);
    const struct groups models = group_by_cards(j, examples);
    const bool sure = !j->survey->fabric_in_doubt;
    if (sure && !hca_mismatch(j))
        hca_model_skew(j, &models);
    FOR_EACH_GROUP (model, &models) {
        if (sure)
            rail_count_skew(j, model);
        peer_memory_skew(j, model);
    }
    firmware_skew(j, examples);
    if (j->input->settings->expect_ports || j->input->settings->expect_gbps > 0)
        expectation_unmet(j);
}
