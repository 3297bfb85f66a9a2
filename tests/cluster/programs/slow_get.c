/* A preload that makes rank 1 a slow reader of PMIx: each Get starts half a second late, and that
 * of the key in $NEVER is not answered at all. */
#include <dlfcn.h>
#include <pmix.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

pmix_status_t PMIx_Get_nb(const pmix_proc_t *proc, const char key[], const pmix_info_t info[],
                          size_t ninfo, pmix_value_cbfunc_t cbfunc, void *cbdata)
{
    __typeof__(&PMIx_Get_nb) real = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "PMIx_Get_nb");
    const char *rank = getenv("PMIX_RANK");
    const char *never = getenv("NEVER");
    if (rank && strcmp(rank, "1") == 0 && key && strncmp(key, "fabric-check.", 13) == 0) {
        if (never && strcmp(key, never) == 0)
            return PMIX_SUCCESS;
        usleep(500000);
    }
    return real(proc, key, info, ninfo, cbfunc, cbdata);
}
