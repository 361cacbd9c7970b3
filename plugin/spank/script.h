/* The #SBATCH lines of a batch script, which SPANK does not show either. */
#pragma once

#include "plugin/spank/command_line.h"

/* Their words, as a command line to free afterwards. NULL stands for standard input. False if the
 * script is no regular file: sbatch has drained a pipe by now. */
bool rf_script_read(const char *path, struct rf_command_line *directives);
bool rf_script_has_flag(const char *path, const struct rf_flag *flag);
