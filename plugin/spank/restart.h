/* SPANK cannot change the flags of srun or salloc, so the plugin starts them again with others. The
 * new process gets the environment that the first one began with, and a handover: a text that tells
 * it why it was started. */
#pragma once

#include "lib/job/srun_call.h"
#include "planner/ranks/variables.h"

/* The handover of a process that rf_restart_as_child has started. */
#define RF_HANDOVER_QUESTION "question"

/* Call this before Slurm parses its flags, which writes to the environment. */
void rf_restart_remember_environment(void);
/* What the earlier process handed over, or NULL if this is the first. */
const char *rf_restart_handover(void);
/* A call whose `variables` are the changes that the next process gets. */
struct rf_srun_call rf_restart_call(struct rf_command_line *line, struct rf_text defaults,
                                    struct rf_text overrides);

/* Replaces this process; see rf_command_line_extend. Returns false after printing why it failed. */
bool rf_restart(const struct rf_command_line *line, char *defaults, char *overrides,
                const char *handover);
/* The same in a child process. Returns all that it printed, for the caller to free, or NULL with
 * errno set. That is ENOMEM also if the child ran out of memory. */
char *rf_restart_as_child(const struct rf_command_line *line, char *defaults, char *overrides);

/* Tells the user that memory is out, and returns false. Such a child exits instead, so that its
 * parent can tell this from a controller that gives no plan. */
bool rf_refuse_for_memory(void);
