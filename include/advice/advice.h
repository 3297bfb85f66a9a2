/* The parts of the advice: which IP network and which rails a job can rely on, and the variables
 * that keep each library on them. All nodes were heard, and there are at least two. */
#ifndef FABRIC_CHECK_ADVICE_ADVICE_H
#define FABRIC_CHECK_ADVICE_ADVICE_H

#include "judge/rule.h"

/* What the rules have found, as the site sees it. */
struct causes {
    enum severity severity[FINDING_COUNT]; /* the gravest; SEVERITY_NONE if there is none */
};

static inline bool is_fault(const struct causes *causes, enum finding_id id)
{
    return causes->severity[id] >= SEVERITY_WARNING;
}

/* An IP network that every node is on. */
struct network {
    const struct interface_view **interfaces; /* by rank */
    const struct address **addresses;         /* by rank */
};

/* The best one that nothing speaks against; false if there is none. With FABRIC_SUSPECT, one on the
 * fabric's ports must have passed the probes. */
bool advice_choose_network(struct judging *j, bool fabric_suspect, struct network *network);

/* A btl_tcp_if_include that selects NETWORK, and nothing else, on every node; or NULL. */
const char *advice_network_subnets(struct judging *j, const struct network *network);

/* The fabric ports that every node can use. */
struct rails {
    bool *dropped;                     /* by slot */
    const struct port_view *only_like; /* unless NULL, only the rails on its network are kept */
    bool cures[FINDING_COUNT];         /* the faults that lie on the fabric */
    bool narrowed;                     /* there is such a fault */
    bool lost;                         /* some node has no rail left */
    uint16_t partition; /* the P_Key that joins the nodes; 0 unless P_Keys are at issue */
};

struct rails advice_choose_rails(struct judging *j, const struct causes *causes);

bool advice_keeps(const struct rails *rails, const struct port_view *view);

/* Whether NAME, which a peer chose, means the same to a shell and to every library's list. */
bool advice_is_harmless(const char *name);

/* The variables. Each function adds to the judgement's advice. */
void advise_tcp_transport(struct judging *j, const struct network *network);
void advise_interfaces(struct judging *j, const struct network *network);
void advise_devices(struct judging *j, const struct rails *rails);
void advise_gid_index(struct judging *j, const struct rails *rails);
void advise_partition(struct judging *j, const struct rails *rails);

#endif
