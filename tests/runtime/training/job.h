/* The variables of a job, for code that reads them. Check runs each test in a process of its own.
 */
#ifndef RANKFIT_TESTS_TRAINING_JOB_H
#define RANKFIT_TESTS_TRAINING_JOB_H

#include <stdlib.h>
#include <string.h>

/* "NAME=VALUE NAME=VALUE" becomes the whole environment. */
static inline void enter_job(const char *variables)
{
    static char copy[256];

    clearenv();
    strncpy(copy, variables, sizeof(copy) - 1);
    for (char *entry = strtok(copy, " "); entry; entry = strtok(NULL, " "))
        putenv(entry);
}

#endif
