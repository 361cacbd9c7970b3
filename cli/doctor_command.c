#include <stdio.h>
#include <string.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "lib/base/arithmetic.h"
#include "lib/base/say.h"
#include "lib/doctor/checks.h"
#include "lib/doctor/plugin_file.h"

enum {
    JSON_VERSION = 1,
    USUAL_PATIENCE = 10,
    MOST_PATIENCE = 3600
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

static const struct {
    const char *name;
    rf_check *run;
} checks[] = {
    {"slurm", rf_check_slurm},          {"job_submit", rf_check_job_submit},
    {"spank", rf_check_spank},          {"programs", rf_check_programs},
    {"rankfit.conf", rf_check_site},    {"submission", rf_check_submission},
    {"ReportDir", rf_check_report_dir}, {"backends", rf_check_backends},
};

/* In the order of their bits. */
static const char *const role_names[] = {"controller", "login", "compute"};

static bool read_roles(const char *list, unsigned *roles, struct rf_message *error)
{
    struct rf_span rest = rf_span_of(list), name;

    while (rf_span_next(&rest, ",", &name)) {
        size_t i = 0;

        while (i < RF_COUNT_OF(role_names) && !rf_span_is_any_case(name, role_names[i]))
            i++;
        if (i == RF_COUNT_OF(role_names))
            return RF_FAIL(error, "no role '%.*s'; --role takes controller, login and compute",
                           RF_SHOWN(name));
        *roles |= 1U << i;
    }
    return true;
}

static bool check_folder(const char *const *values, int flag, struct rf_message *error)
{
    struct stat status;

    return !values[flag] || (stat(values[flag], &status) == 0 && S_ISDIR(status.st_mode)) ||
           RF_FAIL(error, "'%.200s' is no folder; give one to --%s", values[flag],
                   flags[flag].name);
}

static bool read_flags(const char *const *values, struct rf_survey *machine,
                       struct rf_message *error)
{
    const char *slurm = values[FLAG_SLURM], *timeout = values[FLAG_TIMEOUT];

    machine->new_plugins = values[FLAG_PLUGINS];
    machine->library_folder = values[FLAG_LIBRARY];
    machine->is_new_slurm = slurm != NULL;
    if (slurm && !rf_survey_slurm_at(machine, slurm) &&
        !(machine->version = rf_version_parse(rf_span_of(slurm))))
        return RF_FAIL(error,
                       "found no Slurm at '%.200s'; give --slurm its prefix, one of its programs, "
                       "the folder with its select_cons_tres.so, or a version such as 24.11.5",
                       slurm);
    if (timeout && (!rf_span_to_count(rf_span_of(timeout), MOST_PATIENCE, &machine->patience) ||
                    !machine->patience))
        return RF_FAIL(error, "--timeout is '%.60s'; give whole seconds from 1 to %d", timeout,
                       MOST_PATIENCE);
    return read_roles(values[FLAG_ROLE], &machine->roles, error) &&
           check_folder(values, FLAG_PLUGINS, error) && check_folder(values, FLAG_LIBRARY, error);
}

static void print_text(const struct rf_survey *machine, const struct rf_findings *findings)
{
    unsigned errors = rf_findings_count(findings, RF_ERROR);
    unsigned warnings = rf_findings_count(findings, RF_WARNING);
    const char *separator = ", as";

    fputs(machine->host, stdout);
    for (size_t i = 0; i < RF_COUNT_OF(role_names); i++) {
        if (machine->roles & 1U << i) {
            printf("%s a %s%s", separator, role_names[i], i ? " node" : "");
            separator = " and";
        }
    }
    puts(":\n");
    rf_findings_print(findings);
    printf("\n%u error%s, %u warning%s\n", errors, rf_plural(errors), warnings,
           rf_plural(warnings));
}

static void print_json(const struct rf_survey *machine, const struct rf_findings *findings)
{
    json_object *object = json_object_new_object(), *roles = json_object_new_array();

    for (size_t i = 0; i < RF_COUNT_OF(role_names); i++)
        if (machine->roles & 1U << i)
            json_object_array_add(roles, json_object_new_string(role_names[i]));
    rf_json_add_count(object, "version", JSON_VERSION);
    rf_json_add_text(object, "host", machine->host);
    json_object_object_add(object, "roles", roles);
    rf_json_add_text(object, "slurm", machine->version ? RF_VERSION_TEXT(machine->version) : NULL);
    rf_json_add_count(object, "errors", rf_findings_count(findings, RF_ERROR));
    rf_json_add_count(object, "warnings", rf_findings_count(findings, RF_WARNING));
    json_object_object_add(object, "findings", rf_findings_json(findings));
    rf_json_print(object, stdout);
}

int rf_doctor_command(int argc, char **argv)
{
    struct rf_survey machine = {.patience = USUAL_PATIENCE};
    struct rf_findings findings = {0};
    struct rf_arguments arguments;
    struct rf_message error;
    int status;

    if (!rf_arguments_parse(&syntax, argc, argv, &arguments, &status))
        return status;
    if (!read_flags(arguments.flags, &machine, &error))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    rf_survey_take(&machine);
    for (size_t i = 0; i < RF_COUNT_OF(checks); i++) {
        findings.check = checks[i].name;
        checks[i].run(&machine, &findings);
        if (!machine.conf_is_read && !machine.controller_answers)
            break; /* all else would follow from that */
    }
    (arguments.flags[FLAG_JSON] ? print_json : print_text)(&machine, &findings);
    status = rf_findings_count(&findings, RF_ERROR) ? RF_EXIT_FAILED : RF_EXIT_DONE;
    rf_findings_clear(&findings);
    rf_survey_clear(&machine);
    return status;
}
