/* duplicate-address: an IP address, a GUID or a LID on two nodes. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "address_book.h"
#include "rule.h"

/* The addresses that the same nodes share make one finding, as on a cloned image. */
struct clash {
    struct rank_set nodes;
    const char *first, *subject;
    uint32_t count;
};

struct clashes {
    struct intern keys;
    struct clash *clashes;
    uint32_t count;
};

/* Returns the clash if it is new and needs its texts, and otherwise NULL. NODES is ascending. */
static struct clash *add_clash(struct judging *j, struct clashes *all, struct rank_set nodes)
{
    if (nodes.count < 2)
        return NULL;
    const uint32_t number = intern_add(&all->keys, nodes.ranks, nodes.count * sizeof *nodes.ranks);
    if (number >= all->count)
        ARENA_APPEND(j->scratch, all->clashes, all->count)->nodes = nodes;
    return all->clashes[number].count++ ? NULL : &all->clashes[number];
}

static bool is_vital(const struct interface_view *view)
{
    return (view->fabric || view->default_route || view->own) && interface_is_live(view);
}

static void find_ip_clashes(struct judging *j, struct clashes *all, bool vital)
{
    const struct entry *entries = j->book->entries;
    for (uint32_t first = 0, end = 0; first < j->book->count; first = end) {
        while (end < j->book->count && address_equal(entries[first].address, entries[end].address))
            end++;
        if (entries[first].rank == entries[end - 1].rank)
            continue;
        struct rank_set sets[2] = {0};
        const struct entry *example = &entries[first];
        for (uint32_t i = end; i-- > first;)
            example = is_vital(entries[i].view) ? &entries[i] : example;
        for (uint32_t i = first; i < end; i++) {
            rank_set_add(j, &sets[false], entries[i].rank);
            if (is_vital(entries[i].view))
                rank_set_add(j, &sets[true], entries[i].rank);
        }
        struct clash *clash =
            (sets[true].count > 1) == vital ? add_clash(j, all, sets[vital]) : NULL;
        if (clash) {
            clash->subject = example->view->interface->name;
            clash->first = TEXT(j, "%s (%s)", address_text(example->address).text, clash->subject);
        }
    }
}

struct mark {
    uint64_t key[2];
    const struct port_view *view;
    uint32_t rank;
};

static int compare_marks(const void *left, const void *right)
{
    const struct mark *a = left;
    const struct mark *b = right;
    for (size_t i = 0; i < COUNT_OF(a->key); i++)
        if (a->key[i] != b->key[i])
            return a->key[i] < b->key[i] ? -1 : 1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static bool mark_guid(const struct node_view *node, struct mark *mark)
{
    (void)node;
    mark->key[0] = mark->view->hca->guid;
    return mark->key[0] != 0;
}

/* Two fabrics often have the default prefix and a manager at LID 1. So where a node has several
 * such rails, only the same port on two nodes is surely under one manager. Virtual machines on one
 * host may share its LID. */
static bool mark_lid(const struct node_view *node, struct mark *mark)
{
    const struct port *port = mark->view->port;
    if (mark->view->kind == KIND_ETHERNET || mark->view->hca->virtual_function ||
        !lid_is_valid(port->lid) || !lid_is_valid(port->sm_lid))
        return false;
    uint64_t slot = 0;
    FOR_EACH_PORT (other, node)
        if (!slot && other != mark->view && other->role == ROLE_FABRIC &&
            other->port->sm_lid == port->sm_lid &&
            other->port->subnet_prefix == port->subnet_prefix)
            slot = mark->view->slot;
    mark->key[0] = slot << 32 | (uint64_t)port->sm_lid << 16 | (uint64_t)port->lid;
    mark->key[1] = port->subnet_prefix;
    return true;
}

/* Drops the marks whose hash no other has, so that a healthy job has next to nothing to sort. */
static size_t keep_suspects(struct mark *marks, size_t count)
{
    const size_t size = 16 * count + 1;
    uint8_t *hits = must_have(calloc(size, 1));
    size_t kept = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < count; i++) {
            const uint64_t mixed =
                (marks[i].key[0] ^ marks[i].key[1]) * UINT64_C(0x9e3779b97f4a7c15);
            uint8_t *hit = &hits[(mixed >> 32) * size >> 32];
            if (!pass)
                *hit = *hit ? 2 : 1;
            else if (*hit > 1)
                marks[kept++] = marks[i];
        }
    }
    free(hits);
    return kept;
}

static void find_port_clashes(struct judging *j, struct clashes *all,
                              bool (*read)(const struct node_view *node, struct mark *mark))
{
    size_t count = 0;
    FOR_EACH_NODE (node, j->survey)
        count += node->working_ports;
    struct mark *marks = must_have(calloc(count + 1, sizeof *marks));
    count = 0;
    FOR_EACH_NODE (node, j->survey) {
        FOR_EACH_PORT (view, node) {
            marks[count] = (struct mark){.view = view, .rank = node->rank};
            count += port_is_rail(view) && read(node, &marks[count]);
        }
    }
    count = keep_suspects(marks, count);
    qsort(marks, count, sizeof *marks, compare_marks);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && memcmp(marks[first].key, marks[end].key, sizeof marks->key) == 0)
            end++;
        struct rank_set nodes = {0};
        for (size_t i = first; marks[first].rank != marks[end - 1].rank && i < end; i++)
            rank_set_add(j, &nodes, marks[i].rank);
        struct clash *clash = add_clash(j, all, nodes);
        const struct port_view *view = marks[first].view;
        if (!clash)
            continue;
        clash->subject = view->hca->name ? view->hca->name : "a card";
        clash->first = read == mark_guid
                           ? TEXT(j, "GUID 0x%016" PRIx64 " (%s)", view->hca->guid, clash->subject)
                           : TEXT(j, "LID %d (%s)", view->port->lid, clash->subject);
    }
    free(marks);
}

static void report(struct judging *j, const struct clashes *all, enum severity severity)
{
    for (uint32_t i = 0; i < all->count; i++) {
        const struct clash *clash = &all->clashes[i];
        struct finding *finding = finding_add(
            j, FINDING_DUPLICATE_ADDRESS, clash->nodes, "%s %s have %s%s",
            hostlist(j, clash->nodes), clash->nodes.count == 2 ? "both" : "all", clash->first,
            clash->count > 1 ? TEXT(j, ", and share %u more", clash->count - 1) : "");
        finding->severity = severity;
        finding->subject = clash->subject;
    }
}

void rules_duplicates(struct judging *j)
{
    struct clashes errors = {.keys = {.arena = j->scratch}};
    struct clashes notes = {.keys = {.arena = j->scratch}};
    find_ip_clashes(j, &errors, true);
    find_port_clashes(j, &errors, mark_guid);
    find_port_clashes(j, &errors, mark_lid);
    find_ip_clashes(j, &notes, false);
    report(j, &errors, SEVERITY_ERROR);
    report(j, &notes, SEVERITY_NOTE);
}
