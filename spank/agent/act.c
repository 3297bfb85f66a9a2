#include "spank/agent/act.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "spank/agent/components.h"
#include "spank/agent/drain.h"
#include "spank/agent/job_record.h"
#include "spank/agent/requeue.h"
#include "spank/agent/tell.h"
#include "spank/agent/watchdog.h"
#include "util/deadline.h"
#include "util/file.h"

/* The controller answers a cancel before slurmd has heard of it. */
enum { CANCEL_TRAVEL_MS = 500 };

struct decision {
    const struct job *job;
    struct verdict_file file;
    struct job_record record;
    struct grounds grounds;
    bool notifies; /* the text is to go to salloc or srun through the controller */
    bool barred;   /* the verdict file that is on disk refuses the job */
};

void act_claim_verdict(void)
{
    file_write_all(STDOUT_FILENO, "!", 1);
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

static void take_outcome(struct decision *decision, const struct outcome *outcome)
{
    const struct job *job = decision->job;
    struct verdict_file *file = &decision->file;
    file->verdict = outcome->verdict;
    file->refuse = outcome->refuse;
    file->stops = outcome->grounds.stops;
    file->fabric = outcome->fabric;
    file->findings = outcome->findings;
    file->advice = outcome->advice;
    file->full = tell_outcome(job, outcome, true);
    file->say = file->quiet && !file->refuse ? "" : tell_outcome(job, outcome, job->policy.asked);
    decision->grounds = outcome->grounds;
    decision->record.nodes = outcome->named;
    save(job, JOB_REPORT, outcome->report, strlen(outcome->report));
    save(job, JOB_FINGERPRINT, outcome->fingerprint, strlen(outcome->fingerprint));
    save(job, JOB_CLASSES, outcome->classes.data, outcome->classes.size);
}

static void take_failure(struct decision *decision, const char *cause)
{
    const struct job *job = decision->job;
    struct verdict_file *file = &decision->file;
    file->findings = "";
    file->full = arena_strdup(job->arena, prolog_env_unknown_line(&job->env, file, cause).text);
    file->say = file->quiet ? "" : file->full;
    decision->grounds.stops = job->settings.refuse_unknown;
    decision->record.cause = cause;
}

/* A step can print the text without the controller, but salloc's command is no step, and the tasks
 * of srun would outrun it. So a notice is preferred, wherever it is safe and not only a pass. */
static void choose_teller(struct decision *decision, bool heard_lead)
{
    const struct job *job = decision->job;
    const bool only_pass = decision->file.verdict == VERDICT_PASS && job->env.client == CLIENT_SRUN;
    decision->notifies = !job->alone && !job->no_hold && (!only_pass || job->env.het_job_id);
    if (job->alone)
        decision->file.teller = TELLER_EACH_NODE;
    else if (decision->notifies && job->rank != 0 && heard_lead)
        decision->file.teller = TELLER_NOBODY;
}

static void note_record(struct decision *decision)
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

static bool in_later_component(const struct job *job)
{
    return job->env.het_job_id && job->env.het_job_id != job->env.job_id;
}

static void join_components(struct decision *decision, struct relay *relay)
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
        decision->notifies = false;
        decision->file.teller = TELLER_NOBODY;
    } else {
        components_merge(relay, &whole, &decision->file);
        decision->record.sanction = SANCTION_ALLOW;
        note_record(decision);
    }
    save_verdict(decision);
}

static void sanction_job(struct decision *decision, const struct job_state *state,
                         const struct earlier_attempts *earlier)
{
    const struct job *job = decision->job;
    struct job_record *record = &decision->record;
    struct error error;
    if (decision->grounds.stops && (job->policy.may_drain || job->policy.rehearses))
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
    if (!requeued && controller_set_comment(
                         job->env.job_id,
                         job_record_append(job->arena, state->admin_comment, record), &error) < 0)
        job_log_error(job, &error);
}

static void tell_and_stop(struct decision *decision)
{
    const struct job *job = decision->job;
    struct error error;
    if (*decision->file.say && tell_terminal(job->env.job_id, decision->file.say, &error) < 0) {
        job_log_error(job, &error);
    } else {
        decision->file.teller = TELLER_NOBODY;
        save_verdict(decision);
    }
    /* Steps are refused by the verdict file anyway; this stops salloc's command too. */
    if (decision->file.refuse && controller_cancel(job->env.job_id, &error) < 0)
        job_log_error(job, &error);
}

/* A batch job is refused by the verdict file. Where that cannot be written, only this is left. */
static void cancel_script(const struct job *job)
{
    struct error error;
    if (controller_cancel(job->env.job_id, &error) < 0)
        job_log_error(job, &error);
    else
        deadline_sleep(now_ms() + CANCEL_TRAVEL_MS);
}

/* DEPUTY is a node that acts because the lead was not heard. */
static void consult_controller(struct decision *decision, bool deputy)
{
    const struct job *job = decision->job;
    const bool passed = decision->file.verdict == VERDICT_PASS;
    const bool may_have_past = job->env.restarts && job->policy.mode == MODE_REQUEUE;
    const bool has_news =
        *decision->file.say && decision->notifies && job->env.client != CLIENT_OTHER;
    if (passed && !may_have_past && !has_news)
        return;

    struct job_state state;
    struct error error;
    if (controller_load_job(job->arena, job->env.job_id, job->env.restarts, &state, &error) < 0) {
        job_log_error(job, &error);
        return;
    }
    const struct earlier_attempts earlier =
        job_record_read(job->arena, state.admin_comment, job->env.restarts);
    if (!state.running || (deputy && earlier.has_current))
        return;
    if (*earlier.lines)
        add_lines(decision, earlier.lines);
    /* A one-node job has not read slurm.conf until now. */
    const struct prolog_config config = controller_config();
    decision->notifies &= config.alloc && !config.no_hold && !in_later_component(job);
    if (deputy) {
        /* The lead may have passed the job while this node was late, so nothing is drained or
         * requeued. But on_unknown=refuse bars this node's tasks whatever the lead has decided. */
        controller_set_comment(
            job->env.job_id, job_record_append(job->arena, state.admin_comment, &decision->record),
            NULL);
        decision->notifies &= decision->file.refuse;
    } else if (!passed) {
        sanction_job(decision, &state, &earlier);
    }
    if (!state.batch && decision->notifies)
        tell_and_stop(decision);
    if (state.batch && decision->file.refuse && !decision->barred && !deputy &&
        decision->record.sanction == SANCTION_REFUSE && !in_later_component(job))
        cancel_script(job);
}

void act(struct relay *relay, const struct outcome *outcome, const char *cause)
{
    const struct job *job = relay->job;
    struct decision decision = {
        .job = job, .file = prolog_env_verdict(&job->env, &job->policy, &job->settings)};
    if (outcome)
        take_outcome(&decision, outcome);
    else
        take_failure(&decision, cause);
    choose_teller(&decision, outcome != NULL);
    save_verdict(&decision);
    act_claim_verdict();

    if (job->rank == 0 || !outcome)
        note_record(&decision);
    if (job->rank == 0 && job->env.het_job_id && !job->alone)
        join_components(&decision, relay);
    if (job->rank == 0 || (job->rank == 1 && !outcome))
        consult_controller(&decision, job->rank != 0);
}

void act_unchecked(struct relay *relay)
{
    const struct job *job = relay->job;
    struct decision decision = {
        .job = job, .file = prolog_env_verdict(&job->env, &job->policy, &job->settings)};
    decision.file.verdict = VERDICT_PASS;
    decision.file.findings = "";
    decision.file.say = job->policy.remark
                            ? arena_printf(job->arena, "fabric-check: %s\n", job->policy.remark)
                            : "";
    choose_teller(&decision, true);
    join_components(&decision, relay);
    consult_controller(&decision, false);
}
