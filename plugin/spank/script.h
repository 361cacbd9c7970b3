/* The #SBATCH lines of the script that sbatch is submitting. */
#ifndef RANKFIT_SPANK_SCRIPT_H
#define RANKFIT_SPANK_SCRIPT_H

#include "plugin/spank/command_line.h"

/* False too if the script cannot be read a second time, as from a pipe. `path` may be NULL. */
bool rf_script_has_flag(const char *path, const struct rf_flag *flag);

#endif
