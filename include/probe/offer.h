/* Which RDMA ports a node listens on. It must choose before it knows the job's fabric. */
#ifndef FABRIC_CHECK_PROBE_OFFER_H
#define FABRIC_CHECK_PROBE_OFFER_H

#include "fingerprint/fingerprint.h"
#include "probe/codec.h"
#include "site/settings.h"

/* Whether the port is InfiniBand, Omni-Path or RoCE, which all have UD queue pairs. */
bool port_can_be_probed(const struct hca *hca, const struct port *port);

/* Lists in ENDPOINTS, without queues, the working ports of SELF that could be the job's fabric. */
void offer_ports(const struct fingerprint *self, const struct settings *settings,
                 struct endpoints *endpoints);

/* The port that OFFERED stands for in NODE, and its card; NULL if there is none. */
const struct port *offered_port(const struct fingerprint *node, const struct port_endpoint *offered,
                                const struct hca **hca);

#endif
