#include "lib/sbatch/submission.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/read_file.h"
#include "lib/node/process.h"
#include "lib/sbatch/arguments.h"
#include "lib/sbatch/batch_script.h"
#include "lib/sbatch/shims.h"
#include "lib/sbatch/step_context.h"
#include "lib/slurm/scontrol.h"
#include "planner/request/plugin_order.h"

/* sbatch looks for a bare name in the current folder, and then on PATH. */
static struct rf_path find_script(const char *name)
{
    char *here = getcwd(NULL, 0),
         *folders = rf_format("%s:%s", here ? here : ".", getenv("PATH") ? getenv("PATH") : "");
    struct rf_span rest = rf_span_of(name[0] == '.' ? NULL : folders), folder;
    struct rf_path path = rf_path_of("%s/%s", here ? here : ".", name);

    if (name[0] == '/')
        path = rf_path_of("%s", name);
    while (name[0] != '/' && access(path.text, F_OK) != 0 && rf_span_next(&rest, ":", &folder))
        path = rf_path_of("%.*s/%s", (int)folder.length, folder.at, name);
    free(folders);
    free(here);
    return path;
}

/* Standard input may be a socket, which /dev/stdin does not open. */
static struct rf_span read_input(void)
{
    char *text = NULL, block[BUFSIZ];
    size_t length = 0, got;
    FILE *out = open_memstream(&text, &length);

    while (out && (got = fread(block, 1, sizeof(block), stdin)))
        fwrite(block, 1, got, out);
    if (!out || fclose(out) != 0)
        rf_out_of_memory();
    return (struct rf_span){text, length};
}

static void read_script(struct rf_sbatch *sbatch)
{
    const char *wrapped = rf_command_line_find(&sbatch->line, RF_FLAG_WRAP),
               *name = sbatch->line.command[0];
    struct stat status;

    if (RF_HAS_FLAG(&sbatch->line, RF_FLAG_HELP, RF_FLAG_USAGE, RF_FLAG_VERSION) ||
        (wrapped && name))
        return;
    if (wrapped) {
        sbatch->script = rf_span_of(
            rf_format("#!/bin/sh\n# This script was created by sbatch --wrap.\n\n%s\n", wrapped));
    } else if (name) {
        sbatch->path = find_script(name);
        sbatch->script.at =
            rf_read_whole(sbatch->path.text, RF_ANY_FILE, INT32_MAX, &sbatch->script.length);
        sbatch->has_drained_input =
            sbatch->script.at && stat(sbatch->path.text, &status) == 0 && !S_ISREG(status.st_mode);
    } else {
        sbatch->script = read_input();
        sbatch->has_drained_input = true;
    }
}

bool rf_sbatch_has_job(const struct rf_sbatch *sbatch)
{
    return sbatch->script.at && (rf_command_line_find(&sbatch->line, RF_FLAG_WRAP) ||
                                 rf_script_is_sound(sbatch->script));
}

bool rf_sbatch_read(struct rf_sbatch *sbatch, int argc, char **argv, struct rf_message *error)
{
    struct rf_command_line *directives = &sbatch->flags.directives;
    const char *in_header[RF_OPTION_COUNT] = {0};
    bool is_readable = true;

    *sbatch = (struct rf_sbatch){.argv = argv};
    rf_step_context_leave_job();
    sbatch->line = rf_arguments_split("sbatch", argc, argv);
    sbatch->flags = (struct rf_submit_flags){.submitter = RF_SBATCH, .line = &sbatch->line};
    if (!rf_arguments_take_options(&sbatch->line, sbatch->options, error))
        return false;
    read_script(sbatch);
    if (rf_sbatch_has_job(sbatch) && !rf_command_line_find(&sbatch->line, RF_FLAG_WRAP))
        is_readable = rf_directives_read(sbatch->script, directives);
    if (!rf_arguments_take_options(directives, in_header, error))
        return false;
    for (int i = 0; i < RF_OPTION_COUNT; i++)
        if (!sbatch->options[i])
            sbatch->options[i] = in_header[i];
    return is_readable || !rf_options_are_given(sbatch->options, false) ||
           RF_FAIL(error,
                   "an #SBATCH line has a quote that is not closed, or a value of over %d "
                   "characters; close the quote, or give that flag on the command line",
                   RF_MAX_OPTION_LENGTH);
}

bool rf_sbatch_plugins_are_there(void)
{
    char *help = rf_query_finish(RF_QUERY(rf_slurm_program("sbatch").text, "--help"), NULL);
    bool has_options = help && strstr(help, "--dp-workers");
    char *config = has_options ? rf_query_finish(RF_SCONTROL("show", "config"), NULL) : NULL;
    struct rf_span plugins = rf_config_value(config, "JobSubmitPlugins");
    bool plans = rf_place_among_plugins(
                     rf_message_of("%.*s", (int)plugins.length, plugins.at).text) != RF_UNSET;

    /* sbatch knows best how to wait for a controller that does not answer. */
    plans |= has_options && !config;
    free(config);
    free(help);
    return plans;
}

void rf_sbatch_remove(struct rf_sbatch *sbatch, enum rf_slurm_flag_id flag)
{
    rf_command_line_remove(&sbatch->line, flag);
    rf_command_line_remove(&sbatch->flags.directives, flag);
    if (rf_slurm_flags[flag].variable)
        unsetenv(rf_message_of("SBATCH_%s", rf_slurm_flags[flag].variable).text);
}

/* The script goes in by standard input, which passes through a site's wrapper of sbatch too. */
static int run_with_input(struct rf_span script, char **argv, struct rf_message *error)
{
    int file = memfd_create("script", 0);

    if (file >= 0 && pwrite(file, script.at, script.length, 0) == (ssize_t)script.length &&
        dup2(file, STDIN_FILENO) >= 0 && (file == STDIN_FILENO || close(file) == 0))
        return rf_slurm_exec("sbatch", argv, error);
    rf_message_set(error, "cannot hand the script to sbatch: %s", strerror(errno));
    return EXIT_FAILURE;
}

int rf_sbatch_pass_on(struct rf_sbatch *sbatch, bool with_options, struct rf_message *error)
{
    char **argv = with_options ? sbatch->argv : sbatch->line.argv;

    if (!sbatch->has_drained_input)
        return rf_slurm_exec("sbatch", argv, error);
    for (char **word = argv; *word; word++)
        if (*word == sbatch->line.command[0])
            *word = RF_SUBMITTED_NAME;
    return run_with_input(sbatch->script, argv, error);
}

int rf_sbatch_submit(struct rf_sbatch *sbatch, struct rf_message *error)
{
    struct rf_command_line *line = &sbatch->line;
    struct rf_path slurm = rf_slurm_program("sbatch");
    char self[PATH_MAX], *script;
    struct rf_preamble preamble = {self, NULL, &sbatch->flags.directives, &sbatch->variables};
    struct rf_strings words = {0};
    int status;

    rf_process_program(self);
    rf_variables_set(&sbatch->variables, RF_SLURM_FOLDER_VARIABLE, "%.*s",
                     (int)(basename(slurm.text) - slurm.text), slurm.text);
    if (rf_command_line_find(line, RF_FLAG_WRAP))
        preamble.name = "wrap";
    rf_command_line_remove(line, RF_FLAG_WRAP);
    for (int i = 0; i < line->flags_end; i++)
        rf_strings_add_copy(&words, line->argv[i]);
    rf_strings_add_all(&words, &sbatch->added);
    if (line->command[0]) {
        preamble.name = basename(line->command[0]);
        rf_variables_set(&sbatch->variables, RF_SCRIPT_PATH_VARIABLE, "%s", sbatch->path.text);
        rf_strings_add_copy(&words, RF_SUBMITTED_NAME);
        rf_strings_add_list(&words, (const char *const *)line->command + 1);
    }
    script = rf_script_with_preamble(sbatch->script.at, &preamble);
    status = run_with_input(rf_span_of(script), words.items, error);
    free(script);
    rf_strings_clear(&words);
    return status;
}
