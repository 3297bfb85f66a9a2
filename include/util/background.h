#ifndef FABRIC_CHECK_UTIL_BACKGROUND_H
#define FABRIC_CHECK_UTIL_BACKGROUND_H

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread that takes no signals. With THREAD NULL it is detached. */
bool background_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
