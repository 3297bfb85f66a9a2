/* From the rules' findings to the judgement: the site's severities, scopes, what the user can do,
 * the order and the verdict. */
#include <stdlib.h>
#include <string.h>

#include "judge/rule.h"
#include "util/nodelist.h"

enum { LONGEST_EXCLUDE = 120 };

enum severity site_severity(const struct judging *j, const struct finding *finding)
{
    const struct settings *settings = j->input->settings;
    const enum finding_id id = finding->id;
    if (settings->ignored[id])
        return SEVERITY_NONE;
    /* Where a rule gives a note in place of a fault, it saw no fault: error=port-down must not make
     * one of an uncabled port. A small difference in software is still that difference. */
    const bool remark = finding->severity == SEVERITY_NOTE &&
                        catalog[id].severity > SEVERITY_NOTE &&
                        !(catalog[id].traits & NOTE_IS_SLIGHT);
    return settings->severity[id] && !remark ? settings->severity[id] : finding->severity;
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left;
    const struct finding *b = right;
    if (a->severity != b->severity)
        return a->severity > b->severity ? -1 : 1;
    if (a->id != b->id)
        return a->id < b->id ? -1 : 1;
    if (a->scope != b->scope)
        return a->scope < b->scope ? -1 : 1;
    if (a->rank_count != b->rank_count)
        return a->rank_count > b->rank_count ? -1 : 1;
    if (a->rank_count && a->ranks[0] != b->ranks[0])
        return a->ranks[0] < b->ranks[0] ? -1 : 1;
    return strcmp(a->message, b->message);
}

static struct rank_set all_named(struct judging *j, const struct finding *run, uint32_t count)
{
    struct rank_set set = {0};
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t k = 0; k < run[i].rank_count; k++)
            rank_set_add(j, &set, run[i].ranks[k]);
    return rank_set_sorted(j->scratch, set);
}

static const char *exclusion(struct judging *j, struct rank_set nodes)
{
    const char **names = ARENA_NEW(j->scratch, const char *, nodes.count);
    for (uint32_t i = 0; i < nodes.count; i++)
        names[i] = j->survey->nodes[nodes.ranks[i]].name;
    struct buffer text = {0};
    nodelist_write(&text, names, nodes.count, 0);
    const char *list = buffer_finish(&text, j->scratch);
    if (strlen(list) > LONGEST_EXCLUDE)
        return TEXT(j, "submit again with --exclude for these %u nodes (the JSON report has them)",
                    nodes.count);
    return TEXT(j, "submit again with --exclude=%s", list);
}

/* What the user can do about NODES, where the rule had nothing more exact to say. */
static const char *remedy(struct judging *j, const struct finding *finding, struct rank_set nodes)
{
    if (finding->severity == SEVERITY_NOTE || finding->scope == SCOPE_JOB)
        return NULL;
    if (finding->scope == SCOPE_FABRIC || (j->input->count > 1 && nodes.count == j->input->count))
        return "send this report to your admin and submit again later";
    return exclusion(j, nodes);
}

static const char *keep(struct judging *j, const char *text)
{
    struct buffer safe = {0};
    if (!text)
        return NULL;
    buffer_escape(&safe, text);
    return buffer_finish(&safe, j->arena);
}

/* RUN holds the findings of one id, severity and scope. */
static void complete(struct judging *j, struct finding *run, uint32_t count)
{
    const char *usual = keep(j, remedy(j, run, all_named(j, run, count)));
    for (struct finding *finding = run; finding < run + count; finding++) {
        finding->you = finding->you ? finding->you : usual;
        if (finding->severity == SEVERITY_NOTE)
            continue;
        finding->effect = finding->effect ? finding->effect : catalog[finding->id].effect;
        finding->admin = finding->admin ? finding->admin : catalog[finding->id].admin;
    }
}

/* A fault that most nodes have is not theirs, and draining them would cure nothing. Nodes that
 * were not heard are no evidence either way. */
static void widen_scopes(struct judging *j, struct finding *findings, uint32_t count)
{
    const uint32_t heard = j->survey->heard_count;
    for (uint32_t first = 0, end = 0; heard > 1 && first < count; first = end) {
        while (end < count && findings_go_together(&findings[first], &findings[end]))
            end++;
        const bool most = findings[first].scope == SCOPE_NODE &&
                          all_named(j, &findings[first], end - first).count * 2 > heard;
        for (uint32_t i = first; most && i < end; i++)
            findings[i].scope = SCOPE_FABRIC;
    }
}

static void sort_findings(struct judging *j)
{
    if (j->finding_count)
        qsort(j->findings, j->finding_count, sizeof *j->findings, compare_findings);
}

static enum verdict verdict_of(const struct judging *j)
{
    const enum severity gravest = j->finding_count ? j->findings[0].severity : SEVERITY_NONE;
    if (gravest == SEVERITY_ERROR)
        return VERDICT_FAIL;
    if (j->input->part != JUDGE_STEP && j->survey->heard_count < j->input->count)
        return VERDICT_UNKNOWN;
    return gravest == SEVERITY_WARNING ? VERDICT_WARN : VERDICT_PASS;
}

void findings_finish(struct judging *j)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < j->finding_count; i++) {
        j->findings[i].severity = site_severity(j, &j->findings[i]);
        if (j->findings[i].severity != SEVERITY_NONE)
            j->findings[kept++] = j->findings[i];
    }
    j->finding_count = kept;
    findings_word(j);
    sort_findings(j);
    widen_scopes(j, j->findings, kept);
    sort_findings(j);
    for (uint32_t first = 0, end = 0; first < kept; first = end) {
        while (end < kept && findings_go_together(&j->findings[first], &j->findings[end]))
            end++;
        complete(j, &j->findings[first], end - first);
    }

    struct judgement *judgement = j->judgement;
    judgement->verdict = verdict_of(j);
    judgement->may_hang = j->several && judgement->verdict == VERDICT_FAIL;
    judgement->findings = j->findings;
    judgement->finding_count = kept;
    judgement->tested = j->tested;
    judgement->tested_count = j->tested_count;
    judgement->not_tested = j->not_tested;
    judgement->not_tested_count = j->not_tested_count;
}

bool findings_go_together(const struct finding *a, const struct finding *b)
{
    return a->id == b->id && a->severity == b->severity && a->scope == b->scope;
}
