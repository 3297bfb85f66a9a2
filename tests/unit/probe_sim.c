#include "probe_sim.h"

#include <string.h>

#include "probe/offer.h"

static uint64_t next_random(uint64_t *state)
{
    *state = bytes_hash((struct bytes){(const uint8_t *)state, sizeof *state});
    return *state;
}

void probe_sim_endpoints(struct buffer *out, const struct fingerprint *node,
                         const struct settings *settings, uint64_t seed)
{
    struct endpoints endpoints = {.tcp_port = (uint16_t)(32768 + next_random(&seed) % 28000)};
    const uint64_t token[] = {next_random(&seed), next_random(&seed)};
    memcpy(&endpoints.token, token, sizeof token);
    offer_ports(node, settings, &endpoints);
    for (size_t p = 0; p < endpoints.port_count; p++) {
        struct port_endpoint *offered = &endpoints.ports[p];
        const struct port *port = &node->hcas[offered->hca].ports[offered->port];
        offered->queue_count = 1;
        offered->queues[0] =
            (struct queue_endpoint){(uint32_t)(next_random(&seed) & 0xffff),
                                    port->pkey_count > 0 ? port->pkeys[0] : 0xffff};
    }
    endpoints_write(out, &endpoints);
}

void probe_sim_answer(struct buffer *out, const struct probe_task *tasks, size_t count)
{
    struct result results[MAX_TESTS];
    size_t used = 0;
    for (size_t t = 0; t < count; t++) {
        const struct bytes detail = tasks[t].order.detail;
        const struct test *tests = (const struct test *)detail.data;
        for (size_t i = 0; i < detail.size / sizeof *tests && used < MAX_TESTS; i++)
            results[used++] = tests[i].flags & TEST_MEASURE
                                  ? (struct result){OUTCOME_MEASURED, 2500, 390000}
                                  : (struct result){.outcome = OUTCOME_PASSED};
    }
    answer_write(out, results, used);
}
