#include "plugin/spank/submit_flags.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/arithmetic.h"
#include "planner/request/nodelist.h"
#include "plugin/spank/flags.h"
#include "plugin/spank/script.h"
#include "plugin/spank/world_step.h"

/* Each overrules those before it. */
enum source {
    NOWHERE,
    IN_SCRIPT,
    IN_ENVIRONMENT,
    ON_COMMAND_LINE
};

/* Flags of one group exclude each other, so the one from the strongest source stays. */
enum group {
    ALONE,
    CPUS,
    MEMORY,
    THREADS,
    GROUP_COUNT
};

#define FOR_ALL(name) "SBATCH_" name, "SALLOC_" name, "SLURM_" name

static const struct entry {
    struct rf_flag flag;
    enum group group;
    const char *variables[RF_SUBMITTER_COUNT];
} entries[] = {
    {{"--partition", "--part", 'p', true}, ALONE, {FOR_ALL("PARTITION")}},
    {{"--nodelist", "--nodel", 'w', true}, ALONE, {NULL}},
    {{"--nodes", "--nodes", 'N', true}, ALONE, {[RF_SRUN] = "SLURM_JOB_NUM_NODES"}},
    {{"--ntasks", "--ntasks", 'n', true}, ALONE, {[RF_SRUN] = "SLURM_NTASKS"}},
    {{"--tasks-per-node", "--tasks", 0, true}, ALONE, {NULL}},
    {{"--ntasks-per-node", "--ntasks-per-n", 0, true},
     ALONE,
     {[RF_SRUN] = "SLURM_NTASKS_PER_NODE"}},
    {{"--ntasks-per-gpu", "--ntasks-per-g", 0, true}, ALONE, {[RF_SRUN] = "SLURM_NTASKS_PER_GPU"}},
    {{"--gres", "--gres", 0, true}, ALONE, {FOR_ALL("GRES")}},
    {{"--gpus", "--gpus", 'G', true}, ALONE, {FOR_ALL("GPUS")}},
    {{"--gpus-per-node", "--gpus-per-n", 0, true}, ALONE, {FOR_ALL("GPUS_PER_NODE")}},
    {{"--gpus-per-task", "--gpus-per-t", 0, true}, ALONE, {FOR_ALL("GPUS_PER_TASK")}},
    {{"--cpus-per-task", "--cpus-per-t", 'c', true}, CPUS, {[RF_SRUN] = "SRUN_CPUS_PER_TASK"}},
    {{"--cpus-per-gpu", "--cpus-per-g", 0, true}, CPUS, {FOR_ALL("CPUS_PER_GPU")}},
    {{"--mincpus", "--min", 0, true}, ALONE, {NULL}},
    {{"--threads-per-core", "--threads-", 0, true}, THREADS, {FOR_ALL("THREADS_PER_CORE")}},
    {{"--hint", "--hi", 0, true}, THREADS, {FOR_ALL("HINT")}},
    {{"--exclusive", "--exclus", 0, false}, ALONE, {FOR_ALL("EXCLUSIVE")}},
    {{"--mem", "--mem", 0, true}, MEMORY, {FOR_ALL("MEM_PER_NODE")}},
    {{"--mem-per-cpu", "--mem-per-c", 0, true}, MEMORY, {FOR_ALL("MEM_PER_CPU")}},
    {{"--mem-per-gpu", "--mem-per-g", 0, true}, MEMORY, {FOR_ALL("MEM_PER_GPU")}},
};

_Static_assert(RF_COUNT_OF(entries) < RF_MOST_PLAN_FLAGS, "one more is for a launcher");

void rf_submit_flags_read(struct rf_submit_flags *flags, const struct rf_command_line *line,
                          enum rf_submitter submitter)
{
    *flags = (struct rf_submit_flags){.submitter = submitter, .line = line};
    if (submitter == RF_SBATCH && !rf_command_line_find(line, RF_FLAG_WRAP))
        flags->script_unseen = !rf_script_read(line->command[0], &flags->directives);
}

void rf_submit_flags_free(struct rf_submit_flags *flags)
{
    rf_command_line_free(&flags->directives);
}

bool rf_submit_flags_has(const struct rf_submit_flags *flags, const struct rf_flag *flag)
{
    return rf_command_line_find(flags->line, flag) ||
           rf_command_line_find(&flags->directives, flag);
}

bool rf_submit_flags_is_heterogeneous(const struct rf_submit_flags *flags)
{
    for (int i = 0; i < flags->directives.argc; i++)
        if (strcasecmp(flags->directives.argv[i], "hetjob") == 0)
            return true;
    return rf_span_is(rf_span_of(flags->line->command[0]), ":");
}

static enum source look_up(const struct rf_submit_flags *flags, const struct entry *entry,
                           const char **value)
{
    const char *variable = entry->variables[flags->submitter];

    *value = rf_command_line_find(flags->line, &entry->flag);
    if (*value)
        return ON_COMMAND_LINE;
    *value = variable ? getenv(variable) : NULL;
    if (!*value && strcmp(entry->flag.name, "--hint") == 0)
        *value = getenv("SLURM_HINT");
    if (*value)
        return IN_ENVIRONMENT;
    *value = rf_command_line_find(&flags->directives, &entry->flag);
    return *value ? IN_SCRIPT : NOWHERE;
}

/* Writes nothing for a flag that does not bear on the plan with this value. */
static void translate(const char *name, const char *value, struct rf_text *word)
{
    if (strcmp(name, "--exclusive") == 0) {
        if (!value[0] || strcasecmp(value, "exclusive") == 0) /* =user leaves room for others */
            rf_text_add(word, "%s", name);
    } else if (strcmp(name, "--hint") == 0) {
        if (strcasestr(value, "nomultithread") || strcasestr(value, "_bound"))
            rf_text_add(word, "--hint=nomultithread");
    } else if (strcmp(name, "--nodelist") == 0) {
        if (!strchr(value, '/') && rf_nodelist_count(value))
            rf_text_add(word, "--nodes=%u", rf_nodelist_count(value));
    } else if (value[0]) {
        rf_text_add(word, "%s=%s", strcmp(name, "--tasks-per-node") ? name : "--ntasks-per-node",
                    value);
    }
}

bool rf_submit_flags_for_plan(const struct rf_submit_flags *flags, char **words)
{
    enum source sources[RF_COUNT_OF(entries)], strongest[GROUP_COUNT] = {NOWHERE};
    const char *values[RF_COUNT_OF(entries)];

    for (size_t i = 0; i < RF_COUNT_OF(entries); i++) {
        sources[i] = look_up(flags, &entries[i], &values[i]);
        if (entries[i].group != ALONE && sources[i] > strongest[entries[i].group])
            strongest[entries[i].group] = sources[i];
    }
    /* Of two uses of a flag, the later one counts. */
    if (flags->submitter == RF_SRUN && rf_step_makes_launchers_job(flags->line) &&
        !(*words++ = strdup("--ntasks-per-node=1")))
        return false;
    for (size_t i = 0; i < RF_COUNT_OF(entries); i++) {
        char buffer[2048];
        struct rf_text word = rf_text_in(buffer, sizeof(buffer));

        if (values[i] && sources[i] >= strongest[entries[i].group])
            translate(entries[i].flag.name, values[i], &word);
        if (word.length && !(*words++ = strdup(buffer)))
            return false;
    }
    return true;
}
