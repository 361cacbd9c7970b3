#include "agent/monitor/notices.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/child.h"
#include "lib/node/monitor_client.h"
#include "lib/node/process.h"

#define FIRST_AGE 12.0
#define MOST_SECONDS 30.0
/* Each look reads all of the job's records, and a cluster has thousands of jobs. So the pause is a
 * minute while most trainings begin, and then grows with the job's age. */
#define EARLY_PAUSE 60.0
#define PAUSE_PER_AGE 0.1
#define LONGEST_PAUSE 300.0
/* Reading a large job's records may take this much of one CPU. */
#define CPU_SHARE 0.01

#define OWN_ERRORS "/proc/self/fd/2"

static struct {
    int output;
    char *folder; /* the job's; NULL unless this monitor speaks */
    bool is_quiet;
    pid_t child;
    double started, next;
} notices = {.output = -1, .next = FIRST_AGE};

/* Slurm waits for all writers of a task's pipe or terminal. A path is none, until it is opened. */
void rf_notices_keep_output(void)
{
    struct stat status;

    if (fstat(STDERR_FILENO, &status) != 0)
        return;
    if ((S_ISFIFO(status.st_mode) || isatty(STDERR_FILENO)) && access(OWN_ERRORS, W_OK) == 0)
        notices.output = open(OWN_ERRORS, O_PATH | O_CLOEXEC);
    else
        notices.output = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
}

void rf_notices_add_task(const struct rf_monitor_settings *settings, const char *folder)
{
    if (!settings->speaks || !folder || notices.folder || notices.output < 0)
        return;
    notices.folder = rf_format("%.*s", (int)(basename(folder) - 1 - folder), folder);
    notices.is_quiet = settings->report != RF_REPORT_SUMMARY;
    if (notices.is_quiet && settings->planned_gpus != RF_UNSET)
        notices.next = INFINITY;
}

static pid_t start_command(void)
{
    char self[PATH_MAX], program[PATH_MAX], libraries[PATH_MAX];
    char *const words[] = {self,
                           "--library-path",
                           libraries,
                           program,
                           "tell-notices",
                           notices.folder,
                           notices.is_quiet ? "quiet" : "summary",
                           NULL};
    sigset_t all; /* It must survive those that the step is sent, as the monitor does. */

    if (!rf_process_program(self) || !rf_path_beside(self, "rankfit", program) ||
        !rf_path_beside(self, "", libraries))
        return -1;
    sigfillset(&all);
    /* In a container of lib/launch/pyxis.h, both programs are started by their loader. */
    return rf_child_start(&(struct rf_child){
        .command = strcmp(basename(self), "ld.so") == 0 ? words : words + 3,
        .extra = notices.output,
        .errors = STDOUT_FILENO,
        .own_group = true,
        .death_signal = SIGKILL,
        .blocked = &all,
    });
}

void rf_notices_stop(void)
{
    if (notices.child > 0)
        kill(-notices.child, SIGKILL);
}

static double pause_at(double age)
{
    return fmin(fmax(fmin(age / 2, EARLY_PAUSE), PAUSE_PER_AGE * age), LONGEST_PAUSE);
}

void rf_notices_look(double age)
{
    struct rusage use;

    if (notices.child > 0 && wait4(notices.child, NULL, WNOHANG, &use) == notices.child) {
        double cpu = (double)(use.ru_utime.tv_sec + use.ru_stime.tv_sec) +
                     (double)(use.ru_utime.tv_usec + use.ru_stime.tv_usec) / 1e6;

        notices.child = 0;
        notices.next = fmax(notices.next, notices.started + cpu / CPU_SHARE);
    }
    if (notices.child > 0 && age - notices.started > MOST_SECONDS) { /* The disk is overloaded. */
        rf_notices_stop();
        notices.next = fmax(notices.next, age + LONGEST_PAUSE);
    }
    if (!notices.folder || notices.child > 0 || age < notices.next)
        return;
    notices.child = start_command();
    notices.started = age;
    /* A quiet job without a plan needs it once, to learn its size. */
    notices.next = notices.is_quiet ? INFINITY : age + pause_at(age);
}
