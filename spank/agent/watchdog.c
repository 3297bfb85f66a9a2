#include "spank/agent/watchdog.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "util/deadline.h"
#include "util/system_log.h"

static const char *_Atomic record;

void watchdog_set_record(const char *line)
{
    record = line;
}

void watchdog_finish(void)
{
    const char *line = atomic_exchange(&record, NULL);
    if (line)
        system_log(LOG_WARNING, "%s", line);
    /* The plugin goes on at this, and need not wait until the kernel has taken the process apart.
     */
    close(STDOUT_FILENO);
    _exit(0);
}

static void *watch(void *deadline)
{
    deadline_sleep(*(const int64_t *)deadline);
    watchdog_finish();
}

void watchdog_start(int64_t deadline)
{
    static int64_t kept;
    kept = deadline;
    /* Should this fail, the plugin's own deadline still holds. */
    pthread_t thread;
    pthread_create(&thread, NULL, watch, &kept);
}
