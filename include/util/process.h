/* Steps for a child between fork() and its work. They are safe after a fork with threads. */
#ifndef FABRIC_CHECK_UTIL_PROCESS_H
#define FABRIC_CHECK_UTIL_PROCESS_H

#include <stdint.h>
#include <sys/types.h>

/* Closes every descriptor from FIRST on. */
void process_close_from(int first);

/* Has this process killed when PARENT, which forked it, ends. A change of user undoes that. */
void process_die_with(pid_t parent);

/* Moves this process from slurmd's cgroup to the one that Slurm keeps for its helpers, if slurmd
 * has put itself in a cgroup below its unit's. A process left there makes `systemctl restart
 * slurmd` fail. This one allocates. */
void process_leave_slurmd(void);

/* For the parent: CHILD's wait status, or -1 if it has not ended by DEADLINE. It is then killed but
 * not waited for, since it may be stuck on a dead mount. */
int process_await(pid_t child, int64_t deadline);

#endif
