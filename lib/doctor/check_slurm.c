/* Checks Slurm itself: its files, its version, and whether it takes a job with --dp- options. */
#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/doctor/checks.h"
#include "lib/doctor/plugin_file.h"
#include "lib/slurm/scontrol.h"

static void check_plugin_path(const struct rf_installation *machine, struct rf_findings *findings)
{
    const char *path = rf_slurm_conf_value(&machine->conf, "PluginDir");
    struct rf_span rest = rf_span_of(path), folder, slurms = {0};
    uint32_t version = 0;

    while (rf_span_next(&rest, ":", &folder)) {
        struct rf_path name = rf_path_of("%.*s", (int)folder.length, folder.at);
        struct stat status;

        if (folder.length && (stat(name.text, &status) != 0 || !S_ISDIR(status.st_mode))) {
            rf_find(findings, RF_ERROR, "plugin_dir_missing",
                    "PluginDir lists %s, which is no folder here, so no Slurm program starts",
                    name.text);
            rf_fix(findings, "make it on every machine that has this slurm.conf, even if empty");
            rf_fix_by(findings, "install -d {}", name.text);
        } else if (!version && (version = rf_slurm_version_in(folder))) {
            slurms = folder;
        }
    }
    if (path && !version) {
        rf_find(findings, RF_ERROR, "plugin_dir_lacks_slurm",
                "PluginDir=%s lacks Slurm's own plugins, so no Slurm program starts", path);
        rf_fix(findings, "add %s to it, after a colon",
               machine->slurm_folder[0] ? machine->slurm_folder : "their folder");
    } else if (path && version != rf_slurm_version_in(rf_span_of(machine->slurm_folder))) {
        rf_find(findings, RF_WARNING, "plugin_dir_is_old",
                "PluginDir lists %.*s, with the plugins of Slurm %s", (int)slurms.length, slurms.at,
                RF_VERSION_TEXT(version));
        rf_fix(findings, "unless the upgrade replaces them there, list %s in its place",
               machine->slurm_folder);
    }
}

static void check_controller(const struct rf_installation *machine, struct rf_findings *findings)
{
    const char *running = rf_slurm_conf_value(&machine->running, "SLURM_VERSION");

    if (machine->controller_answers) {
        rf_find(findings, RF_OK, "answers", "slurmctld %s answers", running ? running : "");
        return;
    }
    rf_find(findings, RF_WARNING, "no_answer",
            "slurmctld does not answer, so only this machine's files are checked (%s)",
            machine->controller_error.text);
    rf_fix(findings, "mend any error below, start slurmctld, and run this again");
}

void rf_check_slurm(struct rf_installation *machine, struct rf_findings *findings)
{
    if (!machine->conf_is_read && !machine->controller_answers) {
        rf_find(findings, RF_ERROR, "no_conf", "%s", machine->conf_error.text);
        rf_fix(findings, "run this on a machine of the cluster, with SLURM_CONF naming slurm.conf");
        return;
    }
    if (!machine->conf_is_read)
        rf_find(findings, RF_NOTE, "configless", "%s; going by slurmctld's settings",
                machine->conf_error.text);
    if (!machine->version) {
        rf_find(findings, RF_ERROR, "no_version", "cannot find the Slurm of this machine");
        rf_fix(findings, "name its prefix with --slurm");
    } else {
        rf_find(findings, RF_OK, "version", "the plugins must fit %s Slurm %s",
                machine->is_new_slurm ? "the new" : "the installed",
                RF_VERSION_TEXT(machine->version));
    }
    if (machine->conf_is_read)
        check_plugin_path(machine, findings);
    check_controller(machine, findings);
}

/* Names one with GPUs, unless the default has them. */
static char *partition_flag(const struct rf_cluster *cluster)
{
    const char *name = NULL;

    for (uint32_t i = cluster->partition_count; i-- > 0;) {
        const struct rf_live_partition *partition = &cluster->partitions[i];

        if (partition->shape_count && partition->settings.is_default)
            return NULL;
        name = partition->shape_count ? partition->group.name : name;
    }
    return name ? rf_format("--partition=%s", name) : NULL;
}

enum {
    MOST_TRIES = 11 /* a second apart, and so beyond the time for which the plugin asks */
};

/* Of rankfit's lines, a plan's alone begins with a number. */
static bool shows_plan(const char *answer)
{
    while ((answer = strstr(answer, "rankfit: ")))
        if (isdigit((unsigned char)*(answer += strlen("rankfit: "))))
            return true;
    return false;
}

static void judge_refusal(const char *refusal, struct rf_findings *findings)
{
    if (strstr(refusal, "for your admin")) {
        rf_find(findings, RF_ERROR, "site_refused", "--dp- jobs are refused. %s", refusal);
        rf_fix(findings, "run rankfit doctor on the controller, whose rankfit.conf this is");
    } else {
        rf_find(findings, RF_WARNING, "refused", "a job of one rank is refused. %s", refusal);
        rf_fix(findings, "see that sinfo shows nodes that are up; if jobs need an account, set "
                         "SBATCH_ACCOUNT, or run this as a user who may submit");
    }
}

/* The files can be right, and the daemons still run on older ones. This is the one check in which
 * the plugins' code runs, so it waits until those before it have found no error. */
void rf_check_submission(struct rf_installation *machine, struct rf_findings *findings)
{
    const char *command[] = {"sbatch", "--test-only", "--wrap=true", "--dp-world-sizes=1",
                             NULL,     NULL};
    struct rf_message error;
    struct rf_query query;
    char *flag, *answer;

    if (!machine->spank_path.text[0] || machine->is_new_slurm || machine->new_plugins ||
        !machine->controller_answers)
        return;
    if (findings->errors) {
        rf_find(findings, RF_NOTE, "not_tried", "not tried, after the errors above");
        return;
    }
    command[4] = flag = partition_flag(machine->live);
    /* A controller that has just started asks for a retry, which --test-only does not make. */
    for (int tries = 1;; tries++) {
        query = rf_query_start(command);
        query.patience = machine->timeout;
        answer = rf_query_finish(query, &error);
        if (answer || tries == MOST_TRIES || !strstr(error.text, strerror(EAGAIN)))
            break;
        sleep(1);
    }
    if (!answer) {
        judge_refusal(error.text, findings);
    } else if (strstr(answer, "rankfit: advice, not applied")) {
        rf_find(findings, RF_OK, "advised", "sbatch --test-only gets advice; no job is changed");
    } else if (shows_plan(answer)) {
        rf_find(findings, RF_OK, "planned", "sbatch --test-only gets a plan, so both plugins run");
    } else {
        rf_find(findings, RF_WARNING, "silent", "sbatch --test-only gets no plan and no advice");
        rf_fix(findings, "mend the warnings above; try `sbatch --test-only %s %s`", command[2],
               command[3]);
    }
    free(answer);
    free(flag);
}
