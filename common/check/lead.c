/* What the lead does: it asks for rounds until it is sure enough to judge. */
#include <inttypes.h>

#include "advice/advise.h"
#include "check/state.h"
#include "plan/plan.h"
#include "util/deadline.h"

enum {
    FRESH_BOOT_S = 600,
    LOOK_PAUSE_MS = 200, /* long enough for a port that only blinked */
    TRAVEL_MS = 100,     /* kept back from a round's work, for its messages */
    MAX_SPARE_MS = 2000,
    REPROBE_MS = 2500, /* a failing light round, and its follow-up */
};

struct lead {
    struct check *check;
    struct member *members;
    struct judge_input input;
    bool *confirmed; /* by rank: a further look has found nothing new */
};

static void admit(struct lead *lead, uint32_t rank, const struct node_record *record)
{
    struct check *check = lead->check;
    const struct fingerprint *node = node_record_open(&check->opener, record);
    const char *name = node ? node->node : NULL;
    if (check->plan->names)
        name = check->plan->names[rank];
    check->records[rank] = node ? record : NULL;
    lead->members[rank] =
        (struct member){name ? name : arena_printf(check->arena, "rank%" PRIu32, rank), node};
}

static uint32_t work_left_ms(const struct check *check)
{
    return (uint32_t)deadline_left(check->plan->timetable.probed - TRAVEL_MS);
}

static const struct node_record **run_round(struct check *check, struct round round)
{
    round.budget_ms = (uint32_t)deadline_earlier(deadline_left(check->plan->timetable.probed),
                                                 round.work_ms + MAX_SPARE_MS);
    return exchange_lead(check->exchange, &round, check->records);
}

static const struct probe_log *probe_paths(struct lead *lead)
{
    struct check *check = lead->check;
    const struct check_plan *plan = check->plan;
    const uint32_t size = lead->input.count;
    struct bytes *offers = ARENA_NEW(check->arena, struct bytes, size);
    for (uint32_t rank = 0; rank < size; rank++)
        if (check->records[rank])
            offers[rank] = check->records[rank]->extra;

    struct probe_log *log = probe_log_create(check->arena, lead->input.survey, offers, plan->deep);
    for (struct probe_round next; probe_plan(log, work_left_ms(check), &next);) {
        if (next.planned && plan->progress)
            plan->progress(plan->context, next.done, next.planned);
        const struct round round = {ROUND_PROBE, next.work_ms, 0, next.orders, next.count};
        const struct node_record **answers = run_round(check, round);
        for (uint32_t rank = 0; rank < size; rank++)
            if (answers[rank])
                probe_log_add(log, rank, answers[rank]->extra);
    }
    return log;
}

static bool may_be_training(const struct lead *lead, const struct finding *finding, uint32_t rank)
{
    const int64_t uptime = lead->members[rank].fingerprint->uptime;
    return catalog[finding->id].traits & PASSES_WITH_BOOT && finding->severity > SEVERITY_NOTE &&
           uptime >= 0 && uptime < FRESH_BOOT_S && now_ms() < lead->check->plan->timetable.trained;
}

/* An order for each node that deserves another look. */
static struct round choose_suspects(const struct lead *lead, const struct judgement *judgement)
{
    const struct check *check = lead->check;
    const enum severity confirm = check->plan->confirm;
    bool *chosen = ARENA_NEW(check->arena, bool, lead->input.count);
    struct probe_order *orders = NULL;
    size_t count = 0;
    for (uint32_t i = 0; i < judgement->finding_count; i++) {
        const struct finding *finding = &judgement->findings[i];
        const bool grave = confirm != SEVERITY_NONE && finding->severity >= confirm;
        for (uint32_t j = 0; j < finding->rank_count; j++) {
            const uint32_t rank = finding->ranks[j];
            if (chosen[rank] || !check->records[rank] ||
                !((grave && !lead->confirmed[rank]) || may_be_training(lead, finding, rank)))
                continue;
            chosen[rank] = true;
            *ARENA_APPEND(check->arena, orders, count) = (struct probe_order){rank, rank, {0}};
        }
    }
    return (struct round){.kind = ROUND_LOOK, .orders = orders, .order_count = count};
}

/* A node whose answer is lost may have opened new ones, and must not be blamed for the old. */
static void forget_offers(struct check *check, uint32_t rank)
{
    struct node_record *record = arena_copy(check->arena, check->records[rank], sizeof *record);
    record->extra = (struct bytes){0};
    check->records[rank] = record;
}

/* Looks again for as long as there are suspects and time. True as soon as one has changed. */
static bool suspects_change(struct lead *lead, const struct judgement *judgement)
{
    struct check *check = lead->check;
    const struct timetable *timetable = &check->plan->timetable;
    bool changed = false;
    while (!changed && work_left_ms(check) > 2 * LOOK_PAUSE_MS) {
        struct round round = choose_suspects(lead, judgement);
        if (!round.order_count)
            break;
        deadline_sleep(now_ms() + LOOK_PAUSE_MS);
        round.work_ms =
            (uint32_t)deadline_earlier(work_left_ms(check), timetable->gathered - timetable->start);
        const struct node_record **answers = run_round(check, round);
        for (size_t i = 0; i < round.order_count; i++) {
            const uint32_t rank = round.orders[i].from;
            lead->confirmed[rank] =
                !answers[rank] || bytes_equal(answers[rank]->shape, check->records[rank]->shape);
            if (!lead->confirmed[rank]) {
                admit(lead, rank, answers[rank]);
                changed = true;
            } else if (!answers[rank]) {
                forget_offers(check, rank);
            }
        }
    }
    return changed;
}

const struct judgement *check_lead(struct check *check)
{
    const struct check_plan *plan = check->plan;
    const uint32_t size = check->mailbox->size;
    struct lead lead = {.check = check,
                        .members = ARENA_NEW(check->arena, struct member, size),
                        .confirmed = ARENA_NEW(check->arena, bool, size)};
    lead.input = (struct judge_input){.members = lead.members,
                                      .count = size,
                                      .settings = plan->settings,
                                      .environment = plan->environment,
                                      .part = plan->part,
                                      .alone = plan->alone};

    const struct round first = check_first_round(check);
    check->records = exchange_lead(check->exchange, &first, NULL);
    for (uint32_t rank = 0; rank < size; rank++)
        admit(&lead, rank, check->records[rank]);

    const struct judgement *judgement = NULL;
    do {
        lead.input.survey = judge_survey(check->arena, &lead.input);
        /* New probes that the deadline cuts off would lose what the earlier ones have shown. */
        if (check_probes(check) && (!lead.input.probes || work_left_ms(check) >= REPROBE_MS))
            lead.input.probes = probe_paths(&lead);
        judgement = judge_and_advise(check->arena, &lead.input);
    } while (plan->look_again && suspects_change(&lead, judgement));
    return judgement;
}

const struct node_record *check_record(const struct check *check, uint32_t rank)
{
    return check->records[rank];
}

void check_announce(struct check *check, struct bytes verdict)
{
    exchange_announce(check->exchange, check->records, verdict);
}
