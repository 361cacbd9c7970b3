#include "plugin/spank/restart.h"

#include <errno.h>
#include <slurm/spank.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/node/process.h"
#include "plugin/slurm_release.h"

#define HANDOVER_VARIABLE "RANKFIT_RESTARTED"

static const char *handed_over;
static struct rf_variables changes; /* Its `inherited` is NULL if memory was out. */

void rf_restart_remember_environment(void)
{
    handed_over = getenv(HANDOVER_VARIABLE);
    changes.inherited = environ;
    rf_variables_unset(&changes, HANDOVER_VARIABLE);
    rf_process_apply(&changes);
    /* glibc never frees a variable's text, so the pointers alone are a faithful copy. */
    changes.inherited = rf_variables_result(&changes);
}

const char *rf_restart_handover(void)
{
    return handed_over;
}

struct rf_srun_call rf_restart_call(struct rf_command_line *line, struct rf_text defaults,
                                    struct rf_text overrides)
{
    const char *type = getenv("SLURM_MPI_TYPE");

    if (!type && &slurm_conf)
        type = slurm_conf.mpi_default;
    return (struct rf_srun_call){
        .line = line,
        .release = RF_SLURM_RELEASE,
        .needs_pmix = rf_process_wants_mpi() && (!type || strcmp(type, "none") == 0),
        .variables = &changes,
        .defaults = defaults,
        .overrides = overrides,
    };
}

bool rf_refuse_for_memory(void)
{
    if (rf_span_is(rf_span_of(handed_over), RF_HANDOVER_QUESTION))
        _exit(EX_OSERR);
    slurm_error("rankfit: out of memory on this machine; try again");
    return false;
}

struct next_process {
    char program[PATH_MAX];
    char **argv;
    char **environment;
};

/* The caller frees both lists, also after a failure, which sets errno. */
static bool prepare(struct next_process *next, const struct rf_command_line *line, char *defaults,
                    char *overrides, const char *handover)
{
    rf_variables_set(&changes, HANDOVER_VARIABLE, "%s", handover);
    next->argv = rf_command_line_extend(line, defaults, overrides);
    next->environment = changes.inherited ? rf_variables_result(&changes) : NULL;
    errno = ENOMEM;
    return next->argv && next->environment && rf_process_program(next->program);
}

bool rf_restart(const struct rf_command_line *line, char *defaults, char *overrides,
                const char *handover)
{
    struct next_process next;

    if (prepare(&next, line, defaults, overrides, handover))
        execve(next.program, next.argv, next.environment);
    free(next.argv);
    free(next.environment);
    if (errno == ENOMEM)
        return rf_refuse_for_memory();
    slurm_error("rankfit: cannot start %s again with the plan's flags: %s", line->argv[0],
                strerror(errno));
    return false;
}

char *rf_restart_as_child(const struct rf_command_line *line, char *defaults, char *overrides)
{
    struct next_process next;
    sigset_t none, blocked;
    char *output = NULL;
    int status = 0;

    if (prepare(&next, line, defaults, overrides, RF_HANDOVER_QUESTION)) {
        struct rf_child child = {next.argv, next.program, next.environment, .no_input = true,
                                 .death_signal = SIGKILL};

        /* srun has blocked Ctrl-C by now, and may wait long for an unreachable controller. */
        sigemptyset(&none);
        pthread_sigmask(SIG_SETMASK, &none, &blocked);
        output = rf_capture_finish(rf_capture_start(child, true), &status);
        pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    }
    free(next.argv);
    free(next.environment);
    if (!output || !WIFEXITED(status) || WEXITSTATUS(status) != EX_OSERR)
        return output;
    free(output);
    errno = ENOMEM;
    return NULL;
}
