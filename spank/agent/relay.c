#include "spank/agent/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include "spank/agent/channel.h"
#include "spank/agent/child.h"
#include "spank/agent/pmix_host.h"
#include "spank/agent/tell.h"
#include "spank/agent/transport.h"
#include "spank/agent/worker.h"
#include "util/nodelist.h"

int relay_listen(struct relay *relay, const struct job *job, struct error *error)
{
    const struct prolog_env *env = &job->env;
    const struct path path = job_socket(env->node, env->job_id, env->restarts);
    *relay = (struct relay){.job = job};
    return inbox_open(&relay->inbox, job->arena, env->nodes > 1 ? path.text : NULL,
                      (struct attempt){env->job_id, env->restarts}, error);
}

static int start_server(const struct relay *relay, struct error *error)
{
    struct buffer environment = {0};
    int status = pmix_host_start(relay->job->directory.text, &environment, error);
    if (status == 0 && channel_send(relay->channel, NOTE_ENVIRONMENT, buffer_bytes(&environment),
                                    relay->job->timetable.settled) < 0)
        status = error_set(error, "the worker ended early");
    buffer_free(&environment);
    return status;
}

int relay_start(struct relay *relay, int collector, struct error *error)
{
    const bool has_peers = relay->job->size > 1;
    int channel[2];
    int arrivals[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) < 0 ||
        pipe2(arrivals, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_set(error, "cannot make a pipe: %m");
    const int home = has_peers ? pmix_host_isolate(error) : -1;
    if (has_peers && home < 0)
        return -1;

    const pid_t worker = child_fork(error);
    if (worker == 0) {
        close(relay->inbox.listener);
        close(channel[0]);
        close(arrivals[1]);
        worker_run(relay->job, (struct worker_links){channel[1], collector, arrivals[0], home});
    }
    close(channel[1]);
    relay->channel = channel[0];
    relay->arrivals = arrivals[1];
    int status = worker < 0 ? -1 : 0;
    if (has_peers && status == 0)
        status = start_server(relay, error);
    /* The server's threads stay behind, and this one goes back to talk to Slurm. */
    if (has_peers && setns(home, CLONE_NEWNET) < 0)
        status = error_set(error, "cannot return to the node's network namespace: %m");
    return status;
}

static void take_frame(struct relay *relay, const struct frame *frame)
{
    const struct job *job = relay->job;
    if (frame->kind == FRAME_COMPONENT) {
        *ARENA_APPEND(job->arena, relay->components, relay->component_count) = *frame;
    } else if (frame->from < job->size && frame->from != job->rank) {
        pmix_host_offer(frame->payload);
        /* The pipe has room for INBOX_FRAMES of these. */
        if (write(relay->arrivals, &frame->from, sizeof frame->from) < 0)
            return;
    }
}

static int forward(const struct relay *relay, struct wire *in, struct error *error)
{
    const struct job *job = relay->job;
    const enum delivery delivery = wire_u32(in, DELIVERY_COURTESY);
    const uint32_t count = wire_u32(in, job->size - 1);
    const char **names = ARENA_NEW(job->arena, const char *, count);
    for (uint32_t i = 0; i < count; i++)
        names[i] = job->names[wire_u32(in, job->size - 1)];
    if (!wire_finished(in) || !count)
        return error_set(error, "the worker sent nonsense");

    struct buffer blob = {0};
    struct buffer nodelist = {0};
    if (pmix_host_snapshot(&blob, job->timetable.settled) < 0)
        return error_set(error, "the PMIx server did not give up its data");
    channel_send(relay->channel, NOTE_DONE, (struct bytes){0}, job->timetable.settled);
    nodelist_write(&nodelist, names, count, 0);
    const struct frame frame = {relay->inbox.ours, FRAME_PMIX, job->rank, buffer_bytes(&blob)};
    transport_send(buffer_text(&nodelist), &frame, delivery, job->timetable.announced);
    buffer_free(&blob);
    buffer_free(&nodelist);
    return 0;
}

/* 1 with the outcome, 0 to go on, or -1. */
static int hear_worker(const struct relay *relay, struct buffer *body, struct outcome *outcome,
                       struct error *error)
{
    const struct job *job = relay->job;
    enum note note = NOTE_DONE;
    if (channel_receive(relay->channel, &note, body, job->timetable.settled) < 0)
        return error_set(error, errno == ETIMEDOUT ? "the worker did not finish in time"
                                                   : "the worker ended without a result");
    struct wire in = {.rest = buffer_bytes(body)};
    if (note == NOTE_FAILURE)
        return error_set(error, "%s", buffer_text(body));
    if (note == NOTE_SEND)
        return forward(relay, &in, error);
    if (note == NOTE_PROGRESS) {
        const uint32_t done = wire_u32(&in, UINT16_MAX);
        tell_progress(job, done, wire_u32(&in, UINT16_MAX));
        return 0;
    }
    outcome_read(&in, job->arena, job->size, outcome);
    return note == NOTE_OUTCOME && wire_finished(&in)
               ? 1
               : error_set(error, "the worker sent nonsense");
}

int relay_run(struct relay *relay, struct outcome *outcome, struct error *error)
{
    struct buffer body = {0};
    int status = 0;
    while (status == 0) {
        struct frame frame;
        const enum inbox_event event =
            inbox_wait(&relay->inbox, relay->channel, relay->job->timetable.settled, &frame);
        if (event == INBOX_FRAME)
            take_frame(relay, &frame);
        else if (event == INBOX_OTHER)
            status = hear_worker(relay, &body, outcome, error);
        else
            status = error_set(error, "the worker did not finish in time");
    }
    buffer_free(&body);
    return status < 0 ? -1 : 0;
}

bool relay_await_component(struct relay *relay, int64_t deadline)
{
    struct frame frame;
    const uint32_t before = relay->component_count;
    while (relay->component_count == before &&
           inbox_wait(&relay->inbox, -1, deadline, &frame) == INBOX_FRAME)
        take_frame(relay, &frame);
    return relay->component_count > before;
}
