/* The arguments of sbatch or srun, where no SPANK plugin has Slurm parse them.
 *
 * The flags end at the first word that is neither a flag nor a flag's value. Which flags take a
 * value depends on the release and on the site's plugins, so in doubt Slurm's command is asked. */
#pragma once

#include "lib/job/command_line.h"
#include "planner/request/request.h"

/* `program` is "sbatch" or "srun". The line points into `argv`, and is for the caller to free. */
struct rf_command_line rf_arguments_split(const char *program, int argc, char **argv);

/* Moves the --dp- options from the line into `options`, and checks each. As for Slurm's own flags,
 * the last use counts, and any beginning of a name that is clear. */
bool rf_arguments_take_options(struct rf_command_line *line, const char *options[RF_OPTION_COUNT],
                               struct rf_message *error);
/* Whether there is any, or with `but_report` any beside --dp-report. */
bool rf_options_are_given(const char *const options[RF_OPTION_COUNT], bool but_report);

/* Whether the flags, or the variables that stand for them, put the tasks into a container. */
bool rf_arguments_name_container(const struct rf_command_line *line);
