#include "plugin/spank/rankfit_command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "planner/ranks/variables.h"
#include "plugin/protocol.h"

char *rf_rankfit_command_run(char *const *argv)
{
    struct rf_child child = {.command = argv};
    struct rf_variables variables = {.inherited = environ};
    struct rf_capture capture;
    char **environment, *output;
    int status;

    rf_variables_set(&variables, RF_PROTOCOL_VARIABLE, "%s", RF_PROTOCOL_VERSION);
    child.environment = environment = rf_variables_result(&variables);
    if (!environment)
        return NULL;
    /* The user's own rankfit comes first, as it is the one that their job will run. */
    capture = rf_capture_start(child, false);
    child.program = RF_BINDIR "/rankfit";
    if (capture.start_error)
        capture = rf_capture_start(child, false);
    free(environment);
    output = rf_capture_finish(capture, &status);
    if (!output || status == 0)
        return output;
    free(output);
    errno = 0;
    return NULL;
}

/* Frees the reply. False if it is not of our version. */
static bool forward(spank_t spank, const char *name, const struct rf_format *format, char *reply)
{
    struct rf_span unused;
    bool is_ours;

    reply[strcspn(reply, "\n")] = '\0';
    is_ours = rf_find_word(reply, format->tag, &unused);
    if (is_ours)
        spank_job_control_setenv(spank, name, reply, 1);
    free(reply);
    return is_ours;
}

bool rf_send_search_size(spank_t spank, const char *file)
{
    char *reply =
        rf_rankfit_command_run((char *const[]){"rankfit", "search-numbers", (char *)file, NULL});

    if (!reply && errno)
        slurm_error("rankfit: --dp-search needs the rankfit command (%s); put it on PATH",
                    strerror(errno));
    if (!reply)
        return false;
    if (forward(spank, RF_CONTROL_SEARCH, &rf_search_size_format, reply))
        return true;
    slurm_error("rankfit: " RF_COMMAND_MISMATCH);
    return false;
}

void rf_send_learned_workers(spank_t spank)
{
    char *reply = rf_rankfit_command_run((char *const[]){"rankfit", "learn-workers", NULL});

    if (!reply && errno)
        slurm_info("rankfit: --dp-workers=auto reads reports with the rankfit command (%s); put it "
                   "on PATH",
                   strerror(errno));
    if (reply && !forward(spank, RF_CONTROL_LEARNED, &rf_learned_format, reply))
        slurm_info("rankfit: --dp-workers=auto reads no reports, as " RF_COMMAND_MISMATCH);
}
