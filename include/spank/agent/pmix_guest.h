/* The worker's way into the network namespace of root's PMIx server. Only root can change
 * namespaces, so a thread stays behind there, and connects when it is told to. Until then the
 * worker opens the cards, while the server starts. */
#ifndef FABRIC_CHECK_SPANK_AGENT_PMIX_GUEST_H
#define FABRIC_CHECK_SPANK_AGENT_PMIX_GUEST_H

#include <stdint.h>

#include "util/errbuf.h"

/* As root, in the server's namespace: leaves the thread there, and returns to HOME. */
int pmix_guest_leave(int home, struct error *error);

/* Connects as the server's NOTE_ENVIRONMENT on the channel ROOT says, unless that is done. It sets
 * variables, so it must not run beside the opening of cards, which reads them. */
int pmix_guest_connect(int root, int64_t deadline, struct error *error);

#endif
