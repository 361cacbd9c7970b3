/* `rankfit doctor`: reads its flags, and prints the findings of lib/doctor. */
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/say.h"
#include "lib/base/arithmetic.h"
#include "lib/doctor/doctor.h"
#include "lib/doctor/plugin_file.h"

enum {
    USUAL_TIMEOUT = 10,
    MOST_TIMEOUT = 3600
};

enum {
    FLAG_ROLE,
    FLAG_SLURM,
    FLAG_PLUGINS,
    FLAG_LIBRARY,
    FLAG_TIMEOUT,
    FLAG_JSON
};

static const struct rf_flag_entry flags[] = {
    [FLAG_ROLE] = {"role", 0, "LIST", "controller, login, compute; default: by the host's name"},
    [FLAG_SLURM] = {"slurm", 0, "NEW", "a new Slurm to check for: its prefix, a program, or X.Y.Z"},
    [FLAG_PLUGINS] = {"plugins", 0, "FOLDER", "check these plugins, not the installed ones"},
    [FLAG_LIBRARY] = {"library", 0, "FOLDER", "check the backends of the librankfit there"},
    [FLAG_TIMEOUT] = {"timeout", 0, "SECONDS", "how long to wait for each answer; default 10"},
    [FLAG_JSON] = {"json", 0, NULL, "print JSON"},
};

static const struct rf_syntax syntax = {
    .usage = "rankfit doctor [options]\n\n"
             "Checks this machine's part of the installation, and gives a fix for each fault. It\n"
             "changes nothing. Exit status: 0 no error, 1 an error was found, 2 bad input.",
    .flags = flags,
    .flag_count = RF_COUNT_OF(flags),
};

static bool read_roles(const char *list, unsigned *roles, struct rf_message *error)
{
    struct rf_span rest = rf_span_of(list), name;

    for (uint32_t bit; rf_span_next(&rest, ",", &name); *roles |= 1U << bit)
        if (!rf_span_to_choice(name, "controller|login|compute", &bit))
            return RF_FAIL(error, "no role '%.*s'; --role takes controller, login and compute",
                           RF_SHOWN(name));
    return true;
}

static bool check_folder(const char *const *values, int flag, struct rf_message *error)
{
    struct stat status;

    return !values[flag] || (stat(values[flag], &status) == 0 && S_ISDIR(status.st_mode)) ||
           RF_FAIL(error, "'%.200s' is no folder; give one to --%s", values[flag],
                   flags[flag].name);
}

static bool read_flags(const char *const *values, struct rf_installation *machine,
                       struct rf_message *error)
{
    const char *slurm = values[FLAG_SLURM], *timeout = values[FLAG_TIMEOUT];

    if (RF_IS_WHEEL && (slurm || values[FLAG_PLUGINS]))
        return RF_FAIL(error, "--slurm and --plugins check Slurm's plugins, and pip installs none; "
                              "run the rankfit that came with the plugins");
    machine->new_plugins = values[FLAG_PLUGINS];
    machine->library_folder = values[FLAG_LIBRARY];
    machine->is_new_slurm = slurm != NULL;
    if (slurm && !rf_installation_slurm_at(machine, slurm) &&
        !(machine->version = rf_version_parse(rf_span_of(slurm))))
        return RF_FAIL(error,
                       "found no Slurm at '%.200s'; give --slurm its prefix, one of its programs, "
                       "the folder with its select_cons_tres.so, or a version such as 24.11.5",
                       slurm);
    if (timeout && (!rf_span_to_count(rf_span_of(timeout), MOST_TIMEOUT, &machine->timeout) ||
                    !machine->timeout))
        return RF_FAIL(error, "--timeout is '%.60s'; give whole seconds from 1 to %d", timeout,
                       MOST_TIMEOUT);
    return read_roles(values[FLAG_ROLE], &machine->roles, error) &&
           check_folder(values, FLAG_PLUGINS, error) && check_folder(values, FLAG_LIBRARY, error);
}

int rf_doctor_command(int argc, char **argv)
{
    struct rf_installation machine = {.timeout = USUAL_TIMEOUT};
    struct rf_arguments arguments;
    struct rf_message error;
    json_object *result;
    int status;

    if (!rf_arguments_parse(&syntax, argc, argv, &arguments, &status))
        return status;
    if (!read_flags(arguments.flags, &machine, &error))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    result = rf_doctor_run(&machine);
    if (arguments.flags[FLAG_JSON])
        rf_json_print(json_object_get(result), stdout);
    else
        rf_doctor_write_text(result, stdout);
    status = rf_json_number(result, "errors") > 0 ? RF_EXIT_FAILED : RF_EXIT_DONE;
    json_object_put(result);
    return status;
}
