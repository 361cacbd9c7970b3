#include "agent/monitor/ending.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/monitor/clock.h"
#include "lib/node/monitor_client.h"
#include "lib/node/process.h"
#include "lib/node/procfs.h"
#include "lib/slurm/scontrol.h"

/* The kernel's struct pidfd_info, which the C library's headers may be too old for. */
struct process_info {
    uint64_t wanted, cgroup;
    uint32_t ids[11];
    int32_t status;
};

#define GET_PROCESS_INFO _IOWR(0xFF, 11, struct process_info)
/* A step's tasks end together, and their reaper would not wait for each to ask a slow controller.
 * So an answer lasts so many seconds, and so many times as long as it took. */
#define ANSWER_LASTS 0.5
#define ANSWER_LASTS_PER_WAIT 10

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

/* The job cannot have ended by itself yet, as this task's reaper is waiting. */
bool rf_job_is_being_ended(void)
{
    static bool is_ending;
    static double ask_again;
    double asked = rf_boot_time();
    struct rf_message id = rf_message_of("%u", rf_count_in_environment("SLURM_JOB_ID"));
    struct rf_span rest, line;
    struct rf_query query;
    uint32_t unused;
    char *text;

    if (is_ending || asked < ask_again)
        return is_ending;
    query = RF_SCONTROL("--all", "--oneliner", "show", "job", id.text);
    query.patience = RF_ASKING_SECONDS;
    text = rf_query_finish(query, NULL);
    /* An array's id brings all its tasks. */
    for (rest = rf_span_of(text); rf_span_next(&rest, "\n", &line);)
        if (rf_span_skip(&line, rf_message_of("JobId=%s ", id.text).text))
            is_ending = rf_span_to_choice(
                rf_entry_field(line, "JobState"),
                "COMPLETING|CANCELLED|TIMEOUT|DEADLINE|PREEMPTED|NODE_FAIL|PENDING|REQUEUED",
                &unused);
    ask_again = asked + ANSWER_LASTS + ANSWER_LASTS_PER_WAIT * (rf_boot_time() - asked);
    free(text);
    return is_ending;
}
