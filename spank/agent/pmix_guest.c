#include "spank/agent/pmix_guest.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "exchange/pmix_client.h"
#include "spank/agent/channel.h"
#include "util/background.h"

static struct {
    pthread_t thread;
    pthread_mutex_t not_yet;
    bool connected;
    struct error error;
} guest = {.not_yet = PTHREAD_MUTEX_INITIALIZER};

static void *connect_when_told(void *unused)
{
    pthread_mutex_lock(&guest.not_yet);
    guest.connected = pmix_client_connect(NULL, &guest.error) == 0;
    return unused;
}

int pmix_guest_leave(int home, struct error *error)
{
    pthread_mutex_lock(&guest.not_yet);
    /* A later change of user reaches every thread, and this setting would not. */
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        !background_start(&guest.thread, connect_when_told, NULL))
        return error_set(error, "cannot start a thread for PMIx");
    if (setns(home, CLONE_NEWNET) < 0)
        return error_set(error, "cannot return to the node's network namespace: %m");
    return close(home);
}

int pmix_guest_connect(int root, int64_t deadline, struct error *error)
{
    static struct buffer pairs; /* putenv() keeps them */
    enum note note = NOTE_DONE;
    if (guest.connected)
        return 0;
    if (channel_receive(root, &note, &pairs, deadline) < 0)
        return error_set(error, "the PMIx server did not start: %m");
    for (size_t at = 0; at < pairs.size; at += strlen(pairs.data + at) + 1)
        putenv(pairs.data + at);
    pthread_mutex_unlock(&guest.not_yet);
    pthread_join(guest.thread, NULL);
    return guest.connected ? 0 : error_set(error, "%s", guest.error.text);
}
