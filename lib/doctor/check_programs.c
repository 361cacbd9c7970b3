/* Checks what the SPANK plugin starts or loads for a job: the command, monitor and binding. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/doctor/access.h"
#include "lib/doctor/checks.h"
#include "lib/doctor/isolated_call.h"
#include "lib/node/monitor_client.h"
#include "lib/slurm/scontrol.h"

static bool check_access(const struct rf_installation *machine, const char *path, mode_t rights,
                         struct rf_findings *findings)
{
    struct rf_trust trust = {machine->slurmd_user, RF_WARNING, "run code as any user"};

    rf_check_readers(machine, findings, path, rights);
    return rf_check_writers(findings, path, trust);
}

void rf_check_version(const struct rf_installation *machine, const char *path,
                      struct rf_findings *findings)
{
    struct rf_message error;
    struct rf_query query;
    char *answer;

    query = rf_query_start((const char *const[]){path, "--version", NULL});
    query.patience = machine->timeout;
    answer = rf_query_finish(query, &error);
    if (answer && strstr(answer, " " RF_VERSION "\n")) {
        rf_find(findings, RF_OK, "found", "%s is version %s", path, RF_VERSION);
    } else {
        rf_find(findings, answer ? RF_WARNING : RF_ERROR, answer ? "other_version" : "broken",
                "%s %s", path, answer ? "is not of this version, " RF_VERSION : "does not run");
        rf_fix(findings, "install all parts of rankfit from one build; `%s --version` says more",
               path);
    }
    free(answer);
}

static void check_program(const struct rf_installation *machine, const char *path,
                          struct rf_findings *findings)
{
    if (check_access(machine, path, S_IXOTH, findings))
        rf_check_version(machine, path, findings);
}

/* The plugin looks on PATH, then in bindir. `path` gets the real path, or "". */
static void check_command(const struct rf_installation *machine, char path[PATH_MAX],
                          struct rf_findings *findings)
{
    struct rf_path on_path = rf_program_find("rankfit");
    const char *command = on_path.text[0] ? on_path.text : RF_BINDIR "/rankfit";

    if (!realpath(command, path)) {
        path[0] = '\0';
        rf_find(findings, RF_ERROR, "missing",
                "rankfit is neither on PATH nor in %s, so there are no searches and no advice",
                RF_BINDIR);
        rf_fix(findings, "install it, or add its folder to the users' PATH");
    } else {
        check_program(machine, command, findings);
    }
    if (path[0] && !on_path.text[0]) {
        rf_find(findings, RF_WARNING, "not_on_path", "rankfit is not on PATH");
        rf_fix(findings, "add %s to the users' PATH", RF_BINDIR);
    }
}

/* To close a job's report, the monitor runs the rankfit that lies beside its own file. */
static void check_monitor(const struct rf_installation *machine, const char *checked_command,
                          struct rf_findings *findings)
{
    char monitor[PATH_MAX], resolved[PATH_MAX];
    struct rf_path command;

    if (!rf_monitor_find(machine->spank_path.text, monitor) || !realpath(monitor, resolved)) {
        rf_find(findings, RF_ERROR, "no_monitor",
                RF_MONITOR_NAME " is neither beside %s nor in %s, so jobs get no reports",
                machine->spank_path.text, RF_BINDIR);
        rf_fix(findings, "install it in one of the two");
        return;
    }
    check_program(machine, monitor, findings);
    command = rf_path_from(resolved, "rankfit");
    if (!realpath(command.text, resolved)) {
        rf_find(findings, RF_ERROR, "no_summary", "there is no %s, so jobs get no summary",
                command.text);
        rf_fix(findings, "install rankfit beside " RF_MONITOR_NAME);
    } else if (strcmp(resolved, checked_command) != 0) {
        check_program(machine, command.text, findings);
    }
}

static bool load_binding(const void *path, struct rf_message *outcome)
{
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);

    return (module && dlsym(module, "rf_bind_task")) || RF_FAIL(outcome, "%s", dlerror());
}

static void check_binding(const struct rf_installation *machine, struct rf_findings *findings)
{
    struct rf_path path = rf_path_from(machine->spank_path.text, "rankfit_bind.so");
    struct rf_message outcome;

    /* Root must not load what another can change. */
    if (access(path.text, F_OK) == 0 && !check_access(machine, path.text, S_IROTH, findings)) {
        rf_find(findings, RF_NOTE, "not_loaded", "%s is therefore not tried", path.text);
    } else if (rf_call_isolated(load_binding, path.text, machine->timeout, &outcome)) {
        rf_find(findings, RF_OK, "binds", "%s loads", path.text);
    } else {
        rf_find(findings, RF_ERROR, "no_binding", "ranks are not bound to their CPUs: %s",
                outcome.text);
        rf_fix(findings, "install rankfit_bind.so beside the plugin, and hwloc's library");
    }
}

void rf_check_programs(struct rf_installation *machine, struct rf_findings *findings)
{
    char command[PATH_MAX];

    if (!machine->spank_path.text[0] || !(machine->roles & RF_SUBMITS))
        return;
    check_command(machine, command, findings);
    if (machine->roles & RF_COMPUTE) {
        check_monitor(machine, command, findings);
        check_binding(machine, findings);
    }
}
