/* The agent in a prolog, as root. */
#include <signal.h>
#include <unistd.h>

#include "act.h"
#include "collector.h"
#include "modes.h"
#include "number.h"
#include "transport.h"
#include "watchdog.h"

int agent_prolog(const char *const *arguments, size_t count)
{
    static struct arena arena;
    static struct job job;
    static struct relay relay;
    uint64_t start = 0;
    if (count < 2 || !number_parse(arguments[0], INT64_MAX / 1000, &start))
        return -1;
    signal(SIGPIPE, SIG_IGN);
    job_read(&job, &arena, (int64_t)start, arguments[1], arguments + 2, count - 2);
    if (job.policy.mode == MODE_OFF) {
        prolog_env_write_unknown(&job.env, &job.policy, &job.settings, "", NULL);
        act_claim_verdict();
        return 0;
    }

    /* The node is looked at while Slurm's library and PMIx start. */
    struct error error;
    struct error deaf;
    const int collector = collector_start(&job, &error);
    const bool listening = relay_listen(&relay, &job, &deaf) == 0;
    bool started = job_find_peers(&job, &error) == 0 && collector >= 0;
    if (started && !listening)
        error = deaf;
    started = started && listening && relay_start(&relay, collector, &error) == 0;

    const struct timetable *timetable = &job.timetable;
    const int64_t last_call = timetable->end - (timetable->end - timetable->settled) / 4;
    watchdog_start(last_call);
    struct outcome outcome = {.verdict = VERDICT_UNKNOWN};
    const bool concluded = started && relay_run(&relay, &outcome, &error) == 0;
    act(&relay, concluded ? &outcome : NULL, error.text);
    transport_flush(last_call);
    if (job.settings.metrics_dir && collector >= 0)
        collector_record_metrics(collector, concluded ? outcome.verdict : VERDICT_UNKNOWN,
                                 outcome.own_findings, last_call);
    unlink(job_socket(job.env.node, job.env.job_id, job.env.restarts).text);
    watchdog_finish();
}
