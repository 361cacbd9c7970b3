/* rankfit-monitor TASK ANSWER WATCH
 *
 * The parent of a task, in the place where Slurm or `rankfit run` expects the task. It passes on
 * the signals that reach it alone, and ends as the task did. A second process does the measuring,
 * so that nothing there, a hanging disk included, can harm the task. All signals are blocked. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/monitor/sampler.h"
#include "lib/base/clock.h"
#include "lib/base/say.h"
#include "lib/node/monitor_start.h"
#include "lib/node/process.h"
#include "lib/node/witness.h"
#include "planner/ranks/encoding.h"

enum {
    LAST_SAMPLE_SECONDS = 3,
    SUMMARY_SECONDS = 20
};

struct sampler {
    pid_t pid;
    int lifeline; /* closing it asks for the last sample */
    int witness;
};

/* The witness outside the process group. */
struct outsider {
    pid_t pid;
    int link;
};

static void close_standard_streams(void)
{
    int nothing = open("/dev/null", O_RDWR);

    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        dup2(nothing, stream);
}

static struct sampler start_sampler(const struct rf_monitor_settings *watch, pid_t task, int answer)
{
    struct sampler sampler = {-1, -1, -1};
    int lifeline[2], witness[2];

    if (pipe2(lifeline, O_CLOEXEC) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, witness) != 0)
        return sampler;
    sampler = (struct sampler){fork(), lifeline[1], witness[0]};
    if (sampler.pid == 0) {
        close(sampler.lifeline);
        close(sampler.witness);
        close_standard_streams();
        rf_witness_start(witness[1]);
        rf_sampler_run(watch, task, answer, lifeline[0]);
        _exit(0);
    }
    close(lifeline[0]);
    close(witness[1]);
    return sampler;
}

static struct outsider start_outsider(pid_t task, const struct sampler *sampler)
{
    struct outsider outsider = {-1, -1};
    int link[2];

    if (getpgrp() != getpid() || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) != 0)
        return outsider;
    outsider = (struct outsider){fork(), link[0]};
    if (outsider.pid == 0) {
        setpgid(0, 0);
        close(outsider.link);
        close(sampler->lifeline);
        close(sampler->witness);
        close_standard_streams();
        rf_witness_serve(link[1]);
        kill(-task, SIGKILL); /* the monitor had that signal, and could not pass it on */
        _exit(0);
    }
    close(link[1]);
    return outsider;
}

static void pass_on(int number, pid_t task, int witness, const struct outsider *outsider)
{
    if (!rf_witness_saw(witness, number, task))
        kill(task, number);
    else if (outsider->pid > 0 && !rf_witness_saw(outsider->link, number, task))
        kill(-task, number); /* there is no such group unless the task has made it */
}

/* The task stays a zombie, whose times the last sample reads. */
static siginfo_t keep(pid_t task, const struct sampler *sampler)
{
    struct outsider outsider = start_outsider(task, sampler);
    siginfo_t end = {0}, received;
    sigset_t all;

    sigfillset(&all);
    while (waitid(P_PID, (id_t)task, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && !end.si_pid) {
        int number = sigwaitinfo(&all, &received);

        if (number <= 0 || number == SIGCHLD)
            continue;
        if (received.si_pid == task)
            rf_witness_saw(sampler->witness, number, task); /* so that it forgets this one */
        else
            pass_on(number, task, sampler->witness, &outsider);
    }
    if (outsider.pid > 0) {
        kill(outsider.pid, SIGKILL);
        waitpid(outsider.pid, NULL, 0);
    }
    return end;
}

static void wait_at_most(pid_t child, double seconds)
{
    double deadline = rf_steady_seconds() + seconds;
    sigset_t ended;

    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    while (child > 0 && waitpid(child, NULL, WNOHANG) == 0) {
        if (rf_steady_seconds() > deadline) {
            kill(child, SIGKILL);
            return;
        }
        sigtimedwait(&ended, NULL, &(struct timespec){0, 100000000});
    }
}

static void close_report(const struct rf_monitor_settings *watch)
{
    char *const words[] = {"rankfit", "close-report", getenv("SLURM_JOB_ID"),
                           watch->report == RF_REPORT_SUMMARY ? "summary" : "quiet", NULL};
    char self[PATH_MAX], command[PATH_MAX];
    pid_t child = fork();

    if (child == 0) {
        if (rf_process_program(self) && rf_path_beside(self, words[0], command))
            execv(command, words);
        _exit(RF_EXIT_FAILED);
    }
    wait_at_most(child, SUMMARY_SECONDS);
}

static _Noreturn void end_like(const siginfo_t *end)
{
    sigset_t cause;

    if (end->si_code == CLD_EXITED)
        _exit(end->si_status);
    prctl(PR_SET_DUMPABLE, 0); /* the task's core file is the one to keep */
    signal(end->si_status, SIG_DFL);
    raise(end->si_status);
    sigemptyset(&cause);
    sigaddset(&cause, end->si_status);
    sigprocmask(SIG_UNBLOCK, &cause, NULL);
    _exit(128 + end->si_status);
}

int main(int argc, char **argv)
{
    struct sampler sampler;
    struct rf_monitor_settings watch;
    uint32_t task, answer;
    siginfo_t end;

    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        return puts("rankfit-monitor " RF_VERSION) < 0 ? RF_EXIT_FAILED : RF_EXIT_DONE;
    /* In a container a script starts it, whose path then comes first and has given it its name. */
    if (argc == 5) {
        prctl(PR_SET_NAME, RF_MONITOR_NAME);
        argc--, argv++;
    }
    if (argc != 4 || !rf_span_to_count(rf_span_of(argv[1]), INT32_MAX, &task) ||
        !rf_span_to_count(rf_span_of(argv[2]), INT32_MAX, &answer) ||
        !rf_watch_decode(argv[3], &watch))
        return RF_QUIT(RF_EXIT_BAD_INPUT,
                       "the monitor is for rankfit's own use; see rankfit report");
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, the task's status would be lost */
    sampler = start_sampler(&watch, (pid_t)task, watch.has_folder ? -1 : (int)answer);
    if (!watch.has_folder)
        close((int)answer);
    end = keep((pid_t)task, &sampler);
    close(sampler.lifeline);
    wait_at_most(sampler.pid, LAST_SAMPLE_SECONDS);
    waitpid((pid_t)task, NULL, 0); /* so that Slurm's accounting has its times */
    if (watch.role == RF_ROLE_SCRIPT)
        close_report(&watch);
    end_like(&end);
}
