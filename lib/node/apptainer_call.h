/* Finds out whether a task will call Apptainer, and with which of the flags that matter. That is
 * read from the task's command line and its script, so a call that lies deeper is not seen. */
#pragma once

#include <stdbool.h>

struct rf_apptainer_call {
    bool is_found;
    bool drops_variables; /* --cleanenv, or a flag that implies it */
    bool refuses_mounts;  /* whose target the image lacks, as it does if writable or being built */
};

/* Of all the calls together. Both lists end with NULL. It opens the user's files, as the user. */
struct rf_apptainer_call rf_apptainer_call_in(char *const *words, char *const *environment);
