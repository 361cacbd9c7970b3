#include "lib/slurm/srun.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "lib/base/allocate.h"
#include "lib/node/environment.h"
#include "lib/slurm/scontrol.h"
#include "planner/ranks/rank_environment.h"

/* srun reads these as flags, and they describe the job or an enclosing step, not the new one. */
static void clean_environment(struct rf_strings *environment)
{
    struct rf_span name,
        names = rf_span_of(
            "SLURM_NTASKS SLURM_NPROCS SLURM_NTASKS_PER_NODE SLURM_NTASKS_PER_SOCKET "
            "SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK SLURM_OVERCOMMIT SLURM_OVERLAP SLURM_WHOLE "
            "SLURM_GPUS SLURM_GPUS_PER_NODE SLURM_GPUS_PER_SOCKET SLURM_GRES SLURM_STEP_GRES "
            "SLURM_MEM_PER_CPU SLURM_MEM_PER_GPU SLURM_MEM_PER_NODE SLURM_DISTRIBUTION "
            "SLURM_HOSTFILE SLURM_LABELIO SLURM_STDINMODE SLURM_STDOUTMODE SLURM_STDERRMODE "
            "SRUN_INPUT SRUN_OUTPUT SRUN_ERROR SLURM_CPU_BIND SLURM_CPU_BIND_LIST "
            "SLURM_CPU_BIND_TYPE");
    char copy[32];

    rf_env_apply(environment, rf_environment_without_replaced_flags);
    rf_env_apply(environment, rf_variables_withdraw_prolog);
    while (rf_span_next(&names, " ", &name) && rf_span_copy(name, copy, sizeof(copy)))
        rf_env_unset(environment, copy);
    rf_env_set(environment, RF_OWN_STEP_VARIABLE, "1");
}

void rf_srun_world(const struct rf_srun_step *step, struct rf_strings *words,
                   struct rf_strings *environment)
{
    const struct rf_placed_world *placed = step->placed;
    char *nodes = rf_format("--nodelist");

    clean_environment(environment);
    /* We end a failed world ourselves: srun would first wait for the site's KillWait, by default
     * 30 s, and no signal gets through in that time. */
    RF_STRINGS_ADD(words, "srun", "--exact", "--distribution=block", "--kill-on-bad-exit=0",
                   "--wait=0", "--export=ALL", "--error=/dev/fd/3");
    for (uint32_t i = 0; i < placed->node_count; i++)
        nodes = rf_join(nodes, i ? "," : "=", step->job->names[placed->nodes[i]].name);
    rf_strings_add(words, nodes);
    rf_strings_add(words, rf_format("--nodes=%u", placed->node_count));
    rf_strings_add(words, rf_format("--ntasks=%u", placed->node_count * placed->ranks_per_node));
    rf_strings_add(words, rf_format("--ntasks-per-node=%u", placed->ranks_per_node));
    rf_strings_add(words, rf_format("--cpus-per-task=%u", step->cpus_per_task));
    /* A step's own share would be a hard limit. This gives it the job's memory and claims none. */
    rf_strings_add_copy(words, "--mem=0");
    if (step->job->gpus_per_node)
        rf_strings_add(words,
                       rf_format("--gres=gpu:%u", placed->ranks_per_node + step->job->spare_gpus));
    if (step->job->inside_step)
        rf_strings_add_copy(words, "--overlap");
    if (step->input)
        rf_strings_add(words, rf_format("--input=%s", step->input));
    if (step->cpu_bind)
        rf_strings_add(words, rf_format("--cpu-bind=%s", step->cpu_bind));
    if (step->job->needs_pmix)
        rf_strings_add_copy(words, "--mpi=pmix");
}

void rf_srun_once_per_node(const struct rf_allocation *job, struct rf_strings *words,
                           struct rf_strings *environment)
{
    clean_environment(environment);
    RF_STRINGS_ADD(words, "srun", "--whole", "--ntasks-per-node=1", "--mem=0", "--mpi=none",
                   "--input=none", "--export=ALL", "--kill-on-bad-exit=1");
    rf_strings_add(words, rf_format("--nodes=%u", job->node_count));
    rf_strings_add(words, rf_format("--ntasks=%u", job->node_count));
    rf_strings_add_copy(words, "--");
}

char *rf_srun_help(struct rf_message *error)
{
    return rf_query_finish(RF_QUERY("srun", "--help"), error);
}

bool rf_step_signal(uint32_t job_id, uint32_t step_id, int signal_number)
{
    struct rf_message option = rf_message_of("--signal=%d", signal_number);
    struct rf_message step = rf_message_of("%u.%u", job_id, step_id);
    char *output = rf_query_finish(RF_QUERY("scancel", option.text, step.text), NULL);
    bool sent = output != NULL;

    free(output);
    return sent;
}

/* Drops all of `text` up to the end of `words`, if they are in it. */
static bool skip_past(struct rf_span *text, const char *words)
{
    const char *start = memmem(text->at, text->length, words, strlen(words));

    if (start)
        *text = (struct rf_span){start, text->length - (size_t)(start - text->at)};
    return rf_span_skip(text, words);
}

/* srun names a signal as strsignal does. What is no signal's name is taken for a kill. */
static int status_in(struct rf_span text)
{
    uint32_t code;

    if (rf_span_skip(&text, "Exited with exit code ") && rf_span_to_count(text, UINT8_MAX, &code))
        return W_EXITCODE((int)code, 0);
    for (int number = NSIG - 1; number > 0; number--)
        if (rf_span_skip(&text, strsignal(number)))
            return number;
    return SIGKILL;
}

/* "srun: error: node1: task 1: Killed", or "...: tasks 0-3: Exited with exit code 7". After "Node
 * failure on node2", no task is reported, and srun may even exit 0. */
bool rf_srun_read_message(struct rf_span line, struct rf_srun_news *news)
{
    struct rf_span rest = rf_span_trim(line), tasks, first;

    *news = (struct rf_srun_news){0};
    if (skip_past(&rest, "Node failure on ")) {
        news->lost_nodes = rest;
        return true;
    }
    if (!skip_past(&rest, "error: ") || !skip_past(&rest, ": task"))
        return false;
    news->several = rf_span_skip(&rest, "s");
    if (!rf_span_skip(&rest, " ") || !rf_span_next(&rest, ":", &tasks) || !rf_span_skip(&rest, " "))
        return false;
    news->tasks = tasks;
    news->status = status_in(rest);
    news->out_of_memory = rf_span_is(rest, "Out Of Memory");
    return rf_span_next(&tasks, "-,", &first) &&
           rf_span_to_count(first, RF_MAX_RANKS, &news->first_task);
}

bool rf_log_shows_memory_kill(const char *log)
{
    return strstr(log, "Out Of Memory") || strstr(log, "oom-kill") || strstr(log, "oom_kill");
}
