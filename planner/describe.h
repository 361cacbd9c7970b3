/* A plan in words, the same for every front end. */
#ifndef RANKFIT_PLANNER_DESCRIBE_H
#define RANKFIT_PLANNER_DESCRIBE_H

#include "planner/plan.h"

/* One line: 50 CPUs = 48 loader (4+4 ranks x 6 workers) + 2 overhead, on 2 nodes x 4 GPUs */
void rf_describe_arithmetic(const struct rf_plan *plan, struct rf_text *text);
/* The factors of the loader term: 4+4 ranks x 6 workers */
void rf_describe_loader(const struct rf_plan *plan, struct rf_text *text);
/* The plain sbatch flags that give the same job. */
void rf_describe_flags(const struct rf_proposal *proposal, const struct rf_stated *stated,
                       struct rf_text *text);
/* The lines that a submitter sees: the arithmetic, the notes and, for advice, the flags. */
void rf_describe_proposal(const struct rf_proposal *proposal, const struct rf_stated *stated,
                          struct rf_text *text);
/* A GPU count as Slurm's flags take it: 4, or a100:4. */
void rf_describe_gpus(const struct rf_stated *stated, uint32_t count, struct rf_text *text);

#endif
