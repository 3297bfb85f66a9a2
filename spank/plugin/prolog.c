/* The prolog: writes "unknown", then lets the agent do better until the deadline. The epilog
 * removes what they left. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spank/plugin/plugin.h"
#include "spank/shared/job_directory.h"
#include "spank/shared/prolog_env.h"
#include "spank/shared/prolog_limit.h"
#include "util/deadline.h"
#include "util/file.h"
#include "util/system_log.h"

static void log_trouble(const struct prolog_env *env, const char *text)
{
    slurm_error("fabric-check: job %" PRIu32 ": %s", env->job_id, text);
    system_log(LOG_ERR, "job=%" PRIu32 " node=%s verdict=unknown: %s", env->job_id, env->node,
               text);
}

void site_log_setting(const char *text)
{
    slurm_error("fabric-check: ignoring %s", text);
    system_log(LOG_WARNING, "ignoring %s", text);
}

/* FLAG is NULL if there was none. True if the agent has written its own verdict. */
static bool hand_over(struct site site, const char *flag, const struct timetable *timetable,
                      uint32_t limit_ms, struct error *error)
{
    char start[32];
    char limit[16];
    char *given = NULL;
    snprintf(start, sizeof start, "%" PRId64, timetable->start);
    snprintf(limit, sizeof limit, "%" PRIu32, limit_ms);
    if (asprintf(&given, "%s%s", flag ? "=" : "", flag ? flag : "") < 0) {
        error_set(error, "out of memory");
        return false;
    }
    size_t size = 0;
    free(run_agent((const char *const[]){"prolog", start, limit, given, NULL}, site, timetable->end,
                   &size, error));
    free(given);
    return size > 0;
}

void prolog_run(spank_t spank, struct site site)
{
    const int64_t start = now_ms();
    const struct prolog_env env = prolog_env_read();
    struct settings settings;
    struct flag flag = {0};
    struct path directory;
    struct error error;
    char *words = NULL;
    if (!job_directory_here(env.job_id, &directory))
        return;
    settings_load(&settings, site.words, site.count, env.partition, site_log_setting);
    if (spank_option_getopt(spank, &flag_option, &words) == ESPANK_SUCCESS)
        flag_parse(words, &flag, NULL);
    /* Users and groups are left to the agent: looking them up can hang. */
    const bool may_override = settings.allow_override && !strcmp(settings.allow_override, "yes");
    const struct policy policy = policy_resolve(&settings, &flag, may_override, env.nodes);

    job_directory_remove(directory.text);
    /* The components of a heterogeneous job wait for each other, and may have different partitions
     * and flags. So one that is not checked must still say so, if another could be. */
    const bool needs_agent = policy.mode != MODE_OFF || (env.het_job_id && site_checks_any(site));
    if (!needs_agent && !policy.remark)
        return;
    /* Without the file the agent can still keep the record, and refuse through the controller. */
    if (file_make_directory(directory.text, 0755, &error) < 0 ||
        prolog_env_write_unknown(&env, &policy, &settings, "the check did not finish", &error) < 0)
        log_trouble(&env, error.text);
    if (!needs_agent)
        return;

    const uint32_t limit_ms = prolog_limit_ms();
    const struct timetable timetable =
        prolog_timetable(start, &settings, &policy, env.nodes, limit_ms);
    if (!hand_over(site, flag.given && !words ? "" : words, &timetable, limit_ms, &error)) {
        log_trouble(&env, error.text);
        prolog_env_write_unknown(&env, &policy, &settings, error.text, NULL);
    }
}

void epilog_run(spank_t spank)
{
    uint32_t job_id = 0;
    struct path directory;
    if (spank_get_item(spank, S_JOB_ID, &job_id) == ESPANK_SUCCESS &&
        job_directory_here(job_id, &directory))
        job_directory_remove(directory.text);
}
