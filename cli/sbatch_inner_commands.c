/* What runs inside a job of `rankfit sbatch`; see lib/sbatch/submission.h. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/say.h"
#include "lib/sbatch/scontrol_shim.h"
#include "lib/sbatch/srun_shim.h"
#include "lib/sbatch/start.h"

int rf_start_script_command(int argc, char **argv)
{
    if (argc < 2)
        return RF_QUIT(RF_EXIT_BAD_INPUT,
                       "start-script is for rankfit's own use; see rankfit sbatch");
    rf_start_script(argv + 1, rf_say);
}

int rf_start_task_command(int argc, char **argv)
{
    if (argc < 2)
        return RF_QUIT(RF_EXIT_BAD_INPUT,
                       "start-task is for rankfit's own use; see rankfit sbatch");
    rf_start_task(argv + 1, rf_say);
}

RF_PRINTF(1) static void say_from_prolog(const char *format, ...)
{
    struct rf_message line;
    va_list arguments;

    va_start(arguments, format);
    rf_message_set_list(&line, format, arguments);
    va_end(arguments);
    printf("print rankfit: %s\n", line.text);
    fflush(stdout);
}

int rf_task_prolog_command(void)
{
    return rf_start_from_prolog(stdout, say_from_prolog) ? RF_EXIT_DONE : RF_EXIT_FAILED;
}

int rf_shim_command(int argc, char **argv)
{
    const char *name = basename(argv[0]);
    struct rf_message error;
    int status;

    if (strcmp(name, "sbatch") == 0)
        return rf_sbatch_shim_command(argc, argv);
    if (strcmp(name, "srun") == 0)
        status = rf_srun_shim(argc, argv, rf_say, &error);
    else
        status = rf_scontrol_shim(argv, stdout, &error);
    return error.text[0] ? RF_QUIT(status, "%s", error.text) : status;
}
