#include "lib/job/submit_flags.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/read_file.h"
#include "lib/node/training_name.h"
#include "planner/ranks/encoding.h"
#include "planner/ranks/probe_variables.h"
#include "planner/request/script_header.h"

/* Each overrules those before it. */
enum source {
    NOWHERE,
    IN_SCRIPT,
    IN_ENVIRONMENT,
    ON_COMMAND_LINE
};

enum {
    HEADER_BYTES = 1 << 20
};

bool rf_directives_read(struct rf_span script, struct rf_command_line *directives)
{
    struct rf_script_header header = {.lines = script, .skips_scron = true};
    /* The words take no more room than their lines. The first, a program's name, stays empty. */
    char *end = directives->store = script.length ? calloc(1, script.length + 2) : NULL;

    while (end && rf_script_header_next(&header))
        end = stpcpy(end + 1, header.word);
    return end && rf_command_line_split(directives, (size_t)(end + 1 - directives->store), 0) &&
           !header.has_fault;
}

/* A `path` of NULL stands for standard input. */
static bool read_directives(const char *path, struct rf_command_line *directives)
{
    char *script = malloc(HEADER_BYTES);
    size_t length = script ? rf_read_start(path ? path : "/proc/self/fd/0", RF_REGULAR_FILE, script,
                                           HEADER_BYTES)
                           : 0;

    rf_directives_read((struct rf_span){script, length}, directives);
    free(script);
    return directives->argc > 0;
}

void rf_submit_flags_read(struct rf_submit_flags *flags, const struct rf_command_line *line,
                          enum rf_submitter submitter)
{
    *flags = (struct rf_submit_flags){.submitter = submitter, .line = line};
    if (submitter == RF_SBATCH && !rf_command_line_find(line, RF_FLAG_WRAP))
        flags->script_unseen = !read_directives(line->command[0], &flags->directives);
}

bool rf_submit_flags_has(const struct rf_submit_flags *flags, enum rf_slurm_flag_id flag)
{
    return rf_command_line_find(flags->line, flag) ||
           rf_command_line_find(&flags->directives, flag);
}

bool rf_submit_flags_is_heterogeneous(const struct rf_submit_flags *flags)
{
    for (int i = 0; i < flags->directives.argc; i++)
        if (strcasecmp(flags->directives.argv[i], "hetjob") == 0)
            return true;
    if (rf_command_line_find_prefix(flags->line, ":"))
        return true;
    /* What follows sbatch's script is the script's own. */
    for (char **word = flags->line->command; *word; word++)
        if (strcmp(*word, ":") == 0 &&
            (flags->submitter != RF_SBATCH || word == flags->line->command))
            return true;
    return false;
}

static const char *from_environment(enum rf_submitter submitter, enum rf_slurm_flag_id id)
{
    static const char *const prefixes[] = {
        [RF_SBATCH] = "SBATCH", [RF_SALLOC] = "SALLOC", [RF_SRUN] = "SLURM"};
    const struct rf_slurm_flag *flag = &rf_slurm_flags[id];
    char name[64];

    if (!flag->variable)
        return flag->srun_variable && submitter == RF_SRUN ? getenv(flag->srun_variable) : NULL;
    snprintf(name, sizeof(name), "%s_%s", prefixes[submitter], flag->variable);
    /* All three commands take srun's variable for these two. */
    if (!getenv(name) && (id == RF_FLAG_HINT || id == RF_FLAG_CLUSTERS))
        snprintf(name, sizeof(name), "SLURM_%s", flag->variable);
    return getenv(name);
}

static enum source look_up(const struct rf_submit_flags *flags, enum rf_slurm_flag_id flag,
                           const char **value)
{
    *value = rf_command_line_find(flags->line, flag);
    if (*value)
        return ON_COMMAND_LINE;
    *value = from_environment(flags->submitter, flag);
    if (*value)
        return IN_ENVIRONMENT;
    *value = rf_command_line_find(&flags->directives, flag);
    return *value ? IN_SCRIPT : NOWHERE;
}

const char *rf_submit_flags_value(const struct rf_submit_flags *flags, enum rf_slurm_flag_id flag)
{
    const char *value;

    look_up(flags, flag, &value);
    return value;
}

void rf_submit_flags_name_training(const struct rf_submit_flags *flags)
{
    char *wrapped[] = {(char *)rf_command_line_find(flags->line, RF_FLAG_WRAP), NULL};

    rf_training_name_adopt(wrapped[0] ? wrapped : flags->line->command);
}

void rf_variables_for_new_job(struct rf_variables *variables)
{
    rf_variables_unset(variables, RF_NEEDS_VARIABLE);
    rf_variables_unset(variables, RF_JOB_PLAN_VARIABLE);
    rf_variables_unset(variables, RF_TRAINING_VARIABLE);
    rf_variables_leave_job(variables);
}

/* NULL if the flag does not bear on the plan with this value. */
static const char *translate(enum rf_slurm_flag_id flag, const char *value)
{
    if (flag == RF_FLAG_EXCLUSIVE) /* --exclusive=user leaves room for other jobs. */
        return !value[0] || strcasecmp(value, "exclusive") == 0 ? "" : NULL;
    if (flag == RF_FLAG_HINT)
        return strcasestr(value, "nomultithread") || strcasestr(value, "_bound") ? "nomultithread"
                                                                                 : NULL;
    return value[0] ? value : NULL;
}

void rf_submit_flags_for_plan(struct rf_submit_flags *flags, const char *values[RF_JOB_FLAG_COUNT])
{
    enum source sources[RF_JOB_FLAG_COUNT], strongest[RF_GROUP_COUNT] = {NOWHERE};

    /* Of flags that exclude each other, the one from the strongest source stays. */
    for (int i = 0; i < RF_JOB_FLAG_COUNT; i++) {
        enum rf_flag_group group = rf_slurm_flags[i].group;

        sources[i] = look_up(flags, i, &values[i]);
        if (group != RF_GROUP_NONE && sources[i] > strongest[group])
            strongest[group] = sources[i];
    }
    for (int i = 0; i < RF_JOB_FLAG_COUNT; i++)
        if (values[i])
            values[i] =
                sources[i] < strongest[rf_slurm_flags[i].group] ? NULL : translate(i, values[i]);
}
