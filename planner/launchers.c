#include "planner/launchers.h"

#include <string.h>

#include "planner/arithmetic.h"

static bool names_torchrun(struct rf_span word)
{
    struct rf_span name = word;

    while (rf_span_next(&word, "/", &name))
        continue;
    return rf_span_is(name, "torchrun") || rf_span_is(name, "torch.distributed.run") ||
           rf_span_is(name, "torch.distributed.launch");
}

/* As in `bash -lc 'source env.sh && torchrun train.py'`. */
static bool is_shell_around_torchrun(char *const *words)
{
    size_t length = strlen(words[0]);

    if (length < 2 || strcmp(words[0] + length - 2, "sh") != 0)
        return false;
    for (words++; words[0] && words[1] && words[0][0] == '-'; words++) {
        struct rf_span rest = rf_span_of(words[1]), word;

        while (words[0][1] != '-' && strchr(words[0], 'c') &&
               rf_span_next(&rest, " \t\n;&|()", &word))
            if (names_torchrun(word))
                return true;
    }
    return false;
}

/* Inside a shell's -c it is found too, and has no arguments. */
static char *const *torchrun_arguments(char *const *command)
{
    static char *const unknown[] = {NULL};

    for (char *const *word = command; word[0] && word[1]; word++) {
        if (names_torchrun(rf_span_of(*word)))
            return word + 1;
        if (is_shell_around_torchrun(word))
            return unknown;
    }
    return NULL;
}

const char *rf_launcher_in(char *const *command)
{
    return torchrun_arguments(command) ? "torchrun" : NULL;
}

/* argparse takes any unambiguous beginning, and torchrun both '-' and '_'. */
static bool is_flag(struct rf_span typed, const char *flag, size_t shortest)
{
    if (typed.length < shortest || typed.length > strlen(flag))
        return false;
    for (size_t i = 0; i < typed.length; i++)
        if ((typed.at[i] == '_' ? '-' : typed.at[i]) != flag[i])
            return false;
    return true;
}

static bool takes_value(struct rf_span flag)
{
    static const char *const switches[] = {
        "--standalone", "--module",  "--no-python",
        "--run-path",   "--use-env", "--virtual-local-rank",
    };

    for (size_t i = 0; i < RF_COUNT_OF(switches); i++)
        if (is_flag(flag, switches[i], 6))
            return false;
    return !rf_span_is(flag, "-m");
}

/* N, or MIN:MAX. What cannot be read is left for torchrun to refuse. */
static bool admits(struct rf_span range, uint32_t count)
{
    struct rf_span low = range;
    uint32_t least, most;

    rf_span_next(&range, ":", &low);
    if (!rf_span_to_count(low, UINT32_MAX, &least) ||
        !rf_span_to_count(range.at ? range : low, UINT32_MAX, &most))
        return true;
    return least <= count && count <= most;
}

enum rf_verdict rf_launcher_check(char *const *command, uint32_t nodes, uint32_t ranks_per_node,
                                  struct rf_message *message)
{
    enum rf_verdict verdict = RF_VERDICT_FINE;

    /* The first word that is no flag is the script, and the rest is the script's. */
    for (char *const *word = torchrun_arguments(command); word && *word && **word == '-'; word++) {
        struct rf_span value = rf_span_of(*word), flag = value;

        rf_span_next(&value, "=", &flag);
        if (!value.at && takes_value(flag) && word[1])
            value = rf_span_of(*++word);

        if (is_flag(flag, "--standalone", 6) && nodes > 1) {
            rf_message_set(message,
                           "torchrun --standalone would start a separate training on each of the "
                           "%u nodes; remove the flag",
                           nodes);
            return RF_VERDICT_REFUSE;
        }
        if (is_flag(flag, "--nnodes", 4) && !admits(value, nodes)) {
            rf_message_set(message,
                           "torchrun --nnodes=%.*s contradicts the plan's %u node%s; "
                           "remove the flag",
                           RF_SHOWN(value), nodes, rf_plural(nodes));
            return RF_VERDICT_REFUSE;
        }
        if (is_flag(flag, "--nproc-per-node", 4) && !admits(value, ranks_per_node)) {
            rf_message_set(message,
                           "torchrun --nproc-per-node=%.*s overrides the plan's %u rank%s "
                           "per node; remove the flag to use the plan",
                           RF_SHOWN(value), ranks_per_node, rf_plural(ranks_per_node));
            verdict = RF_VERDICT_WARN;
        }
    }
    return verdict;
}
