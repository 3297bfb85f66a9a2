/* The prolog: writes "unknown", then lets the agent do better until the deadline. The epilog
 * removes what they left. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "deadline.h"
#include "file.h"
#include "job_directory.h"
#include "plugin.h"
#include "probe.h"
#include "prolog_env.h"
#include "system_log.h"
#include "timetable.h"

static void log_trouble(const struct prolog_env *env, const char *text)
{
    slurm_error("fabric-check: job %" PRIu32 ": %s", env->job_id, text);
    system_log(LOG_ERR, "job=%" PRIu32 " node=%s verdict=unknown: %s", env->job_id, env->node,
               text);
}

static void log_setting(const char *text)
{
    slurm_error("fabric-check: ignoring %s", text);
    system_log(LOG_WARNING, "ignoring %s", text);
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
    settings_load(&settings, site.words, site.count, env.partition, log_setting);
    if (spank_option_getopt(spank, &flag_option, &words) == ESPANK_SUCCESS)
        flag_parse(words, &flag, NULL);
    /* Users and groups are left to the agent: looking them up can hang. */
    const bool may_override = settings.allow_override && !strcmp(settings.allow_override, "yes");
    const struct policy policy = policy_resolve(&settings, &flag, may_override, env.nodes);

    job_directory_remove(directory.text);
    if (policy.mode == MODE_OFF && !policy.remark)
        return;
    if (file_make_directory(directory.text, 0755, &error) < 0 ||
        prolog_env_write_unknown(&env, &policy, &settings, "the check did not finish", &error) <
            0) {
        log_trouble(&env, error.text);
        return;
    }
    if (policy.mode == MODE_OFF)
        return;

    char started[32];
    char given[256] = "";
    snprintf(started, sizeof started, "%" PRId64, start);
    if (flag.given)
        snprintf(given, sizeof given, "=%s", words ? words : "");
    const struct timetable timetable = timetable_make(
        start, timetable_timeout_ms(&settings, env.nodes), policy.deep ? PROBE_DEEP_MS : 0);
    size_t size = 0;
    char *done = run_agent((const char *const[]){"prolog", started, given, NULL}, site,
                           timetable.end, &size, &error);
    /* The agent prints a byte once it has written its own verdict. */
    if (!done) {
        log_trouble(&env, error.text);
        prolog_env_write_unknown(&env, &policy, &settings, error.text, NULL);
    }
    free(done);
}

void epilog_run(spank_t spank)
{
    uint32_t job_id = 0;
    struct path directory;
    if (spank_get_item(spank, S_JOB_ID, &job_id) == ESPANK_SUCCESS &&
        job_directory_here(job_id, &directory))
        job_directory_remove(directory.text);
}
