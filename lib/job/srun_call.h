/* A call of srun whose flags are being fitted to a job's plan. The SPANK plugin then starts srun
 * again, and the srun that `rankfit sbatch` gives a job starts Slurm's own. */
#pragma once

#include "lib/job/command_line.h"
#include "planner/ranks/variables.h"

struct rf_srun_call {
    struct rf_command_line *line;
    uint32_t release; /* see release.h */
    bool needs_pmix;  /* the backend is MPI, and neither a variable nor the site chooses a type */

    /* These are the result, beside the flags that have left `line`. */
    struct rf_variables *variables;
    struct rf_text defaults, overrides; /* see rf_command_line_extend */
    bool is_changed;
    bool runs_world;           /* By its flags, its tasks are the ranks or their launchers. */
    struct rf_message message; /* a note for the user, or why the step is refused */
};
