#include "lib/node/monitor_client.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/node/process.h"

enum {
    /* A file system that hangs costs the task this long, and its records. */
    JOIN_SECONDS = 10,
    /* A monitor may end with an early task, just as a late one is about to join. */
    MOST_STARTS = 3
};

bool rf_monitor_find(const char *neighbour, char program[PATH_MAX])
{
    static const char installed[] = RF_BINDIR "/" RF_MONITOR_NAME;

    static_assert(sizeof(installed) <= PATH_MAX, "bindir is too long");
    if (rf_path_beside(neighbour, RF_MONITOR_NAME, program) && access(program, X_OK) == 0)
        return true;
    memcpy(program, installed, sizeof(installed));
    return access(program, X_OK) == 0;
}

/* Returns a socket that `attach`, which is bind or connect, has given the name, or -1. */
static int open_socket(const char *name, __typeof__(bind) *attach, int flags)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0), error;

    snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s", name);
    if (link < 0 || attach(link, (struct sockaddr *)&address, sizeof(address)) == 0)
        return link;
    error = errno;
    close(link);
    errno = error;
    return -1;
}

static int start_orphan(void *argument)
{
    struct rf_child *orphan = argument;

    /* The socket has the number of a standard stream if the task lacks that one. */
    orphan->extra = fcntl(orphan->extra, F_DUPFD_CLOEXEC, RF_MONITOR_SOCKET + 1);
    return rf_child_start(orphan) < 0;
}

bool rf_monitor_start(const struct rf_monitor *monitor, char *const *environment)
{
    int listener = open_socket(monitor->name, bind, SOCK_NONBLOCK);
    sigset_t all; /* The monitor keeps them blocked, and so survives those that a step is sent. */
    struct rf_child orphan = {.command = monitor->command,
                              .environment = environment,
                              .extra = listener,
                              .blocked = &all};
    struct rf_child parent = {
        .function = start_orphan, .argument = &orphan, .own_session = true, .blocked = &all};
    pid_t pid;

    if (listener < 0)
        return errno != EADDRINUSE;
    sigfillset(&all);
    if (listen(listener, SOMAXCONN) == 0 && (pid = rf_child_start(&parent)) > 0)
        rf_child_wait(pid);
    close(listener);
    return true;
}

/* Sends the message, and waits until `deadline` for `events` or a hang-up. */
static bool exchange(int link, const struct rf_monitor_message *message, short events,
                     double deadline)
{
    struct pollfd answer = {link, events, 0};
    double left;

    if (send(link, message, sizeof(*message), MSG_NOSIGNAL) < 0)
        return false;
    while ((left = deadline - rf_steady_seconds()) > 0)
        if (poll(&answer, 1, (int)(left * 1000) + 1) >= 0 || errno != EINTR)
            break;
    return answer.revents != 0;
}

/* Any user can take an abstract name. */
static bool belongs_to(int link, uid_t user)
{
    struct ucred peer;

    return getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
           peer.uid == user;
}

static void pause_briefly(void)
{
    nanosleep(&(struct timespec){0, 1000000}, NULL);
}

void rf_monitor_join(const struct rf_monitor *monitor, char *const *environment,
                     char answer[PATH_MAX])
{
    const struct rf_monitor_message message = {.protocol = RF_MONITOR_PROTOCOL,
                                               .reaper = monitor->child ? getpid() : getppid(),
                                               .child = monitor->child,
                                               .settings = monitor->settings};
    double deadline = rf_steady_seconds() + JOIN_SECONDS;
    ssize_t length = 0;

    for (int starts = 0; starts <= MOST_STARTS && rf_steady_seconds() < deadline;) {
        int link = open_socket(monitor->name, connect, SOCK_NONBLOCK);

        if (link >= 0 && belongs_to(link, geteuid()) && exchange(link, &message, POLLIN, deadline))
            length = read(link, answer, PATH_MAX - 1);
        if (link >= 0)
            close(link);
        if (length > 0)
            break;
        if (starts == MOST_STARTS || rf_monitor_start(monitor, environment))
            starts++;
        else
            pause_briefly(); /* Another task has bound the name, and is about to listen. */
    }
    answer[length > 0 ? length : 0] = '\0';
}

bool rf_monitor_report_end(const struct rf_monitor *monitor, struct rf_task_end end, double seconds)
{
    struct rf_monitor_message message;
    int link = open_socket(monitor->name, connect, SOCK_NONBLOCK);
    bool is_there = link >= 0 && belongs_to(link, monitor->user);

    memset(&message, 0, sizeof(message)); /* None of root's memory may go out as padding. */
    message.protocol = RF_MONITOR_PROTOCOL;
    message.is_end = true;
    message.end = end;
    message.settings.local_rank = monitor->settings.local_rank;
    /* A monitor that hangs up by ending is in the step's cgroup for a moment longer, and Slurm
     * sleeps for a second if it finds a process there. */
    if (is_there && exchange(link, &message, 0, rf_steady_seconds() + seconds))
        pause_briefly();
    if (link >= 0)
        close(link);
    return is_there;
}
