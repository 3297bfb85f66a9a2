#include "probe/codec.h"

#include <string.h>

enum { ENDPOINTS_VERSION = 1, QUEUE_NUMBER_SIZE = 3 };

_Static_assert(sizeof(struct test) == 5, "tests travel as they lie in memory");

/* Fixed widths keep each fact at the same offset on like nodes. */
static void put_fixed(struct buffer *out, uint32_t value, size_t size)
{
    uint8_t *bytes = buffer_extend(out, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(value >> 8 * i);
}

static uint32_t get_fixed(struct wire *in, size_t size)
{
    if (in->rest.size < size) {
        *in = (struct wire){.failed = true};
        return 0;
    }
    uint32_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint32_t)in->rest.data[i] << 8 * i;
    in->rest = (struct bytes){in->rest.data + size, in->rest.size - size};
    return value;
}

void endpoints_write(struct buffer *out, const struct endpoints *endpoints)
{
    put_fixed(out, ENDPOINTS_VERSION, 1);
    buffer_append(out, &endpoints->token, sizeof endpoints->token);
    put_fixed(out, endpoints->tcp_port, 2);
    put_fixed(out, endpoints->port_count, 1);
    for (size_t p = 0; p < endpoints->port_count; p++) {
        const struct port_endpoint *port = &endpoints->ports[p];
        put_fixed(out, port->hca, 1);
        put_fixed(out, port->port, 1);
        put_fixed(out, port->needs_grh, 1);
        if (port->needs_grh)
            buffer_append(out, port->gid, sizeof port->gid);
        put_fixed(out, port->queue_count, 1);
        for (size_t q = 0; q < port->queue_count; q++) {
            put_fixed(out, port->queues[q].pkey, 2);
            put_fixed(out, port->queues[q].number, QUEUE_NUMBER_SIZE);
        }
    }
}

static bool read_port(struct wire *in, struct port_endpoint *port)
{
    port->hca = (uint8_t)get_fixed(in, 1);
    port->port = (uint8_t)get_fixed(in, 1);
    port->needs_grh = get_fixed(in, 1) != 0;
    if (port->needs_grh)
        wire_raw(in, port->gid, sizeof port->gid);
    port->queue_count = (uint8_t)get_fixed(in, 1);
    if (port->queue_count > MAX_QUEUES)
        return false;
    for (size_t q = 0; q < port->queue_count; q++) {
        port->queues[q].pkey = (uint16_t)get_fixed(in, 2);
        port->queues[q].number = get_fixed(in, QUEUE_NUMBER_SIZE);
    }
    return true;
}

bool endpoints_read(struct bytes bytes, struct endpoints *endpoints)
{
    struct wire in = {.rest = bytes};
    if (get_fixed(&in, 1) != ENDPOINTS_VERSION)
        return false;
    wire_raw(&in, &endpoints->token, sizeof endpoints->token);
    endpoints->tcp_port = (uint16_t)get_fixed(&in, 2);
    endpoints->port_count = (uint8_t)get_fixed(&in, 1);
    if (endpoints->port_count > MAX_PORTS)
        return false;
    for (size_t p = 0; p < endpoints->port_count; p++) {
        if (!read_port(&in, &endpoints->ports[p]))
            return false;
    }
    return wire_finished(&in);
}

void answer_write(struct buffer *out, const struct result *results, size_t count)
{
    wire_put_number(out, count);
    for (size_t i = 0; i < count; i++) {
        if (results[i].outcome == OUTCOME_PASSED)
            continue;
        wire_put_number(out, i);
        wire_put_number(out, results[i].outcome);
        if (results[i].outcome == OUTCOME_MEASURED) {
            wire_put_number(out, results[i].round_trip_ns);
            wire_put_number(out, results[i].mbps);
        }
    }
    /* Without an end, an answer cut short would read as passes. */
    wire_put_number(out, count);
}

bool answer_read(struct bytes bytes, struct result *results, size_t count)
{
    struct wire in = {.rest = bytes};
    if (wire_number(&in, count) != count)
        return false;
    for (size_t i = 0; i < count; i++)
        results[i] = (struct result){.outcome = OUTCOME_PASSED};
    for (size_t i = wire_number(&in, count); i < count && !in.failed; i = wire_number(&in, count)) {
        results[i].outcome = (enum outcome)wire_u32(&in, OUTCOME_COUNT - 1);
        if (results[i].outcome == OUTCOME_MEASURED) {
            results[i].round_trip_ns = wire_u32(&in, UINT32_MAX);
            results[i].mbps = wire_u32(&in, UINT32_MAX);
        }
    }
    return wire_finished(&in);
}
