/* The node's side: its listeners, and the running of a round's tests. */
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "probe/offer.h"
#include "probe/path.h"
#include "probe/probe.h"
#include "util/deadline.h"

/* A card that takes more of the timeout to open is left untested, so that the others have time. */
enum { OPEN_PERCENT = 20 };

struct prober {
    const struct fingerprint *self;
    bool may_measure;
    struct endpoints endpoints;
    struct buffer published;
    struct tcp_server *server;
    struct rdma *rdma;
};

struct prober *prober_start(const struct fingerprint *self, const struct settings *settings,
                            int64_t deadline)
{
    struct prober *prober = must_have(calloc(1, sizeof *prober));
    struct endpoints *endpoints = &prober->endpoints;
    prober->self = self;
    prober->may_measure = settings->probes == PROBES_ALL;
    if (settings->probes == PROBES_OFF ||
        getrandom(&endpoints->token, sizeof endpoints->token, GRND_NONBLOCK) !=
            (ssize_t)sizeof endpoints->token)
        return prober;
    prober->server = tcp_server_start(&endpoints->token, &endpoints->tcp_port);
    offer_ports(self, settings, endpoints);
    const int64_t opened_by = now_ms() + (int64_t)settings->timeout_ms * OPEN_PERCENT / 100;
    prober->rdma = rdma_start(self, endpoints, deadline_earlier(deadline, opened_by));
    endpoints_write(&prober->published, endpoints);
    return prober;
}

struct bytes prober_endpoints(const struct prober *prober)
{
    return buffer_bytes(&prober->published);
}

void prober_stop(struct prober *prober)
{
    if (!prober)
        return;
    tcp_server_stop(prober->server);
    rdma_stop(prober->rdma);
    buffer_free(&prober->published);
    free(prober);
}

/* One round. Light tests are gathered and run side by side; measurements run one by one. */
struct batch {
    struct prober *prober;
    struct kernel_routes routes;
    int64_t deadline, light_deadline;
    struct result *results;
    struct rdma_job **jobs; /* by test; NULL for most */
    struct tcp_test *tcp_tests;
    size_t count, tcp_count;
};

static uint32_t flow_ms(struct test test)
{
    if (!(test.flags & TEST_MEASURE))
        return 0;
    return test.flags & TEST_RECHECK ? RECHECK_MS : MEASURE_MS;
}

static int64_t deadline_of(const struct batch *batch, struct test test)
{
    if (!flow_ms(test))
        return batch->light_deadline;
    return deadline_earlier(batch->deadline, now_ms() + flow_ms(test) + MEASURE_SLACK_MS);
}

static void begin_tcp(struct batch *batch, struct party peer, struct test test, size_t index)
{
    const struct party self = {batch->prober->self, &batch->prober->endpoints};
    struct result *result = &batch->results[index];
    struct tcp_path path;
    result->outcome = path_for_tcp(&batch->routes, self, peer, test, &path);
    if (result->outcome != OUTCOME_UNKNOWN)
        return;
    if (flow_ms(test))
        *result = tcp_measure(&path, flow_ms(test), deadline_of(batch, test));
    else
        batch->tcp_tests[batch->tcp_count++] = (struct tcp_test){path, result};
}

static void begin_rdma(struct batch *batch, struct party peer, struct test test, size_t index)
{
    const struct party self = {batch->prober->self, &batch->prober->endpoints};
    struct result *result = &batch->results[index];
    struct rdma_test work;
    result->outcome = path_for_rdma(&batch->routes, self, peer, test, &work);
    if (result->outcome != OUTCOME_UNKNOWN)
        return;
    work.flow_ms = flow_ms(test);
    work.deadline = deadline_of(batch, test);
    struct rdma_job *job = rdma_begin(batch->prober->rdma, &work);
    if (work.flow_ms)
        *result = rdma_finish(job);
    else
        batch->jobs[index] = job;
}

static void begin_task(struct batch *batch, const struct probe_task *task)
{
    struct endpoints endpoints;
    const struct party peer = {task->peer, &endpoints};
    const bool known = task->peer && endpoints_read(task->endpoints, &endpoints);
    const struct bytes detail = task->order.detail;
    for (size_t i = 0; i < detail.size / sizeof(struct test) && batch->count < MAX_TESTS; i++) {
        struct test test;
        memcpy(&test, detail.data + i * sizeof test, sizeof test);
        const size_t index = batch->count++;
        if (!known || (flow_ms(test) && !batch->prober->may_measure))
            batch->results[index].outcome = OUTCOME_NOT_TRIED;
        else if (test.flags & TEST_RDMA)
            begin_rdma(batch, peer, test, index);
        else
            begin_tcp(batch, peer, test, index);
    }
}

void prober_run(struct prober *prober, const struct probe_task *tasks, size_t count,
                int64_t deadline, struct buffer *answer)
{
    size_t room = 0;
    for (size_t t = 0; t < count; t++)
        room += tasks[t].order.detail.size / sizeof(struct test);
    room = room < MAX_TESTS ? room : MAX_TESTS;

    struct arena arena = {0};
    struct batch batch = {.prober = prober,
                          .deadline = deadline,
                          .light_deadline = deadline_earlier(deadline, now_ms() + LIGHT_MS),
                          .results = ARENA_NEW(&arena, struct result, room),
                          .jobs = ARENA_NEW(&arena, struct rdma_job *, room),
                          .tcp_tests = ARENA_NEW(&arena, struct tcp_test, room)};
    for (size_t t = 0; t < count; t++)
        begin_task(&batch, &tasks[t]);
    kernel_routes_close(&batch.routes);
    tcp_try(batch.tcp_tests, batch.tcp_count, batch.light_deadline);
    for (size_t i = 0; i < batch.count; i++) {
        if (batch.jobs[i])
            batch.results[i] = rdma_finish(batch.jobs[i]);
    }
    answer_write(answer, batch.results, batch.count);
    arena_free(&arena);
}
