/* Folds faults twice: first the nodes that have one fault, then the ports that have it on the same
 * nodes. So the number of findings follows the kinds of fault, not the size of the job. */
#include <string.h>

#include "judge/rule.h"
#include "util/nodelist.h"

enum { LONGEST_PART = 250, SUBJECTS_WIDTH = 40 };

struct key {
    uint8_t bytes[3 * sizeof(int32_t) + 2 * (LONGEST_PART + 1)];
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
                               fault->port ? fault->port->port->number : UNKNOWN};
    memcpy(key->bytes, numbers, sizeof numbers);
    key->size = sizeof numbers;
    key_add_text(key, fault->detail);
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
        *ARENA_APPEND(j->scratch, faults->faults, faults->count) = fault;
    }
    rank_set_add(j, &faults->faults[number].nodes, rank);
}

struct names {
    const char **names;
    uint32_t count;
};

static void name_subjects(struct judging *j, struct fault *fault, const struct names *names)
{
    struct buffer text = {0};
    nodelist_write(&text, names->names, names->count, SUBJECTS_WIDTH);
    if (fault->port && fault->port->port->number != UNKNOWN)
        buffer_printf(&text, " port %d", fault->port->port->number);
    fault->subjects = buffer_finish(&text, j->scratch);
    fault->is = names->count == 1 ? "is" : "are";
}

void faults_fold(struct judging *j, struct faults *faults)
{
    struct intern keys = {.arena = j->scratch};
    struct names *names = ARENA_NEW(j->scratch, struct names, faults->count);
    struct buffer whole = {0};
    for (uint32_t i = 0; i < faults->count; i++) {
        struct fault fault = faults->faults[i];
        struct key key;
        fault.nodes = rank_set_sorted(j->scratch, fault.nodes);
        key_start(&key, &fault);
        buffer_clear(&whole);
        buffer_append(&whole, key.bytes, key.size);
        buffer_append(&whole, fault.nodes.ranks, fault.nodes.count * sizeof *fault.nodes.ranks);
        const uint32_t number = intern_add(&keys, whole.data, whole.size);
        if (!names[number].count)
            faults->faults[number] = fault;
        *ARENA_APPEND(j->scratch, names[number].names, names[number].count) = fault.name;
    }
    buffer_free(&whole);
    faults->count = keys.count;
    for (uint32_t i = 0; i < faults->count; i++)
        name_subjects(j, &faults->faults[i], &names[i]);
}

struct finding *fault_report(struct judging *j, enum finding_id id, const struct fault *fault,
                             const char *text)
{
    struct finding *finding =
        finding_add(j, id, fault->nodes, "%s %s%s%s", hostlist(j, fault->nodes), fault->subjects,
                    *text == ':' ? "" : " ", text);
    finding->severity = fault->severity;
    finding->scope = fault->scope;
    finding->subject = fault->name;
    return finding;
}

void faults_report(struct judging *j, enum finding_id id, struct faults *faults)
{
    faults_fold(j, faults);
    FOR_EACH_FAULT (fault, faults)
        fault_report(j, id, fault, fault->detail);
}
