#include "site/job_environment.h"

#include <stdio.h>
#include <string.h>

#include "util/arena.h"
#include "util/number.h"

#define MCA_PREFIX "OMPI_MCA_"

/* job-setting is about these. */
static const char *const selectors[] = {
    "NCCL_IB_HCA",     "NCCL_IB_GID_INDEX",           "NCCL_SOCKET_IFNAME",
    "UCX_NET_DEVICES", "OMPI_MCA_btl_tcp_if_include",
};

/* These say whether a selector is in use, or are read by other rules. */
static const char *const others[] = {
    "NCCL_IB_DISABLE",      "NCCL_NET", "OMPI_MCA_btl", "OMPI_MCA_btl_tcp_if_exclude",
    "SLURM_RLIMIT_MEMLOCK",
};

/* What advice may set, and the user's settings that each could contradict. */
static const struct advisable {
    const char *variable;
    const char *rivals[5];
} advisable[] = {
    {"OMPI_MCA_pml", {"OMPI_MCA_btl", "OMPI_MCA_mtl"}},
    {"OMPI_MCA_btl", {"OMPI_MCA_pml", "OMPI_MCA_mtl"}},
    {"OMPI_MCA_coll_hcoll_enable", {"OMPI_MCA_coll"}},
    {"OMPI_MCA_btl_tcp_if_include", {"OMPI_MCA_btl_tcp_if_exclude"}},
    {"OMPI_MCA_btl_openib_if_include",
     {"OMPI_MCA_btl_openib_if_exclude", "OMPI_MCA_btl_openib_ipaddr_include",
      "OMPI_MCA_btl_openib_ipaddr_exclude"}},
    {"OMPI_MCA_btl_openib_pkey", {"OMPI_MCA_btl_openib_ib_pkey_val"}},
    {"UCX_NET_DEVICES", {"UCX_TLS"}},
    {"UCX_IB_GID_INDEX", {"UCX_IB_ROCE_SUBNETS"}},
    {"UCX_IB_PKEY", {NULL}},
    {"FI_PROVIDER", {"I_MPI_OFI_PROVIDER", "OMPI_MCA_mtl_ofi_provider_include"}},
    {"FI_TCP_IFACE", {NULL}},
    {"FI_VERBS_DEVICE_NAME", {"FI_VERBS_IFACE"}},
    {"FI_VERBS_GID_IDX", {NULL}},
    {"NCCL_NET", {"NCCL_IB_DISABLE", "NCCL_NET_PLUGIN"}},
    {"NCCL_IB_DISABLE", {"NCCL_NET"}},
    {"NCCL_SOCKET_IFNAME", {"NCCL_SOCKET_FAMILY", "NCCL_COMM_ID"}},
    {"NCCL_IB_HCA", {NULL}},
    {"NCCL_IB_GID_INDEX",
     {"NCCL_IB_ADDR_FAMILY", "NCCL_IB_ADDR_RANGE", "NCCL_IB_ROCE_VERSION_NUM"}},
    {"NCCL_IB_PKEY", {NULL}},
    {"GLOO_SOCKET_IFNAME", {NULL}},
};

const char *job_environment_get(const char *const *environment, const char *name)
{
    const size_t length = strlen(name);
    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    return NULL;
}

const char *job_environment_chosen(const char *const *environment, const char *name)
{
    const char *value = job_environment_get(environment, name);
    if (!value)
        return NULL;
    char mark[96];
    snprintf(mark, sizeof mark, JOB_ENVIRONMENT_MARK "%s", name);
    const char *exported = job_environment_get(environment, mark);
    return exported && strcmp(exported, value) == 0 ? NULL : value;
}

const char *job_environment_variable(size_t index)
{
    if (index < COUNT_OF(selectors))
        return selectors[index];
    index -= COUNT_OF(selectors);
    return index < COUNT_OF(others) ? others[index] : NULL;
}

bool job_environment_memlock(const char *const *environment, uint64_t *bytes)
{
    const char *value = job_environment_get(environment, "SLURM_RLIMIT_MEMLOCK");
    /* Slurm puts a U in front when the user asked for it with --propagate. */
    return value && number_parse(value + (*value == 'U'), UINT64_MAX, bytes);
}

bool job_environment_needs_judging(const char *const *environment)
{
    for (size_t i = 0; i < COUNT_OF(selectors); i++)
        if (job_environment_chosen(environment, selectors[i]))
            return true;
    uint64_t memlock = 0;
    return job_environment_memlock(environment, &memlock) && memlock < MEMLOCK_NEEDED;
}

struct word {
    const char *start;
    size_t length;
};

static bool is_word_character(char c)
{
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* Moves WORD on to the next one in TEXT, passing over comment lines. */
static bool next_word(const char *text, struct word *word)
{
    const char *at = word->start + word->length;
    for (bool line_start = at == text; *at && !is_word_character(*at);) {
        if (line_start && *at == '#') {
            at += strcspn(at, "\n");
            continue;
        }
        line_start = *at == '\n' || (line_start && (*at == ' ' || *at == '\t'));
        at++;
    }
    *word = (struct word){at, 0};
    while (is_word_character(at[word->length]))
        word->length++;
    return word->length > 0;
}

static bool word_is(struct word word, const char *text)
{
    return strlen(text) == word.length && strncmp(word.start, text, word.length) == 0;
}

/* As NAME itself (env NAME=..., mpirun -x NAME), or as the parameter after -mca. */
static bool named_in(const char *const *arguments, const char *name)
{
    const size_t prefix = strlen(MCA_PREFIX);
    const char *parameter = strncmp(name, MCA_PREFIX, prefix) == 0 ? name + prefix : NULL;
    bool after_mca = false;
    for (; arguments && *arguments; arguments++) {
        for (struct word word = {*arguments, 0}; next_word(*arguments, &word);) {
            if (word_is(word, name) || (after_mca && parameter && word_is(word, parameter)))
                return true;
            after_mca = word_is(word, "mca") || word_is(word, "gmca") || word_is(word, "omca") ||
                        word_is(word, "gomca");
        }
    }
    return false;
}

static bool set_by_user(const char *const *environment, const char *const *arguments,
                        const char *name)
{
    return job_environment_chosen(environment, name) || named_in(arguments, name);
}

bool job_environment_accepts(const char *const *environment, const char *const *arguments,
                             const char *variable)
{
    for (size_t i = 0; i < COUNT_OF(advisable); i++) {
        if (strcmp(advisable[i].variable, variable) != 0)
            continue;
        for (const char *const *rival = advisable[i].rivals; *rival; rival++)
            if (set_by_user(environment, arguments, *rival))
                return false;
        return !set_by_user(environment, arguments, variable);
    }
    return false;
}
