/* This process's own environment, program and CPUs. It is where changes that were listed in a
 * struct rf_variables become real. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "planner/ranks/variables.h"

/* Applies the changes, and starts `variables` afresh on the result. False if memory is out. */
bool rf_process_apply(struct rf_variables *variables);
/* Drops the variables that rankfit exported for an enclosing job or rank. */
void rf_process_withdraw_exports(void);
/* 0 if the variable is not set, or no number. */
uint32_t rf_count_in_environment(const char *name);
bool rf_process_program(char path[PATH_MAX]);
/* The CPUs that a process may run on, or 0. A `pid` of 0 is this one. */
uint32_t rf_process_cpu_count(pid_t pid);
/* The path of `name` in the folder of the file `neighbour`. False if it is too long. */
bool rf_path_beside(const char *neighbour, const char *name, char path[PATH_MAX]);
/* Has SIGALRM end this process after so long, whatever it has blocked or inherited. */
void rf_process_end_after(unsigned seconds);
/* Whether the ranks will use librankfit's MPI backend, and so need a launcher that MPI knows. */
bool rf_process_wants_mpi(void);
