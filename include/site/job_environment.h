/* The job's own variables that bear on its network. It needs libc alone and allocates nothing, for
 * the plugin. */
#ifndef FABRIC_CHECK_SITE_JOB_ENVIRONMENT_H
#define FABRIC_CHECK_SITE_JOB_ENVIRONMENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Beside each VARIABLE that it exports, the plugin sets this + VARIABLE to the same value. A step
 * inherits the batch script's variables, which were meant for the first node; the mark tells them
 * from the user's own, so that they can be replaced. */
#define JOB_ENVIRONMENT_MARK "FABRIC_CHECK_SET_"

/* The least lockable memory that an RDMA job needs, in bytes. */
enum { MEMLOCK_NEEDED = 64 * 1024 * 1024 };

/* The value of NAME among ENVIRONMENT's NAME=VALUE, or NULL. ENVIRONMENT may be NULL. */
const char *job_environment_get(const char *const *environment, const char *name);

/* Likewise, but NULL for a value that the plugin exported and nobody has changed since. */
const char *job_environment_chosen(const char *const *environment, const char *name);

/* The variables that the judge reads; NULL past the last. Hand it their job_environment_chosen()
 * values, or their marks too. */
const char *job_environment_variable(size_t index);

/* The memlock limit that Slurm carries over from the submit host. False if there is none. */
bool job_environment_memlock(const char *const *environment, uint64_t *bytes);

/* Whether JUDGE_STEP could find anything. */
bool job_environment_needs_judging(const char *const *environment);

/* Whether VARIABLE can be set without overriding or contradicting what the user set in ENVIRONMENT,
 * or in ARGUMENTS, the step's command line (ending in NULL; or NULL), by which mpirun passes --mca
 * on. An argument may be any text, such as a whole script: a setting counts as the user's if it is
 * named there outside a comment line. False for a VARIABLE that advice never sets. */
bool job_environment_accepts(const char *const *environment, const char *const *arguments,
                             const char *variable);

#endif
