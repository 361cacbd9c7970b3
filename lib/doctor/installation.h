/* The facts that the doctor's checks share: this machine and its roles, its Slurm and that Slurm's
 * files, and the cluster if it answers. They are gathered once, before the first check. */
#pragma once

#include "lib/doctor/slurm_files.h"
#include "lib/node/site_file.h"
#include "lib/slurm/cluster_text.h"

enum rf_machine_role {
    RF_CONTROLLER = 1,
    RF_LOGIN = 2,
    RF_COMPUTE = 4,
    RF_SUBMITS = RF_LOGIN | RF_COMPUTE /* jobs call srun */
};

struct rf_installation {
    /* From the command line, or zero: */
    unsigned roles;
    uint32_t version;            /* of the Slurm that the plugins must fit */
    bool is_new_slurm;           /* that is not the installed one */
    char slurm_folder[PATH_MAX]; /* with that Slurm's own plugins */
    const char *new_plugins;     /* a folder that stands in for the installed ones */
    const char *library_folder;
    unsigned timeout; /* seconds, for each answer */

    char host[HOST_NAME_MAX + 1];
    const char *conf_path;
    struct rf_slurm_conf conf; /* as a restart would read it */
    bool conf_is_read;         /* else it is the controller's, or empty */
    struct rf_message conf_error;
    struct rf_slurm_conf running;
    struct rf_cluster *live; /* NULL unless the controller answers */
    struct rf_cluster_text cluster;
    bool controller_answers; /* All texts of `cluster` are there. */
    struct rf_message controller_error;
    uid_t slurm_user;
    uid_t slurmd_user; /* root, but for a cluster that one user runs */
    struct rf_site_file site_file;

    struct rf_path spank_path; /* set by its check; empty if there is none */
};

/* Finds the folder of Slurm's own plugins from its prefix or one of its programs. */
bool rf_installation_slurm_at(struct rf_installation *machine, const char *path);
/* Fills in all that is still zero. */
void rf_installation_inspect(struct rf_installation *machine);
void rf_installation_clear(struct rf_installation *machine);

/* The version of Slurm's own plugins in the folder; 0 if it has none. */
uint32_t rf_slurm_version_in(struct rf_span folder);
/* PluginDir, or its default. */
const char *rf_plugin_dir(const struct rf_installation *machine);
/* The place of rankfit in JobSubmitPlugins, from 1; 0 if it is not there. Unless `others` is NULL,
 * it gets the other plugins, each after a comma. */
unsigned rf_job_submit_place(const struct rf_slurm_conf *conf, struct rf_text *others);
