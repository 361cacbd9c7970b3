#include "lib/node/process.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "planner/request/bounds.h"

bool rf_process_apply(struct rf_variables *variables)
{
    bool applied = true;

    for (size_t i = 0; i < variables->count; i++) {
        if (variables->changes[i].value)
            applied &= setenv(variables->changes[i].name, variables->changes[i].value, 1) == 0;
        else
            unsetenv(variables->changes[i].name);
    }
    *variables = (struct rf_variables){.inherited = environ};
    return applied;
}

void rf_process_withdraw_exports(void)
{
    struct rf_variables variables = {.inherited = environ};

    rf_variables_withdraw(&variables);
    rf_process_apply(&variables);
}

uint32_t rf_count_in_environment(const char *name)
{
    uint32_t count = 0;

    return rf_span_to_count(rf_span_of(getenv(name)), UINT32_MAX, &count) ? count : 0;
}

bool rf_process_program(char path[PATH_MAX])
{
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - 1);

    path[length > 0 ? length : 0] = '\0';
    return length > 0;
}

uint32_t rf_process_cpu_count(pid_t pid)
{
    cpu_set_t cpus[RF_MAX_CPUS_PER_NODE / CPU_SETSIZE];

    if (sched_getaffinity(pid, sizeof(cpus), cpus) != 0)
        return 0;
    return (uint32_t)CPU_COUNT_S(sizeof(cpus), cpus);
}

bool rf_path_beside(const char *neighbour, const char *name, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%.*s%s", (int)(basename(neighbour) - neighbour), neighbour,
                    name) < PATH_MAX;
}

void rf_process_end_after(unsigned seconds)
{
    sigset_t alarm_alone;

    (void)signal(SIGALRM, SIG_IGN); /* This drops one that the step was sent. */
    (void)signal(SIGALRM, SIG_DFL);
    sigemptyset(&alarm_alone);
    sigaddset(&alarm_alone, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &alarm_alone, NULL);
    alarm(seconds);
}

bool rf_process_wants_mpi(void)
{
    return rf_span_is_any_case(rf_span_trim(rf_span_of(getenv("RANKFIT_BACKEND"))), "mpi");
}
