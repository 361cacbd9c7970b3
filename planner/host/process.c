#include "planner/host/process.h"

#include <stdlib.h>
#include <unistd.h>

bool rf_process_apply(struct rf_variables *variables)
{
    bool applied = true;

    for (size_t i = 0; i < variables->count; i++) {
        if (variables->changes[i].value)
            applied &= setenv(variables->changes[i].name, variables->changes[i].value, 1) == 0;
        else
            unsetenv(variables->changes[i].name);
    }
    rf_variables_init(variables, environ);
    return applied;
}

void rf_process_withdraw_exports(void)
{
    struct rf_variables variables;

    rf_variables_init(&variables, environ);
    rf_variables_withdraw(&variables);
    rf_process_apply(&variables);
}

bool rf_process_program(char path[PATH_MAX])
{
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - 1);

    path[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool rf_process_wants_mpi(void)
{
    return rf_span_is_any_case(rf_span_trim(rf_span_of(getenv("RANKFIT_BACKEND"))), "mpi");
}
