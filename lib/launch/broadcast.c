#include "lib/launch/broadcast.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/event_loop.h"

/* A sender may go through the processes one by one. */
#define SENDER_SECONDS 0.25

enum {
    ANSWER_MILLISECONDS = 5000
};

bool rf_listener_start(struct rf_listener *listener)
{
    unsigned char byte;
    int link[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) != 0)
        return false;
    *listener = (struct rf_listener){rf_child_fork(0), link[0]};
    close(link[listener->pid ? 1 : 0]);
    if (listener->pid)
        return listener->pid > 0;
    while (TEMP_FAILURE_RETRY(read(link[1], &byte, 1)) == 1) {
        byte = rf_signal_take(byte, SENDER_SECONDS) ? byte : 0;
        if (write(link[1], &byte, 1) != 1)
            break;
    }
    _exit(0);
}

void rf_listener_stop(const struct rf_listener *listener)
{
    close(listener->link);
    rf_child_wait(listener->pid);
}

bool rf_signal_was_broadcast(const struct rf_listener *listener, int signal_number)
{
    unsigned char byte = (unsigned char)signal_number;

    /* write() could raise SIGPIPE, which would be the next signal to pass on. */
    if (send(listener->link, &byte, 1, MSG_NOSIGNAL) != 1 ||
        poll(&(struct pollfd){listener->link, POLLIN, 0}, 1, ANSWER_MILLISECONDS) != 1 ||
        read(listener->link, &byte, 1) != 1 || byte != signal_number)
        return false;
    rf_signal_take(signal_number, 0); /* The listener took a quick second one for the same. */
    return true;
}
