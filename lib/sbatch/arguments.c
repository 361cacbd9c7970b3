#include "lib/sbatch/arguments.h"

#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/child.h"
#include "lib/launch/pyxis.h"
#include "lib/sbatch/shims.h"

#define OPTION_PREFIX "--dp-"

/* Without a script or a command, neither submits anything. The words are those of getopt. */
static bool slurm_wants_value(const char *program, char *flag)
{
    struct rf_path path = rf_slurm_program(program);
    char *const command[] = {path.text, strcmp(program, "sbatch") == 0 ? "--test-only" : "--quiet",
                             flag, NULL};
    int status;
    char *output = rf_capture_finish(
        rf_capture_start((struct rf_child){command, .no_input = true}, true), &status);
    bool wants = output && strstr(output, "requires an argument");

    free(output);
    return wants;
}

static bool takes_next_word(const char *program, char *word, const char *next)
{
    const char *switches = strcmp(program, "sbatch") == 0 ? "HhOQsvVW" : "EHhlOQsuvVXZ";
    const struct rf_slurm_flag *known = rf_flag_named(word);

    if (word[1] != '-') {
        const char *letter = word + 1 + strspn(word + 1, switches);

        /* The value of these three is optional, and so never a word of its own. */
        return letter[0] && !letter[1] && !strchr("IKk", letter[0]);
    }
    if (strchr(word, '='))
        return false;
    if (strncmp(word, OPTION_PREFIX, strlen(OPTION_PREFIX)) == 0)
        return true;
    return known ? known->argument != NULL : next[0] != '-' && slurm_wants_value(program, word);
}

struct rf_command_line rf_arguments_split(const char *program, int argc, char **argv)
{
    struct rf_command_line line = {.argv = rf_allocate((size_t)argc + 1, sizeof(char *)),
                                   .argc = argc};
    int at = 1;

    memcpy(line.argv, argv, (size_t)argc * sizeof(char *));
    /* A colon parts the components of a heterogeneous job. */
    while (at < argc && strcmp(argv[at], "--") != 0 &&
           (argv[at][0] == '-' ? argv[at][1] != '\0' : strcmp(argv[at], ":") == 0))
        at += 1 + (argv[at][0] == '-' && at + 1 < argc &&
                   takes_next_word(program, argv[at], argv[at + 1]));
    line.flags_end = at;
    line.command = line.argv + at + (at < argc && strcmp(argv[at], "--") == 0);
    return line;
}

static bool find_option(struct rf_span name, enum rf_option_id *option, struct rf_message *error)
{
    struct rf_nearest nearest = {.typed = name};

    *option = RF_OPTION_COUNT;
    for (int i = 0; i < RF_OPTION_COUNT; i++) {
        rf_nearest_offer(&nearest, rf_options[i].name);
        if (strncmp(rf_options[i].name, name.at, name.length) != 0)
            continue;
        if (*option != RF_OPTION_COUNT)
            return RF_FAIL(error, "--%.*s may be --%s or --%s; write it out", RF_SHOWN(name),
                           rf_options[*option].name, rf_options[i].name);
        *option = i;
    }
    if (*option != RF_OPTION_COUNT)
        return true;
    if (nearest.word)
        return RF_FAIL(error, "--%.*s is no option; did you mean --%s?", RF_SHOWN(name),
                       nearest.word);
    return RF_FAIL(error, "--%.*s is no option; see rankfit sbatch --help", RF_SHOWN(name));
}

bool rf_arguments_take_options(struct rf_command_line *line, const char *options[RF_OPTION_COUNT],
                               struct rf_message *error)
{
    for (int at = 1; at < line->flags_end;) {
        struct rf_span value, name;
        struct rf_request scratch;
        enum rf_option_id option;

        if (strncmp(line->argv[at], OPTION_PREFIX, strlen(OPTION_PREFIX)) != 0) {
            at++;
            continue;
        }
        value = name = rf_span_of(line->argv[at] + strlen("--"));
        rf_span_next(&value, "=", &name);
        if (!find_option(name, &option, error))
            return false;
        if (!value.at && at + 1 == line->flags_end)
            return RF_FAIL(error, "--%s needs a value; write --%s=%s", rf_options[option].name,
                           rf_options[option].name, rf_options[option].argument);
        options[option] = value.at ? value.at : line->argv[at + 1];
        rf_request_init(&scratch);
        if (!rf_request_set(&scratch, option, options[option], error))
            return false;
        rf_command_line_drop(line, at, value.at ? 1 : 2);
    }
    return true;
}

bool rf_options_are_given(const char *const options[RF_OPTION_COUNT], bool but_report)
{
    for (int i = 0; i < RF_OPTION_COUNT; i++)
        if (options[i] && !(but_report && i == RF_OPTION_REPORT))
            return true;
    return false;
}

bool rf_arguments_name_container(const struct rf_command_line *line)
{
    struct rf_pyxis pyxis = {0};

    rf_pyxis_inherit(&pyxis);
    return pyxis.image || getenv("SLURM_CONTAINER") ||
           rf_command_line_find_prefix(line, "--container");
}
