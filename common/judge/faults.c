/* Folds faults twice: first the nodes that have one fault, then the ports that have it on the same
 * nodes. So the number of findings follows the kinds of fault, not the size of the job. */
#include <string.h>

#include "judge/rule.h"

enum { LONGEST_PART = 250 };

struct key {
    uint8_t bytes[5 * sizeof(int32_t) + 3 * (LONGEST_PART + 1)];
    size_t size;
};

static void key_add_text(struct key *key, const char *text)
{
    const size_t length = strnlen(text, LONGEST_PART);
    memcpy(key->bytes + key->size, text, length);
    key->bytes[key->size + length] = 0;
    key->size += length + 1;
}

/* All but the name. */
static void key_start(struct key *key, const struct fault *fault)
{
    const int32_t numbers[] = {(int32_t)fault->severity, (int32_t)fault->scope,
                               fault->port ? fault->port->port->number : UNKNOWN,
                               (int32_t)fault->peers.count,
                               fault->peers.count ? (int32_t)fault->peers.ranks[0] : UNKNOWN};
    memcpy(key->bytes, numbers, sizeof numbers);
    key->size = sizeof numbers;
    key_add_text(key, fault->detail);
    key_add_text(key, fault->usual ? fault->usual : "");
}

void faults_add(struct judging *j, struct faults *faults, uint32_t rank, struct fault fault)
{
    struct key key;
    fault.name = fault.name ? fault.name : "a card";
    key_start(&key, &fault);
    key_add_text(&key, fault.name);
    faults->keys.arena = j->scratch;
    const uint32_t number = intern_add(&faults->keys, key.bytes, key.size);
    if (number == faults->count) {
        fault.detail = arena_strdup(j->scratch, fault.detail);
        fault.usual = fault.usual ? arena_strdup(j->scratch, fault.usual) : NULL;
        *ARENA_APPEND(j->scratch, faults->faults, faults->count) = fault;
    }
    rank_set_add(j, &faults->faults[number].nodes, rank);
}

void faults_fold(struct judging *j, struct faults *faults)
{
    struct intern keys = {.arena = j->scratch};
    struct buffer whole = {0};
    for (uint32_t i = 0; i < faults->count; i++) {
        struct fault fault = faults->faults[i];
        struct key key;
        fault.nodes = rank_set_sorted(j->scratch, fault.nodes);
        key_start(&key, &fault);
        buffer_clear(&whole);
        buffer_append(&whole, key.bytes, key.size);
        buffer_append(&whole, fault.nodes.ranks, fault.nodes.count * sizeof *fault.nodes.ranks);
        const uint32_t known = keys.count;
        struct fault *folded = &faults->faults[intern_add(&keys, whole.data, whole.size)];
        if (keys.count > known)
            *folded = fault;
        *ARENA_APPEND(j->scratch, folded->names, folded->name_count) = fault.name;
    }
    buffer_free(&whole);
    faults->count = keys.count;
}

struct finding *fault_report(struct judging *j, enum finding_id id, const struct fault *fault)
{
    struct finding *finding =
        finding_differs(j, id, fault->nodes, fault->detail, fault->peers, fault->usual);
    finding->wording = fault->wording          ? fault->wording
                       : *fault->detail == ':' ? "{nodes} {subjects}{value}"
                                               : "{nodes} {subjects} {value}";
    finding->severity = fault->severity;
    finding->scope = fault->scope;
    finding->port = fault->port ? fault->port->port->number : UNKNOWN;
    for (uint32_t i = 0; i < fault->name_count; i++)
        finding_about(j, fault->names[i]);
    return finding;
}

void faults_report(struct judging *j, enum finding_id id, struct faults *faults)
{
    faults_fold(j, faults);
    FOR_EACH_FAULT (fault, faults)
        fault_report(j, id, fault);
}
