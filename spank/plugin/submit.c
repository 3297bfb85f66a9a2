/* In sbatch, salloc and srun: tells the prolog how the job came, and with which variables. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "site/job_environment.h"
#include "spank/plugin/plugin.h"
#include "spank/shared/prolog_env.h"

/* Unsetting matters: a job that is submitted from another inherits that one's. */
static void pass_on(spank_t spank, const char *name, const char *value)
{
    if (value && strlen(value) <= SUBMIT_LONGEST_VALUE)
        spank_job_control_setenv(spank, name, value, 1);
    else
        spank_job_control_unsetenv(spank, name);
}

void submit_describe(spank_t spank)
{
    const char *client = NULL;
    if (spank_context() == S_CTX_LOCAL)
        client = "srun";
    else if (strstr(program_invocation_short_name, "salloc"))
        client = "salloc";
    pass_on(spank, SUBMIT_TERMINAL, client && isatty(STDERR_FILENO) ? "1" : NULL);
    if (!client && strstr(program_invocation_short_name, "sbatch"))
        client = "sbatch";
    pass_on(spank, SUBMIT_CLIENT, client);

    const char *variable = NULL;
    for (size_t i = 0; (variable = job_environment_variable(i)); i++) {
        char name[128];
        snprintf(name, sizeof name, SUBMIT_VARIABLE "%s", variable);
        pass_on(spank, name, job_environment_chosen((const char *const *)environ, variable));
    }
}
