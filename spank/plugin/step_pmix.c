/* Stores keys in the PMIx server that Slurm's own plugin runs in slurmstepd, where the job's ranks
 * can get them. Registering anything there, or connecting as a client, would break MPI_Init. */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>

#include "spank/plugin/plugin.h"
#include "spank/plugin/pmix_abi.h"

void step_pmix_store(uint32_t job_id, uint32_t step_id, const char *key, const char *value)
{
    void *library = dlopen("libpmix.so.2", RTLD_NOLOAD | RTLD_LAZY);
    if (!library)
        return;
    int (*initialized)(void) = dlsym(library, "PMIx_Initialized");
    int (*store)(const struct abi_process *, const char *, struct abi_value *) =
        dlsym(library, "PMIx_Store_internal");
    if (initialized && store && initialized()) {
        struct abi_process everyone = {.rank = ABI_RANK_WILDCARD};
        struct abi_value text = {.type = ABI_STRING, .data.string = value};
        snprintf(everyone.nspace, sizeof everyone.nspace, "slurm.pmix.%" PRIu32 ".%" PRIu32, job_id,
                 step_id);
        store(&everyone, key, &text);
    }
    dlclose(library);
}
