/* rankfit-monitor measures the tasks of one step on one node, from beside them.
 *
 * It is started with a listening socket and with all signals blocked; lib/node/monitor_client.h
 * says how, and by whom. This file serves that socket, and says when to sample and when to end.
 * Nothing that happens here, a hanging disk included, can harm a task. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <math.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/monitor/clock.h"
#include "agent/monitor/ending.h"
#include "agent/monitor/notices.h"
#include "agent/monitor/task.h"
#include "lib/base/allocate.h"
#include "lib/node/monitor_client.h"
#include "lib/node/process.h"

/* Samples and lines thin out as the step goes on: a short run has enough, and a long one few. */
#define SHORTEST_PAUSE 0.25
#define LONGEST_PAUSE 4.9
#define LONGEST_PAUSE_IN_WRITING 20.0
#define PAUSE_PER_TIME_RUN 0.1

/* A task's end may never be reported, as its reaper can be killed. Under srun --wait-for-children,
 * Slurm even waits for this process first. So the monitor looks whether its tasks are there, less
 * often as they grow older. It gives up on a report after so many seconds, sooner if no task is
 * left to measure. */
#define SHORTEST_LOOK_SECONDS 0.02
#define LOOK_SECONDS 0.5
#define LAST_REPORT_SECONDS 1.0
#define REPORT_SECONDS 30.0

enum {
    MESSAGE_MILLISECONDS = 1000,
    BAD_INPUT = 2
};

static struct {
    struct rf_monitor_settings settings; /* These and the reaper are the latest task's. */
    pid_t reaper;
    struct rf_measured_task *tasks; /* The first one's record has the GPUs and the pauses. */
    size_t count;
    bool has_had_tasks;
    struct rf_measured_node node;
} monitor;

/* Others wait for a task's pipes and sockets to close. A namespace may need this holder; see
 * plugin/spank/pyxis.c. Standard error stays until it is known that no summary is due. */
static void close_inherited(void)
{
    DIR *folder = opendir("/proc/self/fd");
    const struct dirent *entry;

    while (folder && (entry = readdir(folder))) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);

        if (descriptor > RF_MONITOR_SOCKET && descriptor != dirfd(folder) &&
            ioctl(descriptor, NS_GET_NSTYPE) < 0)
            close(descriptor);
    }
    if (folder)
        closedir(folder);
    (void)!freopen("/dev/null", "r", stdin);
    (void)!freopen("/dev/null", "w", stdout);
}

/* Each connection then continues this process, so one that was stopped still ends with its step. */
static void wake_on_connections(void)
{
    fcntl(RF_MONITOR_SOCKET, F_SETSIG, SIGCONT);
    fcntl(RF_MONITOR_SOCKET, F_SETOWN, getpid());
    fcntl(RF_MONITOR_SOCKET, F_SETFL, O_ASYNC | O_NONBLOCK);
}

/* This process began on the first task's CPUs, and that rank should not pay for all. */
static void run_on_cpus_of(pid_t task)
{
    cpu_set_t own, others;

    if (sched_getaffinity(0, sizeof(own), &own) == 0 &&
        sched_getaffinity(task, sizeof(others), &others) == 0) {
        CPU_OR(&own, &own, &others);
        sched_setaffinity(0, sizeof(own), &own);
    }
}

static void add_task(int link, pid_t pid, const struct rf_monitor_message *message)
{
    struct rf_measured_task *task = RF_APPEND(monitor.tasks, monitor.count);
    struct rf_message error = {""};
    char *folder = rf_task_folder_open(&message->settings, &error);
    const char *answer = folder ? folder : error.text;

    monitor.settings = message->settings;
    monitor.reaper = message->reaper;
    monitor.has_had_tasks = true;
    if (message->settings.role != RF_ROLE_SCRIPT)
        dup2(STDOUT_FILENO, STDERR_FILENO);
    run_on_cpus_of(pid);
    rf_measured_task_open(task, pid, &message->settings, folder, &monitor.node);
    task->record.has_step = monitor.count == 1;
    /* A task that has given up waiting writes no progress, and is measured all the same. */
    send(link, answer, strlen(answer), MSG_NOSIGNAL);
    rf_task_record_open(&task->record, folder, &message->settings, &task->tree);
    rf_notices_add_task(&message->settings, folder);
    free(folder);
}

static void end_task(size_t index, const struct rf_task_end *end)
{
    rf_measured_node_sample_memory(&monitor.node);
    rf_measured_task_close(&monitor.tasks[index], end, &monitor.node);
    monitor.tasks[index] = monitor.tasks[--monitor.count];
    if (index == 0) {
        rf_gpus_restart(&monitor.node.gpus);
        monitor.tasks[0].record.has_step = true;
    }
}

/* In a container's user namespace, root looks like any stranger, and is known by its process. */
static bool receive(int link, struct ucred *peer, struct rf_monitor_message *message)
{
    return getsockopt(link, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof(*peer)}) == 0 &&
           peer->pid > 0 &&
           (peer->uid == geteuid() || peer->uid == 0 || peer->pid == monitor.reaper) &&
           poll(&(struct pollfd){link, POLLIN, 0}, 1, MESSAGE_MILLISECONDS) > 0 &&
           read(link, message, sizeof(*message)) == sizeof(*message) &&
           message->protocol == RF_MONITOR_PROTOCOL && message->settings.role <= RF_ROLE_SCRIPT;
}

static void serve(void)
{
    int link = accept(RF_MONITOR_SOCKET, NULL, NULL);
    struct rf_monitor_message message;
    struct ucred peer;

    if (receive(link, &peer, &message)) {
        for (size_t i = monitor.count; message.is_end && i-- > 0;)
            if (monitor.tasks[i].local_rank == message.settings.local_rank)
                end_task(i, &message.end);
        if (!message.is_end)
            add_task(link, message.child > 0 ? message.child : peer.pid, &message);
    }
    /* The last task's reaper waits on until this process has ended, and so for the summary. */
    if (monitor.count || !monitor.has_had_tasks)
        close(link);
}

/* It also returns when a rank ends, whose status has to be read at once. */
static bool has_caller_within(double seconds)
{
    struct pollfd events[] = {{RF_MONITOR_SOCKET, POLLIN, 0}, {rf_endings_descriptor(), POLLIN, 0}};

    poll(events, 2, seconds > 0 ? (int)(seconds * 1000) + 1 : 0);
    for (size_t i = 0; events[1].revents && i < monitor.count; i++)
        rf_tree_take_endings(&monitor.tasks[i].tree);
    return events[0].revents != 0;
}

static bool is_member(pid_t pid)
{
    for (size_t i = 0; i < monitor.count; i++)
        if (rf_tree_has_member(&monitor.tasks[i].tree, pid))
            return true;
    return false;
}

/* These cost little, and would be missed between two samples. */
static void look_at_node(void)
{
    bool is_stopped = monitor.count > 0, has_stopped_task = false;

    for (size_t i = 0; i < monitor.count; i++)
        is_stopped = is_stopped && rf_tree_is_stopped(&monitor.tasks[i].tree);
    if (monitor.count) {
        has_stopped_task = monitor.node.cgroup.is_v1 && monitor.node.cgroup.job.text[0] &&
                           rf_tree_has_stopped_task(&monitor.tasks[0].tree);
        rf_measured_node_look_at_shm(&monitor.node, rf_tree_trainer(&monitor.tasks[0].tree)->pid);
    }
    rf_suspension_look(&monitor.node.suspension, rf_boot_time(), is_stopped, has_stopped_task);
}

static bool has_work(double start)
{
    double first_gone = INFINITY, last_gone = start;

    for (size_t i = 0; i < monitor.count; i++) {
        double gone = rf_measured_task_look(&monitor.tasks[i]);

        first_gone = fmin(first_gone, gone);
        last_gone = fmax(last_gone, gone);
    }
    if (!monitor.count && monitor.has_had_tasks)
        return false;
    /* If this process has been slow, the report may be there already. */
    return rf_boot_time() < fmin(last_gone + LAST_REPORT_SECONDS, first_gone + REPORT_SECONDS) ||
           has_caller_within(0);
}

static void measure(void)
{
    struct rf_measured_node *node = &monitor.node;
    double start = rf_boot_time(), sampled = start, paused = 0;

    node->gpus.is_member = is_member;
    rf_measured_node_open(node);
    while (has_work(start)) {
        double pause = (sampled - start) * PAUSE_PER_TIME_RUN;
        double left = sampled + fmin(fmax(pause, SHORTEST_PAUSE), LONGEST_PAUSE) - rf_boot_time();
        double look = fmin(fmax(pause, SHORTEST_LOOK_SECONDS), LOOK_SECONDS);
        bool has_caller = has_caller_within(fmin(left, look));

        look_at_node();
        if (has_caller)
            serve();
        if (left > 0 || !monitor.count)
            continue;
        rf_gpus_sample(&node->gpus, sampled, rf_boot_time(), node->suspension.seconds - paused);
        paused = node->suspension.seconds;
        rf_measured_node_sample_memory(node);
        for (size_t i = 0; i < monitor.count; i++)
            rf_measured_task_sample(&monitor.tasks[i], fmin(pause, LONGEST_PAUSE_IN_WRITING), node);
        sampled = rf_boot_time();
        rf_notices_look(sampled - start);
    }
    while (monitor.count)
        end_task(monitor.count - 1, &(struct rf_task_end){.status = RF_NO_STATUS});
}

/* The command takes this process's place, with its connections. */
static void close_report(void)
{
    char *const command[] = {"rankfit", "close-report", getenv("SLURM_JOB_ID"),
                             rf_closing_word(monitor.settings.report, monitor.settings.is_watched),
                             NULL};
    char self[PATH_MAX], program[PATH_MAX];

    if (rf_process_program(self) && rf_path_beside(self, command[0], program))
        execv(program, command);
}

int main(int argc, char **argv)
{
    int listens = 0;

    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        return puts(RF_MONITOR_NAME " " RF_VERSION) < 0;
    getsockopt(RF_MONITOR_SOCKET, SOL_SOCKET, SO_ACCEPTCONN, &listens,
               &(socklen_t){sizeof(listens)});
    if (argc != 1 || !listens) {
        fputs("rankfit: error: the monitor is for rankfit's own use; see rankfit report\n", stderr);
        return BAD_INPUT;
    }
    prctl(PR_SET_NAME, RF_MONITOR_NAME); /* In a container it has had its loader's name. */
    close_inherited();
    wake_on_connections();
    rf_notices_keep_output();
    measure();
    rf_notices_stop();
    if (monitor.settings.role == RF_ROLE_SCRIPT)
        close_report();
    return EXIT_SUCCESS;
}
