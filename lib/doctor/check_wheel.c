/* Checks a rankfit that pip has installed. Its owner is a user, who has no plugins to check and can
 * mend nothing of Slurm's, so these checks say whether its parts are whole, and how to submit. */
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/doctor/checks.h"
#include "lib/node/monitor_client.h"
#include "lib/node/process.h"
#include "lib/slurm/scontrol.h"
#include "planner/ranks/probe_variables.h"

#define REINSTALL "install rankfit-slurm again, with pip's --force-reinstall"

struct rf_path rf_wheel_path(const char *name)
{
    char self[PATH_MAX];

    rf_process_program(self);
    return rf_path_from(dirname(self), name);
}

static bool check_part(const char *name, const char *without_it, struct rf_findings *findings)
{
    struct rf_path path = rf_wheel_path(name);

    if (access(path.text, R_OK) == 0)
        return true;
    rf_find(findings, RF_ERROR, "missing", "there is no %s, so %s", path.text, without_it);
    rf_fix(findings, REINSTALL);
    return false;
}

/* Earlier releases had the plain name, and so has an unrelated project on PyPI. pip lets both own
 * the files in rankfit/. */
static void check_namesake(struct rf_findings *findings)
{
    struct rf_path packages = rf_wheel_path("");
    struct rf_strings names = {0};

    rf_folder_list(packages.text, "rankfit-", &names);
    if (names.count) {
        rf_find(
            findings, RF_ERROR, "two_distributions",
            "%s%s is of a distribution named rankfit, which has the same files as rankfit-slurm",
            packages.text, names.items[0]);
        rf_fix(findings, "run `pip uninstall rankfit`, and then " REINSTALL);
    }
    rf_strings_clear(&names);
}

void rf_check_wheel_parts(struct rf_installation *machine, struct rf_findings *findings)
{
    static const char monitor[] = "rankfit_slurm/" RF_MONITOR_NAME;
    struct rf_path command = rf_program_find("rankfit");

    if (command.text[0]) {
        rf_check_version(machine, command.text, findings);
    } else {
        rf_find(findings, RF_WARNING, "not_on_path",
                "rankfit is not on PATH, so a job's script cannot call it by its name");
        rf_fix(findings,
               "activate its environment, or after pip's --user add ~/.local/bin to PATH");
    }
    if (check_part(monitor, "jobs get no reports", findings))
        rf_check_version(machine, rf_wheel_path(monitor).text, findings);
    if (check_part("rankfit_slurm/" RF_PROBE_NAME "/sitecustomize.py",
                   "trainings are not timed, and loaders get no workers", findings))
        rf_find(findings, RF_OK, "probe", "the probe is in %s",
                rf_wheel_path("rankfit_slurm/" RF_PROBE_NAME).text);
    check_part("rankfit/__init__.py", "`import rankfit` fails", findings);
    check_namesake(findings);
}

static void try_submission(const struct rf_installation *machine, struct rf_findings *findings)
{
    struct rf_query query = RF_QUERY(rf_wheel_path("rankfit_slurm/rankfit").text, "sbatch",
                                     "--test-only", "--wrap=true", "--dp-world-sizes=1");
    struct rf_message error;
    char *answer;

    query.patience = machine->timeout;
    answer = rf_query_finish(query, &error);
    if (answer) {
        rf_find(findings, RF_OK, "accepted",
                "`rankfit sbatch --test-only` accepts a job of one rank");
    } else {
        rf_find(findings, RF_WARNING, "refused", "a job of one rank is refused. %s", error.text);
        rf_fix(findings, "if jobs need a partition or an account here, set SBATCH_PARTITION or "
                         "SBATCH_ACCOUNT and run this again");
    }
    free(answer);
}

void rf_check_wheel_cluster(struct rf_installation *machine, struct rf_findings *findings)
{
    const char *version = rf_slurm_conf_value(&machine->running, "SLURM_VERSION");

    if (!rf_program_find("scontrol").text[0]) {
        rf_find(findings, RF_NOTE, "no_slurm",
                "scontrol is not on PATH, so rankfit measure, run and search use this machine");
        rf_fix(findings, "on a cluster, put Slurm's commands on PATH, as by `module load slurm`");
        return;
    }
    if (!machine->controller_answers) {
        rf_find(findings, RF_WARNING, "no_answer",
                "slurmctld does not answer, so no job can be submitted (%s)",
                machine->controller_error.text);
        rf_fix(findings, "see whether sinfo works here, and if not, tell your admin");
        return;
    }
    rf_find(findings, RF_OK, "answers", "slurmctld %s answers", version ? version : "");
    if (rf_job_submit_place(&machine->running, NULL))
        rf_find(findings, RF_NOTE, "site_plugins",
                "it runs rankfit's plugin, so plain sbatch takes the --dp- options; the site's own "
                "rankfit checks the plugins");
    else
        rf_find(findings, RF_NOTE, "no_plugins",
                "it runs without rankfit's plugin, so submit --dp- options with `rankfit sbatch`");
    try_submission(machine, findings);
}
