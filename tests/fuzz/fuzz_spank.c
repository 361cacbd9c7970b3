/* What the SPANK plugin reads, in five parts: srun's flags, its command, a batch script, the
 * controller's answer, and a task's environment. The calls below take Slurm's place. */
#include <hwloc.h>
#include <slurm/spank.h>
#include <stdarg.h>

#include "lib/job/raised_step.h"
#include "lib/job/submit_flags.h"
#include "lib/job/world_step.h"
#include "lib/node/step_cpus.h"
#include "planner/ranks/encoding.h"
#include "planner/ranks/launchers.h"
#include "planner/ranks/rank_environment.h"
#include "planner/request/nodelist.h"
#include "plugin/protocol.h"
#include "plugin/slurm_release.h"
#include "plugin/spank/options.h"
#include "plugin/spank/plan_query.h"
#include "plugin/spank/restart.h"
#include "plugin/spank/size_warning.h"
#include "tests/fuzz/input.h"

char *__wrap_rf_restart_as_child(const struct rf_command_line *line);
bool __wrap_rf_restart(const struct rf_command_line *line);

static char **task_environment;
static const char *answer;

spank_err_t spank_get_item(spank_t spank, spank_item_t item, ...)
{
    va_list arguments;

    (void)spank;
    va_start(arguments, item);
    if (item == S_JOB_ENV)
        *va_arg(arguments, char ***) = task_environment;
    else if (item == S_JOB_STEPID)
        *va_arg(arguments, uint32_t *) = SLURM_BATCH_SCRIPT;
    va_end(arguments);
    return item == S_JOB_ENV || item == S_JOB_STEPID ? ESPANK_SUCCESS : ESPANK_NOT_AVAIL;
}

spank_err_t spank_setenv(spank_t spank, const char *var, const char *val, int overwrite)
{
    (void)spank, (void)var, (void)val, (void)overwrite;
    return ESPANK_SUCCESS;
}

char *__wrap_rf_restart_as_child(const struct rf_command_line *line)
{
    (void)line;
    return strdup(answer);
}

bool __wrap_rf_restart(const struct rf_command_line *line)
{
    REQUIRE(line->flags_end >= 1 && line->flags_end <= line->argc && !line->argv[line->argc]);
    for (int i = 0; i < line->argc; i++)
        REQUIRE(line->argv[i]);
    return true;
}

static bool split(struct rf_command_line *line, struct rf_span flags, struct rf_span command)
{
    size_t length = flags.length + command.length + 2;
    int flag_count = 0;

    *line = (struct rf_command_line){.store = calloc(1, length)};
    REQUIRE(line->store);
    memcpy(line->store, flags.at, flags.length);
    memcpy(line->store + flags.length + 1, command.at, command.length);
    for (size_t i = 0; i < length; i++) {
        if (line->store[i] == '\n')
            line->store[i] = '\0';
        flag_count += i <= flags.length && !line->store[i];
    }
    return rf_command_line_split(line, length, flag_count);
}

static void read_submission(const struct rf_command_line *line, enum rf_submitter submitter)
{
    const char *values[RF_JOB_FLAG_COUNT];
    struct rf_submit_flags submitted;

    rf_submit_flags_read(&submitted, line, submitter);
    rf_submit_flags_is_heterogeneous(&submitted);
    rf_submit_flags_for_plan(&submitted, values);
    rf_command_line_free(&submitted.directives);
}

static void read_plan(const char *text, struct rf_command_line *line)
{
    static struct rf_variables variables;
    char buffer[RF_ENCODED_PLAN_SIZE];
    struct rf_text encoded = rf_text_in(buffer, sizeof(buffer));
    struct rf_srun_call call = rf_restart_call(line, RF_TEXT(128), RF_TEXT(128));
    struct rf_plan plan, again;

    if (!rf_plan_decode(text, &plan))
        return;
    rf_plan_encode(&plan, &encoded);
    REQUIRE(!encoded.cut && rf_plan_decode(buffer, &again));
    REQUIRE(rf_request_same_worlds(&plan.request, &again.request));
    REQUIRE(memcmp(&plan.request.training, &again.request.training, sizeof(struct rf_training)) ==
            0);
    variables = (struct rf_variables){.inherited = task_environment};
    rf_environment_of_flags(&plan, &variables);
    rf_environment_of_script(&plan, true, &variables);
    if (plan.keeps_tasks)
        rf_raised_step_shape(&plan, &call);
    else if (rf_request_is_one_world(&plan.request))
        rf_world_step_shape(&plan, &call);
    __wrap_rf_restart(line);
}

static void read_launch(struct rf_variables *variables)
{
    struct rf_launch launch;
    struct rf_task task;

    if (!rf_launch_decode(rf_variables_inherited(variables, RF_LAUNCH_VARIABLE), &launch))
        return;
    task = rf_task_in_block(&launch, launch.world_size - 1);
    rf_environment_of_task(&launch, &task, variables);
}

static void read_node_lists(const struct rf_variables *variables)
{
    const char *list = rf_variables_inherited(variables, "SLURM_JOB_NODELIST");
    uint32_t count = rf_nodelist_count(list);
    char host[RF_HOST_SIZE];

    if (count && rf_nodelist_host(list, count - 1, host))
        REQUIRE(rf_nodelist_count(host) == 1);
    REQUIRE(!rf_nodelist_host(list, count, host) || count == 0);
}

static void read_cpu_masks(const struct rf_variables *variables)
{
    static hwloc_topology_t topology;
    struct rf_step_facts step = {rf_variables_inherited(variables, "SLURM_CPU_BIND_LIST"), "0-3,6",
                                 rf_variables_inherited(variables, "SLURM_CPUS_ON_NODE")};
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();

    if (!topology) {
        hwloc_topology_init(&topology);
        hwloc_topology_set_synthetic(topology, "package:2 core:4 pu:2");
        hwloc_topology_load(topology);
    }
    hwloc_bitmap_set_range(cpus, 0, 1);
    rf_step_cpus_widen(topology, &step, cpus);
    REQUIRE(hwloc_bitmap_isset(cpus, 0) && hwloc_bitmap_isset(cpus, 1));
    hwloc_bitmap_free(cpus);
}

static void read_environment(struct rf_command_line *line)
{
    static struct rf_variables variables;
    struct rf_message warning;

    variables = (struct rf_variables){.inherited = task_environment};
    rf_options_unset_inherited(&variables);
    rf_variables_withdraw(&variables);
    if (rf_environment_pins_threads(task_environment, &warning))
        require_message(&warning);
    read_launch(&variables);
    read_plan(rf_variables_inherited(&variables, RF_PLAN_VARIABLE), line);
    read_node_lists(&variables);
    read_cpu_masks(&variables);
    rf_size_warning_for_script(NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rf_span input = input_start(data, size), flags = input_part(&input);
    struct rf_span command = input_part(&input);
    char *script[] = {scratch_file("job.sh", input_part(&input)), NULL};
    struct rf_command_line line, of_sbatch;
    int count;

    setenv("HWLOC_PLUGINS_PATH", "", 0);
    answer = input_text(input_part(&input));
    task_environment = input_words(input_part(&input), &count);
    REQUIRE(split(&line, flags, command));
    of_sbatch = line;
    of_sbatch.command = script;
    read_submission(&of_sbatch, RF_SBATCH);
    read_submission(&line, RF_SRUN);
    read_environment(&line);
    rf_plan_query_prepare(NULL, &line, true);
    rf_command_line_free(&line);
    input_end();
    return 0;
}
