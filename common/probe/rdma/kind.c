/* The life of a node's RDMA ports and of their threads. */
#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "collect/collect.h"
#include "probe/background.h"
#include "probe/rdma.h"
#include "util/deadline.h"

void rdma_release(struct rdma *rdma)
{
    pthread_mutex_lock(&rdma->lock);
    const bool last = --rdma->users == 0;
    pthread_mutex_unlock(&rdma->lock);
    if (!last)
        return;
    for (size_t p = 0; p < rdma->port_count; p++)
        port_close(&rdma->ports[p]);
    if (rdma->devices)
        ibv_free_device_list(rdma->devices);
    while (rdma->jobs) {
        struct rdma_job *job = rdma->jobs;
        rdma->jobs = job->next;
        free(job);
    }
    close(rdma->stop);
    free(rdma);
}

bool rdma_spawn(struct rdma *rdma, void *(*run)(void *), void *argument)
{
    pthread_mutex_lock(&rdma->lock);
    const bool started = background_start(NULL, run, argument);
    rdma->users += started;
    pthread_mutex_unlock(&rdma->lock);
    return started;
}

bool rdma_wait(struct rdma *rdma, int64_t deadline)
{
    const struct timespec until = deadline_timespec(deadline);
    return pthread_cond_timedwait(&rdma->changed, &rdma->lock, &until) != ETIMEDOUT;
}

static void *run_port(void *argument)
{
    struct rdma_port *port = argument;
    struct rdma *rdma = port->rdma;
    const bool ready = port_open(port);
    pulse_beat(&port->pulse);
    pthread_mutex_lock(&rdma->lock);
    port->stage = ready ? STAGE_READY : STAGE_FAILED;
    pthread_cond_broadcast(&rdma->changed);
    pthread_mutex_unlock(&rdma->lock);
    if (ready)
        port_serve(port);
    else
        port_close(port);
    rdma_release(rdma);
    return NULL;
}

/* Which partition a peer shares is not known yet, so a port listens on its first few. */
static void describe_port(struct rdma_port *out, const struct hca *hca, const struct port *port)
{
    snprintf(out->device, sizeof out->device, "%s", hca->name);
    out->number = (uint8_t)port->number;
    uint8_t count = 0;
    if (port->link_layer == LINK_INFINIBAND) {
        for (int32_t i = 0; i < port->pkey_count && count < MAX_QUEUES; i++) {
            if (port->pkeys[i] & PKEY_PARTITION_MASK)
                out->pkey_indices[count++] = (uint16_t)i;
        }
    }
    out->queue_count = count ? count : 1;
}

static struct rdma *create(const struct token *token, size_t port_count)
{
    const int stop = eventfd(0, EFD_CLOEXEC);
    if (stop < 0)
        return NULL;
    struct rdma *rdma = must_have(calloc(1, sizeof *rdma + port_count * sizeof rdma->ports[0]));
    rdma->users = 1;
    rdma->stop = stop;
    rdma->token = *token;
    rdma->port_count = port_count;
    pthread_mutex_init(&rdma->lock, NULL);
    pthread_mutex_init(&rdma->list_lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&rdma->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return rdma;
}

/* Opens the ports side by side, and offers those that are ready by DEADLINE. */
static void *start(const struct job_on_node *job, const struct settings *settings,
                   const struct token *token, int64_t deadline, struct buffer *offer)
{
    const struct fingerprint *self = job->node;
    const char *variable = NULL;
    const int32_t class = job_traffic_class(job, &variable);
    uint8_t positions[MAX_PORTS];
    const size_t count = ports_to_offer(job, settings, positions);
    struct rdma *rdma = count ? create(token, count) : NULL;
    if (!rdma)
        return NULL;
    struct arena scratch = {0};
    collect_load_provider(&scratch, self->hcas, self->hca_count);
    arena_free(&scratch);
    for (size_t p = 0; p < rdma->port_count; p++) {
        struct rdma_port *port = &rdma->ports[p];
        const struct place_facts facts = rdma_describe(self, (struct place){positions[p], 0});
        port->rdma = rdma;
        port->position = positions[p];
        /* A class that the port imposes prevails over the job's. */
        port->traffic_class = (uint8_t)(facts.port->traffic_class > 0 ? facts.port->traffic_class
                                        : class > 0                   ? class
                                                                      : 0);
        pthread_mutex_init(&port->send_lock, NULL);
        describe_port(port, facts.hca, facts.port);
        if (!rdma_spawn(rdma, run_port, port))
            port->stage = STAGE_FAILED;
    }
    pthread_mutex_lock(&rdma->lock);
    for (size_t p = 0; p < rdma->port_count; p++) {
        const struct rdma_port *port = &rdma->ports[p];
        while (port->stage == STAGE_OPENING && rdma_wait(rdma, deadline))
            continue;
        if (port->stage == STAGE_READY)
            buffer_append(offer, port->offered, port->queue_count * sizeof *port->offered);
        else if (port->stage == STAGE_FAILED && port->refusal)
            buffer_append(
                offer,
                &(struct offered_queue){.port = port->position, .pkey = htobe16(port->refusal)},
                sizeof *port->offered);
    }
    pthread_mutex_unlock(&rdma->lock);
    return rdma;
}

static void *run_release(void *rdma)
{
    rdma_release(rdma);
    return NULL;
}

static void stop(void *state)
{
    eventfd_write(((struct rdma *)state)->stop, 1);
    /* The last user closes the devices, which must not be the caller. */
    background_start(NULL, run_release, state);
}

const struct probe_kind rdma_probe = {
    .name = "RDMA",
    .key = "rdma",
    .network_noun = "rail",
    .attempt_noun = "message",
    .attempt_lost = "gets no answer",
    .measured_by = "RDMA write",
    .unreachable = FINDING_RDMA_UNREACHABLE,
    .start = start,
    .begin = rdma_begin,
    .finish = rdma_finish,
    .stop = stop,
    .describe = rdma_describe,
};
