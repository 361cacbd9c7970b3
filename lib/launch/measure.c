#include "lib/launch/measure.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/files.h"
#include "lib/launch/pass_through.h"
#include "lib/launch/recording.h"
#include "lib/node/apptainer.h"
#include "lib/node/monitor_client.h"
#include "lib/node/probe_folder.h"
#include "lib/node/process.h"
#include "lib/records/folders.h"
#include "lib/records/grant_record.h"

enum {
    NOT_EXECUTABLE = 126,
    NOT_FOUND = 127
};

struct measuring {
    char **command;
    rf_notify *notify;
    char self[PATH_MAX];
    uint32_t tasks; /* of the step, which all measure */
    char *folder;   /* of the launch; NULL if nothing is recorded */
    struct rf_monitor monitor;
    bool *has_not_started; /* The command's process shares it, as only that learns of this. */
};

static uint32_t visible_gpus(void)
{
    return rf_variables_visible_gpus(&(struct rf_variables){.inherited = environ});
}

/* Under --pty, the other tasks have no input, and their shells end at once. */
static void find_place(struct measuring *measuring)
{
    struct rf_monitor_settings *settings = &measuring->monitor.settings;

    measuring->tasks = rf_max(rf_count_in_environment("SLURM_STEP_NUM_TASKS"), 1);
    if (getenv("SLURM_PTY_PORT"))
        measuring->tasks = 1;
    if (measuring->tasks == 1)
        return;
    settings->rank = rf_count_in_environment("SLURM_PROCID");
    settings->local_rank = rf_count_in_environment("SLURM_LOCALID");
    settings->local_count =
        rf_divide_up(measuring->tasks, rf_max(rf_count_in_environment("SLURM_STEP_NUM_NODES"), 1));
}

static void open_records(struct measuring *measuring)
{
    const struct rf_monitor_settings *settings = &measuring->monitor.settings;
    const char *job = rf_recording_open(&(struct rf_recorded){
        .gpus = visible_gpus(),
        .planned_cpus = RF_UNSET,
        .name = basename(measuring->command[0]),
        .report = settings->report,
        .notify = measuring->notify,
        .is_unplanned = true,
        .is_later_task = settings->rank != 0,
    });
    struct rf_message name =
        measuring->tasks > 1
            ? rf_message_of("step-%u-%u", rf_count_in_environment("SLURM_RESTART_COUNT"),
                            rf_count_in_environment("SLURM_STEP_ID"))
            : rf_message_of("command-%.0f-%d", rf_now(), (int)getpid());

    measuring->folder = rf_launch_folder_open(job, name.text);
}

/* A task whose GPUs Slurm has bound sees only those, and needs a monitor of its own. */
static void find_monitor(struct measuring *measuring)
{
    static char program[PATH_MAX], *const command[] = {program, NULL};
    struct rf_monitor *monitor = &measuring->monitor;
    bool is_bound = visible_gpus() < rf_count_in_environment("SLURM_GPUS_ON_NODE");
    struct stat folder = {0};

    stat(measuring->folder, &folder);
    snprintf(monitor->name, sizeof(monitor->name), RF_MONITOR_NAME "-%llx-%llx-%u-%u",
             (unsigned long long)folder.st_dev, (unsigned long long)folder.st_ino,
             rf_count_in_environment("SLURM_NODEID"),
             is_bound ? monitor->settings.local_rank : RF_UNSET);
    monitor->settings.has_folder = true;
    monitor->settings.speaks = monitor->settings.rank == 0 && rf_recording_is_own();
    if (rf_monitor_find(measuring->self, program))
        monitor->command = command;
    else
        measuring->notify("CPUs, memory and GPUs are not measured, as %s is missing", program);
}

static void set_variables(const struct measuring *measuring)
{
    struct rf_variables variables = {.inherited = environ};

    if (measuring->folder)
        rf_variables_set_records(&variables, measuring->folder);
    rf_process_apply(&variables);
    rf_probe_place(measuring->self, &variables);
    rf_process_apply(&variables);
    rf_apptainer_prepare(measuring->command, false, &variables);
    rf_process_apply(&variables);
}

static _Noreturn void execute(const struct measuring *measuring)
{
    int cause;

    execvp(measuring->command[0], measuring->command);
    cause = errno;
    *measuring->has_not_started = true;
    measuring->notify("error: cannot start '%.200s': %s", measuring->command[0], strerror(cause));
    _exit(cause == ENOENT ? NOT_FOUND : NOT_EXECUTABLE);
}

/* Each task that ends draws the next number. Making a file is atomic on a shared file system, where
 * a listing may lag; so the listing only says where to begin. */
static bool is_last_to_end(const struct measuring *measuring)
{
    struct rf_path numbers = rf_path_of("%s/" RF_ENDED_TASKS_FOLDER, measuring->folder);
    struct rf_strings drawn = {0};
    size_t number;

    if (measuring->tasks == 1)
        return true;
    mkdir(numbers.text, S_IRWXU);
    rf_folder_list(numbers.text, "task-", &drawn);
    number = drawn.count + 1;
    rf_strings_clear(&drawn);
    while (mknod(rf_path_of("%s/task-%zu", numbers.text, number).text, S_IFREG | S_IRUSR, 0) != 0) {
        if (errno != EEXIST)
            return false;
        number++;
    }
    return number % measuring->tasks == 0; /* A task may measure several commands in turn. */
}

/* A child does it, so that neither a hanging disk nor a lack of memory changes the command's end.
 */
static void close_report(const struct measuring *measuring, void (*summarise)(const char *folder))
{
    pid_t child = rf_child_fork(SIGKILL);

    if (child > 0)
        rf_child_wait(child);
    if (child != 0)
        return;
    rf_process_end_after(RF_SUMMARY_SECONDS);
    if (!is_last_to_end(measuring))
        _exit(EXIT_SUCCESS);
    rf_grant_record_write(rf_recording_folder(), false);
    if (rf_recording_close() && !*measuring->has_not_started)
        summarise(rf_recording_folder());
    _exit(EXIT_SUCCESS);
}

_Noreturn void rf_measure(char **command, rf_notify *notify, void (*summarise)(const char *folder))
{
    static bool unshared;
    const struct rf_training training = {.workers = RF_UNSET, .rank_cpus = RF_UNSET};
    struct measuring measuring = {
        .command = command,
        .notify = notify,
        .monitor = {.user = geteuid(), .settings = rf_monitor_settings_of(&training)},
        .has_not_started = &unshared,
    };
    struct rf_monitor *monitor = &measuring.monitor;
    struct rf_variables variables = {.inherited = environ};
    struct rf_pass_through parent = {0};
    char unused[PATH_MAX];
    int status;

    /* The site's Report is for those who have not asked. */
    rf_span_to_choice(rf_span_trim(rf_span_of(getenv(RF_REPORT_VARIABLE))), RF_REPORT_CHOICES,
                      &monitor->settings.report);
    rf_process_program(measuring.self);
    find_place(&measuring);
    if (monitor->settings.report != RF_REPORT_NONE &&
        !rf_variables_are_of_measured_task(&variables))
        open_records(&measuring);
    set_variables(&measuring);
    if (!measuring.folder)
        execute(&measuring);

    find_monitor(&measuring);
    measuring.has_not_started =
        mmap(NULL, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (measuring.has_not_started == MAP_FAILED || !rf_pass_through_start(&parent)) {
        notify("error: cannot start a process: %s", strerror(errno));
        _exit(NOT_EXECUTABLE);
    }
    if (parent.command == 0) {
        if (monitor->command)
            rf_monitor_join(monitor, environ, unused);
        rf_pass_through_restore(&parent);
        execute(&measuring);
    }
    status = rf_pass_through_wait(&parent);
    rf_monitor_report_end(
        monitor, (struct rf_task_end){.status = status, .was_stopped = parent.was_told_to_end},
        RF_LAST_SAMPLE_SECONDS);
    rf_child_wait(parent.command);
    close_report(&measuring, summarise);
    rf_end_like(status);
}
