/* Recognising torchrun in a command, as its own flags override the plan's PET_* variables. */
#ifndef RANKFIT_PLANNER_TORCHRUN_H
#define RANKFIT_PLANNER_TORCHRUN_H

#include "planner/text.h"

/* Its arguments, wherever it stands in the NULL-terminated command; NULL if it is not there.
 * Inside a shell's -c it is found too, and has none. */
char *const *rf_torchrun_arguments(char *const *command);

enum rf_verdict {
    RF_VERDICT_FINE,
    RF_VERDICT_WARN,
    RF_VERDICT_REFUSE
};

enum rf_verdict rf_torchrun_check(char *const *arguments, uint32_t nodes, uint32_t ranks_per_node,
                                  struct rf_message *message);

#endif
