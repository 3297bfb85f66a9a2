#include "probe/rdma_offer.h"

#include "survey/survey.h"

bool port_can_be_probed(const struct hca *hca, const struct port *port)
{
    return (hca->transport == TRANSPORT_INFINIBAND || hca->transport == TRANSPORT_UNKNOWN) &&
           (port->link_layer == LINK_INFINIBAND || port->link_layer == LINK_ETHERNET);
}

static bool is_usable(const struct settings *settings, const struct hca *hca,
                      const struct port *port)
{
    if (hca->status != HCA_OK || !hca->name || hca->management || port->state != PORT_ACTIVE ||
        !port_can_be_probed(hca, port) ||
        settings_match_port(settings->ignore_devices, hca->name, port->number))
        return false;
    return port->link_layer == LINK_INFINIBAND ? lid_is_valid(port->lid)
                                               : port_best_gid(port, 0) != NULL;
}

uint32_t port_position(const struct fingerprint *node, const struct hca *hca,
                       const struct port *port)
{
    ptrdiff_t position = port - hca->ports;
    while (hca-- != node->hcas)
        position += hca->port_count > 0 ? hca->port_count : 0;
    return (uint32_t)position;
}

struct place_facts rdma_describe(const struct fingerprint *node, struct place place)
{
    for (int32_t h = 0, left = place.item; h < node->hca_count; h++) {
        const struct hca *hca = &node->hcas[h];
        if (left >= hca->port_count) {
            left -= hca->port_count > 0 ? hca->port_count : 0;
            continue;
        }
        const struct port *port = &hca->ports[left];
        struct place_facts facts = {.hca = hca, .port = port, .mtu = port->mtu};
        if (port->link_layer == LINK_ETHERNET && place.part < port->gid_count)
            facts.ip = ip_end_of(node, address_from_gid(port->gids[place.part].gid));
        return facts;
    }
    return (struct place_facts){0};
}

size_t ports_to_offer(const struct fingerprint *self, const struct settings *settings,
                      uint8_t positions[MAX_PORTS])
{
    double infiniband = 0;
    size_t count = 0;
    /* InfiniBand goes first: slower Ethernet is a fabric only by `devices`, and opening takes time.
     */
    for (enum link_layer layer = LINK_INFINIBAND; layer <= LINK_ETHERNET; layer++) {
        for (uint8_t at = 0; at < UINT8_MAX && count < MAX_PORTS; at++) {
            const struct place_facts facts = rdma_describe(self, (struct place){at, UINT8_MAX});
            const struct port *port = facts.port;
            if (!port)
                break;
            if (port->link_layer != layer || !is_usable(settings, facts.hca, port))
                continue;
            if (layer == LINK_INFINIBAND && port->gbps > infiniband)
                infiniband = port->gbps;
            const bool likely = layer == LINK_INFINIBAND ||
                                (port->gbps >= LEAST_ETHERNET_GBPS && port->gbps > infiniband);
            if (settings->devices
                    ? settings_match_port(settings->devices, facts.hca->name, port->number)
                    : likely)
                positions[count++] = at;
        }
    }
    return count;
}

const struct offered_queue *offered_on(struct bytes offer, uint32_t position)
{
    const struct offered_queue *queues = (const void *)offer.data;
    for (size_t i = 0; i < offer.size / sizeof *queues; i++) {
        if (queues[i].port == position)
            return &queues[i];
    }
    return NULL;
}
