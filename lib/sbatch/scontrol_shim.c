#include "lib/sbatch/scontrol_shim.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "lib/base/child.h"
#include "lib/sbatch/batch_script.h"
#include "lib/sbatch/shims.h"

#define KEY " Command="

/* An array's task may go by the array's id, with or without its index. */
static bool names_own_job(const char *word)
{
    struct rf_span id = rf_span_of(strchr(word, '=') ? strchr(word, '=') + 1 : word);
    const char *job = getenv("SLURM_JOB_ID"), *array = getenv("SLURM_ARRAY_JOB_ID");

    id.length = strcspn(id.at, "_");
    return (job && rf_span_is(id, job)) || (array && rf_span_is(id, array));
}

static bool shows_own_job(char **argv)
{
    bool shows = false, is_own = false;

    for (char **word = argv + 1; *word; word++) {
        shows |= strcmp(*word, "show") == 0;
        is_own |= names_own_job(*word);
    }
    return shows && is_own;
}

int rf_scontrol_shim(char **argv, FILE *out, struct rf_message *error)
{
    struct rf_path program = rf_slurm_program("scontrol");
    const char *script = getenv(RF_SCRIPT_PATH_VARIABLE), *rest, *found;
    char *text = NULL;
    int status;

    if (script && shows_own_job(argv))
        text = rf_capture_finish(
            rf_capture_start((struct rf_child){argv, program.text, .death_signal = SIGKILL}, false),
            &status);
    if (!text)
        return rf_slurm_exec("scontrol", argv, error);
    for (rest = text; (found = strstr(rest, KEY RF_SUBMITTED_NAME));
         rest = found + strlen(KEY RF_SUBMITTED_NAME))
        fprintf(out, "%.*s" KEY "%s", (int)(found - rest), rest, script);
    fputs(rest, out);
    free(text);
    error->text[0] = '\0';
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}
