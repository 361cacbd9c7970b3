#include "planner/ranks/launchers.h"

#include <string.h>

#include "lib/base/arithmetic.h"

#define CONFLICTS(...) (rf_message_set(__VA_ARGS__), RF_LAUNCHER_CONFLICTS)
#define OVERRIDES(...) (rf_message_set(__VA_ARGS__), RF_LAUNCHER_OVERRIDES)

/* A launcher's flags, as they are read one after the other, and the plan that they must fit. */
struct flags {
    char *const *rest;
    struct rf_span name, value;
    uint32_t nodes, ranks_per_node;
};

struct launcher {
    const char *name;
    /* The programs and Python modules that are it beyond doubt, NULL-terminated. */
    const char *const *programs;
    enum rf_launcher_fit (*check)(struct flags *flags, struct rf_message *message);
};

static bool is_among(struct rf_span word, const char *const *words)
{
    while (*words && !rf_span_is(word, *words))
        words++;
    return *words != NULL;
}

static bool ends_with(struct rf_span word, const char *end)
{
    size_t length = strlen(end);

    return word.length >= length && memcmp(word.at + word.length - length, end, length) == 0;
}

/* argparse takes any unambiguous beginning, and the launchers both '-' and '_'. */
static bool is_flag(struct rf_span typed, const char *flag, size_t shortest)
{
    if (typed.length < shortest || typed.length > strlen(flag))
        return false;
    for (size_t i = 0; i < typed.length; i++)
        if ((typed.at[i] == '_' ? '-' : typed.at[i]) != flag[i])
            return false;
    return true;
}

/* The launchers have too many switches to list, so a script is also told by its name. */
static bool is_value_of(struct rf_span flag, const char *word)
{
    static const char *const switches[] = {
        "--standalone", "--module",  "--no-python",
        "--run-path",   "--use-env", "--virtual-local-rank",
    };

    for (size_t i = 0; i < RF_COUNT_OF(switches); i++)
        if (is_flag(flag, switches[i], 6))
            return false;
    return word && word[0] != '-' && !ends_with(rf_span_of(word), ".py") && !rf_span_is(flag, "-m");
}

/* The first word that is no flag is the script, and the rest is the script's. */
static bool next_flag(struct flags *flags)
{
    if (!flags->rest[0] || flags->rest[0][0] != '-')
        return false;
    flags->value = rf_span_of(*flags->rest++);
    rf_span_next(&flags->value, "=", &flags->name);
    if (!flags->value.at && is_value_of(flags->name, flags->rest[0]))
        flags->value = rf_span_of(*flags->rest++);
    return true;
}

/* N, or MIN:MAX. What cannot be read is left for the launcher to refuse. */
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

static enum rf_launcher_fit check_torchrun(struct flags *flags, struct rf_message *message)
{
    enum rf_launcher_fit fit = RF_LAUNCHER_FITS;

    while (next_flag(flags)) {
        if (is_flag(flags->name, "--standalone", 6) && flags->nodes > 1)
            return CONFLICTS(message,
                             "torchrun --standalone would start a separate training on each of the "
                             "%u nodes; remove the flag",
                             flags->nodes);
        if (is_flag(flags->name, "--nnodes", 4) && !admits(flags->value, flags->nodes))
            return CONFLICTS(message,
                             "torchrun --nnodes=%.*s contradicts the plan's %u node%s; "
                             "remove the flag",
                             RF_SHOWN(flags->value), flags->nodes, rf_plural(flags->nodes));
        if (is_flag(flags->name, "--nproc-per-node", 4) &&
            !admits(flags->value, flags->ranks_per_node))
            fit = OVERRIDES(message,
                            "torchrun --nproc-per-node=%.*s overrides the plan's %u rank%s "
                            "per node; remove the flag to use the plan",
                            RF_SHOWN(flags->value), flags->ranks_per_node,
                            rf_plural(flags->ranks_per_node));
    }
    return fit;
}

static enum rf_launcher_fit check_accelerate(struct flags *flags, struct rf_message *message)
{
    uint32_t ranks = flags->nodes * flags->ranks_per_node;
    enum rf_launcher_fit fit = RF_LAUNCHER_FITS;
    bool counts_machines = false, may_be_elastic = false;

    while (next_flag(flags)) {
        bool is_machines = is_flag(flags->name, "--num-machines", 14);

        counts_machines |= is_machines;
        may_be_elastic |=
            is_flag(flags->name, "--config-file", 8) ||
            (is_flag(flags->name, "--rdzv-backend", 8) && !rf_span_is(flags->value, "static"));
        if (is_machines && !admits(flags->value, flags->nodes))
            return CONFLICTS(message,
                             "accelerate launch --num_machines=%.*s contradicts the plan's %u "
                             "node%s; correct it, or use `srun torchrun` in its place",
                             RF_SHOWN(flags->value), flags->nodes, rf_plural(flags->nodes));
        if (is_flag(flags->name, "--num-processes", 15) && !admits(flags->value, ranks))
            fit = OVERRIDES(message,
                            "accelerate launch --num_processes=%.*s is not the plan's %u rank%s; "
                            "correct it to use the plan",
                            RF_SHOWN(flags->value), ranks, rf_plural(ranks));
    }
    if (flags->nodes == 1 || !counts_machines || may_be_elastic)
        return fit;
    return CONFLICTS(message,
                     "accelerate launch would have the same --machine_rank on all %u nodes, and "
                     "hang; use `srun torchrun` in its place",
                     flags->nodes);
}

/* Each node's deepspeed would need a --node_rank of its own, and srun gives all the same words. */
static enum rf_launcher_fit check_deepspeed(struct flags *flags, struct rf_message *message)
{
    if (flags->nodes > 1)
        return CONFLICTS(message,
                         "deepspeed would start a separate training for each of the %u nodes; use "
                         "`srun torchrun` in its place",
                         flags->nodes);
    while (next_flag(flags)) {
        if (is_flag(flags->name, "--num-gpus", 7) && !admits(flags->value, flags->ranks_per_node))
            return OVERRIDES(message,
                             "deepspeed --num_gpus=%.*s overrides the plan's %u rank%s per node; "
                             "remove the flag to use the plan",
                             RF_SHOWN(flags->value), flags->ranks_per_node,
                             rf_plural(flags->ranks_per_node));
    }
    return RF_LAUNCHER_FITS;
}

enum {
    TORCHRUN,
    ACCELERATE,
    DEEPSPEED
};

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct launcher launchers[] = {
    [TORCHRUN] = {"torchrun", LIST("torchrun", "torch.distributed.run", "torch.distributed.launch"),
                  check_torchrun},
    [ACCELERATE] = {"accelerate launch", LIST("accelerate-launch", "accelerate.commands.launch"),
                    check_accelerate},
    [DEEPSPEED] = {"deepspeed", LIST("deepspeed.launcher.runner"), check_deepspeed},
};

/* Takes the words of one command in turn. */
struct scan {
    const struct launcher *found;
    char *const *arguments; /* NULL inside a shell's -c, where the shell has yet to expand them */
    struct rf_span previous;
    bool after_script;
    bool after_deepspeed;
};

static struct rf_span base_name(struct rf_span word)
{
    struct rf_span name = word;

    while (rf_span_next(&word, "/", &name))
        continue;
    return name;
}

/* "deepspeed" is also a common name for an environment, a folder and a strategy. So it counts as
 * the first word, or if a script follows it and neither Python nor a script has come between. */
static void scan_for_deepspeed(struct scan *scan, struct rf_span name, char *const *next)
{
    struct rf_span version = name;
    bool is_script = ends_with(name, ".py") || rf_span_is(name, "--module");
    bool follows_flag = scan->previous.length && scan->previous.at[0] == '-';

    if (rf_span_is(name, "deepspeed") && !scan->after_script && !follows_flag) {
        scan->after_deepspeed = true;
        scan->arguments = next;
        if (!scan->previous.at)
            scan->found = &launchers[DEEPSPEED];
    } else if (is_script && scan->after_deepspeed) {
        scan->found = &launchers[DEEPSPEED];
    } else if (is_script || rf_span_skip(&version, "python")) {
        scan->after_script = true;
        scan->after_deepspeed = false;
    }
}

static void scan_word(struct scan *scan, struct rf_span word, char *const *next)
{
    struct rf_span name = base_name(word);

    for (size_t i = 0; i < RF_COUNT_OF(launchers); i++)
        if (is_among(name, launchers[i].programs))
            scan->found = &launchers[i];
    if (rf_span_is(word, "launch") && rf_span_is(base_name(scan->previous), "accelerate"))
        scan->found = &launchers[ACCELERATE];
    if (scan->found)
        scan->arguments = next;
    else
        scan_for_deepspeed(scan, name, next);
    scan->previous = word;
}

static struct scan scan_shell_text(const char *text)
{
    /* What follows these is named, and not run. */
    static const char *const mentioning[] = {"which", "type", "echo", "printf", NULL};
    struct rf_span commands = rf_span_of(text), words, word;
    struct scan scan = {0};

    while (!scan.found && rf_span_next(&commands, "\n;&|()", &words)) {
        scan = (struct scan){0};
        while (!scan.found && !is_among(scan.previous, mentioning) &&
               rf_span_next(&words, " \t", &word))
            if (word.length)
                scan_word(&scan, word, NULL);
    }
    return scan;
}

/* As in `bash -lc 'source env.sh && torchrun train.py'`. */
static struct scan scan_shell(char *const *words)
{
    struct scan scan = {0};

    if (!ends_with(rf_span_of(words[0]), "sh"))
        return scan;
    for (words++; !scan.found && words[0] && words[1] && words[0][0] == '-'; words++)
        if (words[0][1] != '-' && strchr(words[0], 'c'))
            scan = scan_shell_text(words[1]);
    return scan;
}

static struct scan scan_command(char *const *command)
{
    struct scan scan = {0};

    for (char *const *word = command; *word && !scan.found; word++) {
        struct scan inner = scan_shell(word);

        if (inner.found)
            return inner;
        scan_word(&scan, rf_span_of(*word), word + 1);
    }
    /* Without arguments it launches nothing, as in `which torchrun`. */
    if (scan.found && !scan.arguments[0])
        scan.found = NULL;
    return scan;
}

const char *rf_launcher_in(char *const *command)
{
    const struct launcher *found = scan_command(command).found;

    return found ? found->name : NULL;
}

enum rf_launcher_fit rf_launcher_check(char *const *command, uint32_t nodes,
                                       uint32_t ranks_per_node, struct rf_message *message)
{
    struct scan scan = scan_command(command);
    struct flags flags = {.rest = scan.arguments, .nodes = nodes, .ranks_per_node = ranks_per_node};

    if (!scan.found || !scan.arguments)
        return RF_LAUNCHER_FITS;
    return scan.found->check(&flags, message);
}
