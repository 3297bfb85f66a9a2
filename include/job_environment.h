/* The job's own variables that bear on its network. It needs libc alone, for the plugin. */
#ifndef FABRIC_CHECK_JOB_ENVIRONMENT_H
#define FABRIC_CHECK_JOB_ENVIRONMENT_H

#include <stdbool.h>
#include <stddef.h>

/* The value of NAME among ENVIRONMENT's NAME=VALUE, or NULL. ENVIRONMENT may be NULL. */
const char *job_environment_get(const char *const *environment, const char *name);

/* The variables that the judge reads; NULL past the last. */
const char *job_environment_variable(size_t index);

/* Whether JUDGE_STEP could find anything. */
bool job_environment_needs_judging(const char *const *environment);

/* Whether VARIABLE can be set without overriding or contradicting what the user set in ENVIRONMENT,
 * or in ARGUMENTS, the step's command line (ending in NULL; or NULL), by which mpirun passes --mca
 * on. False for a VARIABLE that advice never sets. */
bool job_environment_accepts(const char *const *environment, const char *const *arguments,
                             const char *variable);

#endif
