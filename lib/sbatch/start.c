#include "lib/sbatch/start.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/job/cpus_flag.h"
#include "lib/job/task_setup.h"
#include "lib/launch/pass_through.h"
#include "lib/node/apptainer.h"
#include "lib/node/environment.h"
#include "lib/node/probe_folder.h"
#include "lib/node/process.h"
#include "lib/node/procfs.h"
#include "lib/node/report_settings.h"
#include "lib/sbatch/batch_script.h"
#include "lib/sbatch/shims.h"
#include "lib/sbatch/srun_shim.h"
#include "lib/sbatch/step_context.h"
#include "planner/ranks/encoding.h"
#include "planner/ranks/rank_environment.h"

struct start {
    char **command;
    rf_notify *notify;
    char self[PATH_MAX];
    struct rf_step_context context;
    struct rf_monitor monitor;
    struct rf_variables variables;
};

static void tell(const struct start *start, struct rf_message message)
{
    if (message.text[0])
        start->notify("%s", message.text);
}

static void begin(struct start *start, char **command, rf_notify *notify)
{
    *start = (struct start){command, notify, .variables.inherited = environ};
    rf_process_program(start->self);
}

/* The tasks of a step on a node are children of one slurmstepd. */
static void describe_task(struct start *start, pid_t task)
{
    const struct rf_step_context *context = &start->context;
    struct rf_monitor *monitor = &start->monitor;
    struct rf_request request = context->plan.request;
    struct rf_process_status status = {0};
    struct rf_message unused;
    /* A task whose GPUs Slurm has bound sees only those, and needs a monitor of its own. */
    bool is_bound = rf_variables_visible_gpus(&start->variables) <
                    rf_count_in_environment("SLURM_GPUS_ON_NODE");

    if (!context->has_plan) {
        rf_request_init(&request);
        rf_request_inherit(&request, getenv(RF_REQUEST_VARIABLE), &unused);
    }
    *monitor = (struct rf_monitor){.user = geteuid(),
                                   .settings = rf_monitor_settings_of(&request.training)};
    if (context->has_plan)
        rf_monitor_settings_set_plan(&monitor->settings, &context->plan);
    monitor->settings.start = context->start;
    monitor->settings.memory = context->memory;
    monitor->settings.report = rf_report_mode_of(request.training.report, &start->variables);
    monitor->settings.local_rank = rf_count_in_environment("SLURM_LOCALID");
    rf_proc_status(task, &status);
    snprintf(monitor->name, sizeof(monitor->name), RF_MONITOR_NAME "-%u-%u-%d-%u", context->job,
             rf_count_in_environment("SLURM_STEP_ID"), (int)status.parent,
             is_bound ? monitor->settings.local_rank : RF_UNSET);
}

/* A SPANK plugin without job_submit may measure the task already. */
static bool needs_monitor(const struct start *start)
{
    return !rf_variables_are_of_measured_task(&start->variables);
}

static void finish_setup(struct start *start)
{
    struct rf_variables *variables = &start->variables;
    struct rf_monitor *monitor = &start->monitor;
    bool is_script = monitor->settings.role == RF_ROLE_SCRIPT;
    char folder[PATH_MAX] = "";

    monitor->settings.speaks =
        monitor->settings.rank == 0 && !rf_variables_are_of_measured_job(variables);
    if (needs_monitor(start))
        tell(start, rf_task_join_monitor(*monitor, start->self, is_script, variables, folder));
    if (folder[0])
        rf_variables_set_records(variables, folder);
    rf_process_apply(variables);
    rf_probe_place(start->self, variables);
    rf_process_apply(variables);
    rf_apptainer_prepare(start->command, false, variables);
    rf_process_apply(variables);
}

/* Like Slurm, it also looks in the current folder, and exits with the error's number. */
static _Noreturn void become(const struct start *start)
{
    int cause;

    execvp(start->command[0], start->command);
    if (errno == ENOENT)
        execv(start->command[0], start->command);
    cause = errno;
    start->notify("error: cannot start '%.200s': %s%s", start->command[0], strerror(cause),
                  cause == ENOENT && access(start->command[0], F_OK) == 0
                      ? "; check the interpreter in its #! line"
                      : "");
    _exit(cause);
}

static _Noreturn void execute(struct start *start, const struct rf_pass_through *parent)
{
    rf_variables_set(&start->variables, "SLURM_TASK_PID", "%d", (int)getpid());
    rf_process_apply(&start->variables);
    finish_setup(start);
    if (parent)
        rf_pass_through_restore(parent);
    become(start);
}

static _Noreturn void run(struct start *start)
{
    bool is_script = start->monitor.settings.role == RF_ROLE_SCRIPT;
    struct rf_pass_through parent = {.gives_group = is_script};
    int status;

    if (start->monitor.settings.report == RF_REPORT_NONE || !needs_monitor(start))
        execute(start, NULL);
    if (!rf_pass_through_start(&parent)) {
        start->notify("error: cannot start a process: %s", strerror(errno));
        _exit(EXIT_FAILURE);
    }
    if (parent.command == 0)
        execute(start, &parent);
    status = rf_pass_through_wait(&parent);
    rf_monitor_report_end(&start->monitor, (struct rf_task_end){.status = status},
                          RF_LAST_SAMPLE_SECONDS + (is_script ? RF_SUMMARY_SECONDS : 0));
    rf_end_like(status);
}

/* The script may not have loaded Slurm's commands yet. */
static void ask_about_job(struct rf_step_context *context)
{
    const char *own = getenv("PATH"), *slurm = getenv(RF_SLURM_FOLDER_VARIABLE);
    char *before = own ? rf_format("%s", own) : NULL,
         *path = rf_format("%s:%s", slurm ? slurm : "/usr/bin", own ? own : "");
    struct rf_allocation allocation;

    setenv("PATH", path, 1);
    *context = rf_step_context_of_script();
    rf_step_context_ask(context, false, &allocation);
    rf_step_context_meet(context, &allocation);
    rf_allocation_clear(&allocation);
    if (before)
        setenv("PATH", before, 1);
    else
        unsetenv("PATH");
    unsetenv(RF_SLURM_FOLDER_VARIABLE);
    free(before);
    free(path);
}

static void set_script_variables(struct start *start, const char *script)
{
    const struct rf_step_context *context = &start->context;
    struct rf_variables *variables = &start->variables;
    bool lays_out = context->has_plan && !context->plan.keeps_tasks;

    /* plain_flags.c may have hidden the flag from the one variable, and the other repeats it. */
    if (context->has_plan && context->plan.cpus_before && !getenv("SLURM_CPUS_PER_TASK") &&
        getenv("SLURM_CPUS_PER_GPU"))
        rf_variables_drop_cpus_per_task(variables, context->release);
    if (context->has_plan)
        rf_task_set_script_variables(&context->plan, getenv(RF_JOB_PLAN_VARIABLE), context->release,
                                     variables);
    rf_step_context_write(context, variables);
    /* A container lacks the prolog, and its tasks would fail. Only ranks are better off so. */
    rf_step_context_set_prolog(variables, lays_out || !strstr(script, "--container"));
    rf_process_apply(variables);
}

_Noreturn void rf_start_script(char **command, rf_notify *notify)
{
    struct rf_message error;
    struct start start;
    char *shims, *script;

    begin(&start, command, notify);
    ask_about_job(&start.context);
    start.variables.inherited = environ;
    shims = rf_shims_make(start.self, &error);
    if (!shims)
        notify("this job's steps keep their own flags: %s; set XDG_STATE_HOME to a folder that you "
               "can write",
               error.text);
    script = rf_script_restore(command[0], shims, &error);
    if (!script) {
        notify("error: %s", error.text);
        _exit(EXIT_FAILURE);
    }
    set_script_variables(&start, script);
    if (shims && getenv("PATH"))
        rf_variables_set(&start.variables, "PATH", "%s:%s", shims, getenv("PATH"));
    rf_process_apply(&start.variables);
    free(shims);
    free(script);
    describe_task(&start, getpid());
    start.monitor.settings.role = RF_ROLE_SCRIPT;
    run(&start);
}

/* Returns how many tasks the step has on this node. */
static uint32_t find_task(struct rf_task *task)
{
    struct rf_span rest = rf_span_of(getenv("SLURM_GTIDS")), number;
    uint32_t count = 0;

    task->node = rf_count_in_environment("SLURM_NODEID");
    task->local_rank = rf_count_in_environment("SLURM_LOCALID");
    for (; rf_span_next(&rest, ",", &number); count++)
        if (count < RF_MAX_GPUS_PER_NODE)
            rf_span_to_count(number, UINT32_MAX, &task->ranks[count]);
    return count;
}

/* False if the step is refused. Its first task speaks for all. */
static bool set_up_task(struct start *start, pid_t task)
{
    const struct rf_step_context *context = &start->context;
    struct rf_monitor_settings *settings = &start->monitor.settings;
    struct rf_made_step step = {rf_count_in_environment("SLURM_STEP_NUM_NODES"),
                                rf_count_in_environment("SLURM_STEP_NUM_TASKS"), start->command};
    struct rf_rank_setup setup = {.launch = context->launch,
                                  .bind = context->launch.bind ? rf_bind_task : NULL};
    enum rf_step_kind kind = RF_STEP_PLAIN;
    struct rf_message message = {""};

    rf_variables_unset(&start->variables, RF_OWN_STEP_VARIABLE);
    rf_variables_withdraw(&start->variables);
    rf_process_apply(&start->variables);
    describe_task(start, task);
    settings->step = rf_count_in_environment("SLURM_STEP_ID");
    settings->rank = rf_count_in_environment("SLURM_PROCID");
    settings->local_count = find_task(&setup.task);
    setup.launch.for_launcher = step.tasks == step.nodes;

    if (context->has_plan)
        kind = rf_step_judge(&context->plan, context->is_changed ? context->trouble.text : "",
                             &context->wishes, step, &message);
    if (kind == RF_STEP_WORLD && !context->has_launch) {
        kind = RF_STEP_REFUSED;
        message = context->trouble;
    }
    if (settings->rank == 0 && message.text[0])
        start->notify("%s%s", kind == RF_STEP_REFUSED ? "error: " : "", message.text);
    if (settings->rank == 0 && kind == RF_STEP_WORLD &&
        rf_environment_pins_threads(environ, &message))
        tell(start, message);

    if (kind == RF_STEP_WORLD && rf_task_fits_world(&setup, settings->local_count))
        tell(start, rf_task_enter_world(&setup, &start->variables, settings));
    else if (kind == RF_STEP_WORLD)
        start->notify(RF_UNEVEN_TASKS_NOTICE);
    else if (context->has_plan)
        rf_environment_of_script(&context->plan, true, &start->variables);
    rf_process_apply(&start->variables);
    return kind != RF_STEP_REFUSED;
}

_Noreturn void rf_start_task(char **command, rf_notify *notify)
{
    struct start start;

    begin(&start, command, notify);
    rf_srun_restore_job_name();
    /* A component of a heterogeneous job has an id of its own. */
    if (!rf_step_context_read(&start.context))
        become(&start);
    if (!set_up_task(&start, getpid()))
        _exit(EXIT_FAILURE);
    run(&start);
}

/* A value with a line break cannot be given. */
static void write_changes(const struct rf_strings *before, FILE *out)
{
    for (size_t i = 0; i < before->count; i++) {
        struct rf_path name =
            rf_path_of("%.*s", (int)strcspn(before->items[i], "="), before->items[i]);

        if (!getenv(name.text))
            fprintf(out, "unset %s\n", name.text);
    }
    for (char **entry = environ; *entry; entry++) {
        struct rf_path name = rf_path_of("%.*s", (int)strcspn(*entry, "="), *entry);
        const char *old = rf_env_get(before, name.text), *value = rf_entry_value(*entry, name.text);

        if (value && !strchr(*entry, '\n') && !(old && strcmp(old, value) == 0))
            fprintf(out, "export %s\n", *entry);
    }
}

bool rf_start_from_prolog(FILE *out, rf_notify *notify)
{
    pid_t task = (pid_t)rf_count_in_environment("SLURM_TASK_PID");
    cpu_set_t cpus[RF_MAX_CPUS_PER_NODE / CPU_SETSIZE];
    struct rf_strings before;
    struct start start;
    bool may_start;

    begin(&start, (char *[]){"", NULL}, notify);
    /* A job that Slurm's own sbatch has submitted from this one inherits the prolog. */
    if (!task || !rf_step_context_read(&start.context))
        return true;
    before = rf_env_copy(NULL);
    start.context.wishes.is_helper |= rf_count_in_environment("SLURM_STEP_NUM_TASKS") == 1;
    may_start = set_up_task(&start, task);
    if (may_start) {
        if (sched_getaffinity(0, sizeof(cpus), cpus) == 0)
            sched_setaffinity(task, sizeof(cpus), cpus);
        start.monitor.child = task;
        finish_setup(&start);
        unsetenv("SLURM_SCRIPT_CONTEXT");
        write_changes(&before, out);
    }
    rf_strings_clear(&before);
    return may_start;
}
