#include "agent/monitor/ending.h"

#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/node/procfs.h"

/* The kernel's struct pidfd_info, which the C library's headers may be too old for. */
struct process_info {
    uint64_t wanted, cgroup;
    uint32_t ids[11];
    int32_t status;
};

#define GET_PROCESS_INFO _IOWR(0xFF, 11, struct process_info)
#ifndef SYS_pidfd_open /* RHEL 8's headers may lack it. Its number is the same on every processor. \
                        */
#define SYS_pidfd_open 434
#endif

enum {
    WANTS_STATUS = 1 << 3,
    MOST_WATCHES = 256 /* so that descriptors are left for /proc */
};

static int watches = -1, watch_count;

int rf_endings_descriptor(void)
{
    return watches;
}

int rf_ending_watch(pid_t pid)
{
    int watch = watch_count < MOST_WATCHES ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;

    if (watch < 0)
        return -1;
    if (watches < 0)
        watches = epoll_create1(EPOLL_CLOEXEC);
    epoll_ctl(watches, EPOLL_CTL_ADD, watch, &(struct epoll_event){.events = EPOLLIN});
    watch_count++;
    return watch;
}

void rf_ending_unwatch(int *watch)
{
    if (*watch < 0)
        return;
    epoll_ctl(watches, EPOLL_CTL_DEL, *watch, NULL);
    close(*watch);
    watch_count--;
    *watch = -1;
}

/* /proc shows a status of 0 for another user's process. The signal also proves that the id has not
 * passed to a new process since it was read. */
bool rf_ending_take(int *watch, pid_t pid, int *status)
{
    struct process_info info = {.wanted = WANTS_STATUS};
    struct rf_process_status zombie;

    if (*watch < 0 || poll(&(struct pollfd){*watch, POLLIN, 0}, 1, 0) <= 0)
        return false;
    if (rf_proc_status(pid, &zombie) && zombie.state == 'Z' &&
        syscall(SYS_pidfd_send_signal, *watch, 0, NULL, 0) == 0)
        *status = zombie.wait_status;
    else if (ioctl(*watch, GET_PROCESS_INFO, &info) == 0 && info.wanted & WANTS_STATUS)
        *status = info.status;
    rf_ending_unwatch(watch);
    return true;
}

bool rf_status_is_of_stop(int status)
{
    int cause = status == RF_NO_STATUS ? 0 : rf_signal_in_status(status);

    return cause == SIGTERM || cause == SIGINT || cause == SIGHUP;
}
