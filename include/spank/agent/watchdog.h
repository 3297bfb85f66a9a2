/* Ends the agent in time, whatever it is waiting for, and keeps its record from being lost. */
#ifndef FABRIC_CHECK_SPANK_AGENT_WATCHDOG_H
#define FABRIC_CHECK_SPANK_AGENT_WATCHDOG_H

#include <stdint.h>

/* It is a thread, so start it after the last fork. */
void watchdog_start(int64_t deadline);

/* Sets the line that goes to syslog when the agent ends, either way. It must last; NULL for none.
 */
void watchdog_set_record(const char *line);

_Noreturn void watchdog_finish(void);

#endif
