#include "probe/offer.h"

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

static double fastest_infiniband(const struct fingerprint *self, const struct settings *settings)
{
    double fastest = 0;
    for (int32_t h = 0; h < self->hca_count; h++) {
        for (int32_t p = 0; p < self->hcas[h].port_count; p++) {
            const struct port *port = &self->hcas[h].ports[p];
            if (port->link_layer == LINK_INFINIBAND && port->gbps > fastest &&
                is_usable(settings, &self->hcas[h], port))
                fastest = port->gbps;
        }
    }
    return fastest;
}

void offer_ports(const struct fingerprint *self, const struct settings *settings,
                 struct endpoints *endpoints)
{
    const double infiniband = fastest_infiniband(self, settings);
    endpoints->port_count = 0;
    for (int32_t h = 0; h < self->hca_count && h <= UINT8_MAX; h++) {
        const struct hca *hca = &self->hcas[h];
        for (int32_t p = 0; p < hca->port_count && p <= UINT8_MAX; p++) {
            const struct port *port = &hca->ports[p];
            /* Slower Ethernet is a fabric only by `devices`, and opening a card takes time. */
            const bool likely = port->link_layer == LINK_INFINIBAND ||
                                (port->gbps >= LEAST_ETHERNET_GBPS && port->gbps > infiniband);
            if (endpoints->port_count < MAX_PORTS && is_usable(settings, hca, port) &&
                (settings->devices ? settings_match_port(settings->devices, hca->name, port->number)
                                   : likely))
                endpoints->ports[endpoints->port_count++] =
                    (struct port_endpoint){.hca = (uint8_t)h, .port = (uint8_t)p};
        }
    }
}

const struct port *offered_port(const struct fingerprint *node, const struct port_endpoint *offered,
                                const struct hca **hca)
{
    if (offered->hca >= node->hca_count || offered->port >= node->hcas[offered->hca].port_count)
        return NULL;
    *hca = &node->hcas[offered->hca];
    return &(*hca)->ports[offered->port];
}
