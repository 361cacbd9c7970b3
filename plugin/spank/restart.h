/* SPANK cannot change srun's or salloc's flags, so the plugin starts them again with others. */
#pragma once

#include "plugin/spank/command_line.h"

/* Call before Slurm parses its flags, which writes to the environment. */
void rf_restart_remember_environment(void);
/* What the earlier process handed over, or NULL if this is the first. */
const char *rf_restart_handover(void);
/* Keeps a variable from the next process. */
void rf_restart_without(const char *name);
/* Changes one that is set, or with NULL keeps it from that process. */
void rf_restart_with(const char *name, const char *value);

/* As rf_command_line_execute. Returns false after printing why it failed. */
bool rf_restart(const struct rf_command_line *line, char *defaults, char *overrides,
                const char *handover);
/* The same in a child process. Returns all that it printed, for the caller to free, or NULL
 * with errno set. */
char *rf_restart_aside(const struct rf_command_line *line, char *defaults, char *overrides,
                       const char *handover);
