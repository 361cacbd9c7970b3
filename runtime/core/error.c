#include "error.h"

struct failure *thread_failure(void)
{
    static _Thread_local struct failure latest;

    return &latest;
}

const char *rankfit_last_error(void)
{
    return thread_failure()->text;
}
