/* A job has one outcome on all of its nodes. The lead keeps its verdict before it announces it.
 * Unless that is a plain pass, the others hold their steps until it is done with the controller and
 * sends its ruling. For a node that hears neither, the job's record at the controller decides, and
 * the first line written there stands, also against a lead that comes late. */
#include "spank/agent/act.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "spank/agent/components.h"
#include "spank/agent/drain.h"
#include "spank/agent/job_record.h"
#include "spank/agent/requeue.h"
#include "spank/agent/ruling.h"
#include "spank/agent/site_prolog.h"
#include "spank/agent/tell.h"
#include "spank/agent/watchdog.h"
#include "util/deadline.h"
#include "util/file.h"
#include "util/nodelist.h"

/* The controller answers a cancel before slurmd has heard of it. */
enum { CANCEL_TRAVEL_MS = 500 };

struct decision {
    const struct job *job;
    struct relay *relay;
    const struct outcome *outcome; /* or NULL, for the record's cause */
    struct verdict_file file;
    struct job_record record;
    struct grounds grounds;
    bool barred; /* the verdict file that is on disk refuses the job */
};

void act_answer(enum answer answer)
{
    file_write_all(STDOUT_FILENO, &(char){(char)answer}, 1);
}

static void save(const struct job *job, const char *name, const void *data, size_t size)
{
    struct error error;
    if (size &&
        file_replace(job_path(job->directory.text, name).text, data, size, 0644, false, &error) < 0)
        job_log_error(job, &error);
}

static void save_verdict(struct decision *decision)
{
    struct error error;
    if (verdict_file_write(decision->job->directory.text, &decision->file, &error) < 0)
        job_log_error(decision->job, &error);
    else
        decision->barred = decision->file.refuse;
}

/* Words the result for a job that is refused or not, as the file says. */
static void word_result(struct decision *decision)
{
    const struct job *job = decision->job;
    struct verdict_file *file = &decision->file;
    if (decision->outcome) {
        struct outcome outcome = *decision->outcome;
        outcome.refuse = file->refuse;
        file->say = tell_outcome(job, &outcome, job->policy.asked);
        /* A step may ask for it hours later. */
        outcome.tally = arena_printf(job->arena, "%s at its start", outcome.tally);
        file->full = tell_outcome(job, &outcome, true);
    } else {
        file->say = file->full = arena_strdup(
            job->arena, prolog_env_unknown_line(&job->env, file, decision->record.cause).text);
    }
    if (file->quiet && !file->refuse)
        file->say = "";
}

static void take_outcome(struct decision *decision, const struct outcome *outcome)
{
    struct verdict_file *file = &decision->file;
    file->verdict = outcome->verdict;
    file->refuse = outcome->refuse;
    file->stops = outcome->grounds.stops;
    file->fabric = outcome->fabric;
    file->findings = outcome->findings;
    file->advice = outcome->advice;
    decision->outcome = outcome;
    decision->grounds = outcome->grounds;
    decision->record.nodes = outcome->named;
}

static void save_details(const struct job *job, const struct outcome *outcome)
{
    save(job, JOB_REPORT, outcome->report, strlen(outcome->report));
    save(job, JOB_FINGERPRINT, outcome->fingerprint, strlen(outcome->fingerprint));
    save(job, JOB_CLASSES, outcome->classes.data, outcome->classes.size);
}

static bool in_later_component(const struct job *job)
{
    return job->env.het_job_id && job->env.het_job_id != job->env.job_id;
}

/* Whether the text goes to salloc or srun as a notice, through the controller. srun's first task
 * can print it without, unless the job is cancelled before it has one. */
static bool wants_notice(const struct decision *decision)
{
    const struct job *job = decision->job;
    if (job->env.client == CLIENT_SRUN && !decision->file.refuse && !job->env.het_job_id)
        return false;
    const struct prolog_config config = controller_config();
    return config.alloc && !config.no_hold && !in_later_component(job);
}

static bool may_have_past(const struct job *job)
{
    return job->env.restarts && job->policy.mode == MODE_REQUEUE;
}

/* Whether a ruling follows the announcement. */
static bool needs_ruling(const struct decision *decision)
{
    const struct job *job = decision->job;
    return decision->file.verdict != VERDICT_PASS || decision->file.refuse || may_have_past(job) ||
           job->env.het_job_id || (job->env.client == CLIENT_SALLOC && *decision->file.say);
}

static void fill_record(struct decision *decision)
{
    const struct job *job = decision->job;
    struct job_record *record = &decision->record;
    record->restarts = job->env.restarts;
    record->verdict = decision->file.verdict;
    record->findings = decision->file.findings;
    record->rehearsal = job->policy.rehearses;
    if (record->sanction == SANCTION_ALLOW &&
        (decision->file.refuse || (record->rehearsal && decision->grounds.stops)))
        record->sanction = SANCTION_REFUSE;
}

/* For syslog. */
static void note_record(struct decision *decision)
{
    const struct job *job = decision->job;
    const struct job_record *record = &decision->record;
    fill_record(decision);
    watchdog_set_record(record->verdict == VERDICT_PASS
                            ? NULL
                            : arena_printf(job->arena, "job=%" PRIu32 " node=%s %s",
                                           job->env.job_id, job->env.node,
                                           job_record_text(job->arena, record)));
}

static void add_lines(struct decision *decision, const char *lines)
{
    decision->file.say = arena_printf(decision->job->arena, "%s%s", decision->file.say, lines);
    save_verdict(decision);
}

static void join_components(struct decision *decision)
{
    const struct job *job = decision->job;
    const struct verdict_file own = decision->file;
    /* The controller may be away, and then the agent ends with what is on disk. */
    if (!in_later_component(job)) {
        decision->file = components_unheard(job, &own);
        save_verdict(decision);
        note_record(decision);
    }
    struct job_state whole;
    struct error error;
    if (controller_load_job(job->arena, job->env.het_job_id, job->env.restarts, &whole, &error) <
        0) {
        job_log_error(job, &error);
        return;
    }
    decision->file = own;
    if (in_later_component(job)) {
        components_report(job, &whole, &decision->file);
        decision->file.teller = TELLER_NOBODY;
    } else {
        components_merge(decision->relay, &whole, &decision->file);
        decision->record.sanction = SANCTION_ALLOW;
        note_record(decision);
    }
    save_verdict(decision);
}

static void write_record(const struct decision *decision, const struct job_state *state)
{
    const struct job *job = decision->job;
    const char *comment = job_record_append(job->arena, state->admin_comment, &decision->record);
    struct error error;
    if (!state->cron && controller_set_comment(job->env.job_id, comment, &error) < 0)
        job_log_error(job, &error);
}

static void sanction_job(struct decision *decision, const struct job_state *state,
                         const struct earlier_attempts *earlier)
{
    const struct job *job = decision->job;
    struct job_record *record = &decision->record;
    if (decision->grounds.stops && (job->policy.may_drain || job->policy.rehearses) &&
        site_prolog_is_over(job, state))
        record->drained = drain_broken(job, &decision->grounds, job->policy.rehearses);
    note_record(decision);

    const char *why_not = NULL;
    const bool requeued = requeue_job(job, &decision->grounds, state, earlier, record, &why_not);
    if (why_not) {
        record->cause = why_not;
        add_lines(decision,
                  arena_printf(job->arena, "fabric-check: the job is not requeued: %s\n", why_not));
    }
    note_record(decision);
    if (!requeued)
        write_record(decision, state);
}

/* Whether the job's batch script will find a verdict file that refuses it, as far as this node
 * knows. */
static bool script_is_barred(const struct decision *decision, const struct job_state *state)
{
    const struct job *job = decision->job;
    if (strcmp(state->batch_host, job->env.node) == 0)
        return decision->barred;
    const char **silent = NULL;
    const char *list = decision->relay->silent;
    for (int32_t left = nodelist_expand(job->arena, list ? list : "", &silent); left-- > 0;)
        if (strcmp(silent[left], state->batch_host) == 0)
            return false;
    return true;
}

static void tell_and_stop(struct decision *decision, const struct job_state *state)
{
    const struct job *job = decision->job;
    struct verdict_file *file = &decision->file;
    struct error error;
    bool cancels = file->refuse;
    if (state->batch) {
        cancels &= decision->record.sanction == SANCTION_REFUSE && !state->cron &&
                   !in_later_component(job) && !script_is_barred(decision, state);
    } else if (!wants_notice(decision)) {
        cancels = false;
    } else if (*file->say && tell_terminal(job->env.job_id, file->say, &error) < 0) {
        job_log_error(job, &error);
    } else {
        file->say = "";
        save_verdict(decision);
    }
    /* Steps are refused by their verdict files; this stops salloc's command too, and the tasks of
     * a node that has none. */
    if (cancels && controller_cancel(state, &error) < 0)
        job_log_error(job, &error);
    else if (cancels && state->batch)
        deadline_sleep(now_ms() + CANCEL_TRAVEL_MS);
}

/* False if the controller is away. */
static bool load_job(const struct job *job, struct job_state *state,
                     struct earlier_attempts *earlier)
{
    struct error error;
    if (controller_load_job(job->arena, job->env.job_id, job->env.restarts, state, &error) < 0) {
        job_log_error(job, &error);
        return false;
    }
    *earlier = job_record_read(job->arena, state->admin_comment, job->env.restarts);
    return true;
}

/* Obeys another node's record of this attempt, if there is one. */
static bool yield_to_record(struct decision *decision, const struct earlier_attempts *earlier)
{
    const struct job *job = decision->job;
    if (!earlier->has_current || !job->policy.enforces || job->alone || job->env.het_job_id)
        return false;
    decision->file.refuse = earlier->stopped;
    decision->record.sanction = SANCTION_ALLOW;
    word_result(decision);
    save_verdict(decision);
    note_record(decision);
    return true;
}

static void consult_controller(struct decision *decision)
{
    const struct job *job = decision->job;
    const bool passed = decision->file.verdict == VERDICT_PASS;
    const bool has_news =
        *decision->file.say && prolog_env_interactive(&job->env) && wants_notice(decision);
    struct job_state state;
    struct earlier_attempts earlier;
    if ((passed && !may_have_past(job) && !has_news) || !load_job(job, &state, &earlier) ||
        yield_to_record(decision, &earlier) || !state.running)
        return;
    if (*earlier.lines)
        add_lines(decision, earlier.lines);
    if (!passed)
        sanction_job(decision, &state, &earlier);
    tell_and_stop(decision, &state);
}

static void lead(struct decision *decision)
{
    const struct job *job = decision->job;
    struct relay *relay = decision->relay;
    const bool announced = relay->heard || relay->silent;
    const bool rules = needs_ruling(decision) || !announced;
    note_record(decision);
    if (job->env.het_job_id && !job->alone)
        join_components(decision);
    consult_controller(decision);
    if (!rules)
        return;
    struct buffer ruling = {0};
    struct verdict_file told = decision->file;
    if (in_later_component(job))
        told.say = "";
    ruling_write(&ruling, &told);
    relay_broadcast(relay, announced ? FRAME_RULING : FRAME_GIVE_UP, buffer_bytes(&ruling));
    buffer_free(&ruling);
}

/* The lead was not heard. The second node keeps the record in its place; the others give it time,
 * and act only to make their own refusal the job's. Nothing is drained or requeued, since the lead
 * may have passed the job while this node was late. */
static void deputize(struct decision *decision)
{
    const struct job *job = decision->job;
    struct job_state state;
    struct earlier_attempts earlier;
    if (job->rank != 1 && !job->policy.enforces)
        return;
    if (job->rank != 1)
        deadline_sleep(job->timetable.settled + (job->timetable.end - job->timetable.settled) / 4);
    if (!load_job(job, &state, &earlier) || yield_to_record(decision, &earlier) ||
        earlier.has_current || !state.running || (job->rank != 1 && !decision->file.refuse))
        return;
    write_record(decision, &state);
    if (decision->file.refuse && !state.batch)
        tell_and_stop(decision, &state);
}

static void follow(struct decision *decision)
{
    const struct job *job = decision->job;
    struct relay *relay = decision->relay;
    const bool waits = decision->outcome ? needs_ruling(decision) : job->policy.enforces;
    if (!decision->outcome)
        note_record(decision);
    if (relay_await(relay, FRAME_RULING, waits ? job->timetable.settled : 0) &&
        ruling_read(job->arena, relay->ruling.payload, &decision->file))
        save_verdict(decision);
    else if (!decision->outcome)
        deputize(decision);

    /* Without its file, this node has only the controller to keep the script from running. */
    struct job_state state;
    struct earlier_attempts earlier;
    if (decision->file.refuse && !decision->barred && load_job(job, &state, &earlier) &&
        state.running && state.batch) {
        decision->record.sanction = SANCTION_REFUSE;
        tell_and_stop(decision, &state);
    }
}

static struct decision begin(struct relay *relay)
{
    const struct job *job = relay->job;
    struct decision decision = {
        job, relay, .file = prolog_env_verdict(&job->env, &job->policy, &job->settings)};
    decision.file.findings = "";
    if (job->alone)
        decision.file.teller = TELLER_EACH_NODE;
    return decision;
}

struct job_record act(struct relay *relay, const struct outcome *outcome, const char *cause)
{
    const struct job *job = relay->job;
    struct decision decision = begin(relay);
    if (outcome) {
        take_outcome(&decision, outcome);
    } else {
        decision.grounds.stops = job->settings.refuse_unknown;
        decision.record.cause = cause;
    }
    word_result(&decision);
    save_verdict(&decision);
    act_answer(ANSWER_VERDICT);
    if (outcome && job->rank == 0)
        relay_announce(relay);
    if (outcome)
        save_details(job, outcome);
    (job->rank == 0 ? lead : follow)(&decision);
    fill_record(&decision);
    return decision.record;
}

void act_unchecked(struct relay *relay)
{
    const struct job *job = relay->job;
    struct decision decision = begin(relay);
    decision.file.verdict = VERDICT_PASS;
    decision.file.say = job->policy.remark
                            ? arena_printf(job->arena, "fabric-check: %s\n", job->policy.remark)
                            : "";
    join_components(&decision);
    consult_controller(&decision);
}
