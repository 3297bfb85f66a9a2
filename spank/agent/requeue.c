#include "spank/agent/requeue.h"

#include <string.h>

#include "util/intern.h"
#include "util/nodelist.h"

/* The job's exclusions, with the blamed nodes added. */
static const char *exclusions(const struct job *job, const struct grounds *grounds,
                              const struct job_state *state)
{
    const char **names = ARENA_NEW(job->arena, const char *, grounds->blame_count);
    for (uint32_t i = 0; i < grounds->blame_count; i++)
        names[i] = job->names[grounds->blames[i].rank];
    struct buffer list = {0};
    buffer_printf(&list, "%s%s", state->excluded,
                  *state->excluded && grounds->blame_count ? "," : "");
    nodelist_write(&list, names, grounds->blame_count, 0);
    return buffer_finish(&list, job->arena);
}

static bool requires_blamed(const struct job *job, const struct grounds *grounds,
                            const struct job_state *state)
{
    struct intern required = {.arena = job->arena};
    const char **names = NULL;
    for (int32_t left = nodelist_expand(job->arena, state->required, &names); left-- > 0;)
        intern_add(&required, names[left], strlen(names[left]));
    for (uint32_t i = 0; i < grounds->blame_count; i++) {
        const char *name = job->names[grounds->blames[i].rank];
        if (intern_find(&required, name, strlen(name)) != INTERN_NONE)
            return true;
    }
    return false;
}

bool requeue_job(const struct job *job, const struct grounds *grounds,
                 const struct job_state *state, const struct earlier_attempts *earlier,
                 struct job_record *record, const char **why_not)
{
    /* A node that is checked alone may get its prolog when the script has long been running. */
    const bool unstarted = !job->alone || strcmp(state->batch_host, job->env.node) == 0;
    const char *excluded = exclusions(job, grounds, state);
    struct job_facts facts = {.batch = state->batch && unstarted,
                              .requeueable = state->requeueable,
                              .heterogeneous = job->env.het_job_id != 0,
                              .needs_blamed_node = requires_blamed(job, grounds, state),
                              .enough_nodes_left = true,
                              .tries = earlier->tries,
                              .waits = earlier->waits};
    enum sanction sanction =
        sanction_choose(&job->policy, &job->settings, grounds, &facts, why_not);
    if (sanction == SANCTION_REQUEUE && !controller_could_run_without(state, excluded)) {
        facts.enough_nodes_left = false;
        sanction = sanction_choose(&job->policy, &job->settings, grounds, &facts, why_not);
    }
    if (sanction != SANCTION_REQUEUE && sanction != SANCTION_WAIT)
        return false;
    if (state->cron) {
        *why_not = "it comes from scrontab";
        return false;
    }

    /* The try is counted first, so that no failure here can make a job go round for ever. It is
     * never held meanwhile, so that none can leave it held. */
    const uint32_t id = job->env.job_id;
    struct error error;
    struct job_record counted = *record;
    counted.sanction = sanction;
    if (controller_set_comment(id, job_record_append(job->arena, state->admin_comment, &counted),
                               &error) < 0 ||
        controller_requeue(id, &error) < 0) {
        *why_not = arena_strdup(job->arena, error.text);
        return false;
    }
    *record = counted;
    if (controller_reschedule(id, grounds->blame_count ? excluded : NULL,
                              sanction == SANCTION_WAIT ? SANCTION_WAIT_S : 0, &error) < 0)
        job_log_error(job, &error);
    return true;
}
