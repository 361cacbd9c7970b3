/* rankfit measure: runs a command as it is, and reports on it. */
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/say.h"
#include "lib/launch/measure.h"

static const struct rf_syntax syntax = {
    .usage = "rankfit measure -- COMMAND [ARGUMENT...]\n\n"
             "Runs COMMAND unchanged, and says at its end where the GPU time went. It needs no\n"
             "plugin: use it on a workstation, in a batch script, or after srun. The exit status\n"
             "is COMMAND's.",
    .takes_command = true,
};

int rf_measure_command(int argc, char **argv)
{
    struct rf_arguments arguments;
    int status;

    if (!rf_arguments_parse(&syntax, argc, argv, &arguments, &status))
        return status;
    if (!arguments.operands[0])
        return RF_QUIT(RF_EXIT_BAD_INPUT, "no command; use rankfit measure -- COMMAND");
    rf_measure(arguments.operands, rf_say, rf_report_summarise);
}
