#include "lib/doctor/installation.h"

#include <glob.h>
#include <libgen.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/base/files.h"
#include "lib/doctor/plugin_file.h"
#include "lib/slurm/scontrol.h"
#include "planner/request/nodelist.h"

/* Slurm's own plugins carry the very number that it compares ours with. Its programs are no source:
 * most wait a minute for a missing slurm.conf, and an unpacked package's load the old library. */
uint32_t rf_slurm_version_in(struct rf_span folder)
{
    struct rf_path path = rf_path_of("%.*s/select_cons_tres.so", (int)folder.length, folder.at);
    struct rf_message unused;

    return rf_plugin_file_version(path.text, "select/cons_tres", &unused);
}

static bool take_folder(struct rf_installation *machine, struct rf_span folder)
{
    uint32_t version = rf_slurm_version_in(folder);

    if (!version || !rf_span_copy(folder, machine->slurm_folder, sizeof(machine->slurm_folder)))
        return false;
    machine->version = version;
    return true;
}

static bool take_prefix(struct rf_installation *machine, const char *prefix)
{
    struct rf_text pattern = RF_TEXT(2 * PATH_MAX + 64);
    glob_t found = {0};
    bool taken = false;

    for (const char *letter = strcmp(prefix, "/") ? prefix : ""; *letter; letter++)
        rf_text_add(&pattern, *letter == '/' ? "%c" : "\\%c", *letter);
    rf_text_add(&pattern, "{,/usr}/lib{,64,/*}/slurm{,-wlm}");
    glob(pattern.data, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; !taken && i < found.gl_pathc; i++)
        taken = take_folder(machine, rf_span_of(found.gl_pathv[i]));
    globfree(&found);
    return taken;
}

bool rf_installation_slurm_at(struct rf_installation *machine, const char *path)
{
    char place[PATH_MAX]; /* dirname can shorten an absolute path in place. */
    struct stat status;

    if (!realpath(path, place) || stat(place, &status) != 0)
        return false;
    if (!S_ISDIR(status.st_mode))
        dirname(place);
    if (strcmp(basename(place), "bin") == 0 || strcmp(basename(place), "sbin") == 0)
        dirname(place);
    return take_folder(machine, rf_span_of(place)) || take_prefix(machine, place);
}

/* PluginDir comes first: whatever PATH holds, the daemons cannot be of another version. */
static void find_installed_slurm(struct rf_installation *machine)
{
    static const char *const programs[] = {"slurmctld", "slurmd", "scontrol"};
    struct rf_span rest = rf_span_of(rf_slurm_conf_value(&machine->conf, "PluginDir")), folder;
    bool found = false;

    while (!found && rf_span_next(&rest, ":", &folder))
        found = take_folder(machine, folder);
    for (size_t i = 0; !found && i < RF_COUNT_OF(programs); i++)
        found = rf_installation_slurm_at(machine, rf_program_find(programs[i]).text);
    /* The commands on PATH may be a site's wrappers. */
    rest = rf_span_of(rf_slurm_conf_value(&machine->running, "PluginDir"));
    while (!found && rf_span_next(&rest, ":", &folder))
        found = take_folder(machine, folder);
}

static const char *locate_conf(void)
{
    static const char usual[] = RF_SLURM_CONF_DIR "/slurm.conf";
    static const char fetched[] = "/run/slurm/conf/slurm.conf";
    const char *named = getenv("SLURM_CONF");

    if (named && named[0])
        return named;
    return access(usual, F_OK) != 0 && access(fetched, F_OK) == 0 ? fetched : usual;
}

static bool is_this_host(const struct rf_installation *machine, const char *name)
{
    size_t length = strcspn(name, ".(");

    return strcmp(name, "127.0.0.1") == 0 ||
           rf_span_is((struct rf_span){name, length}, "localhost") ||
           (length == strlen(machine->host) && strncasecmp(name, machine->host, length) == 0);
}

static bool lists_this_host(const struct rf_installation *machine, const char *list)
{
    char host[RF_HOST_SIZE];
    uint32_t count = rf_nodelist_count(list);

    for (uint32_t i = 0; i < count && rf_nodelist_host(list, i, host); i++)
        if (is_this_host(machine, host))
            return true;
    return is_this_host(machine, list);
}

/* The host's name decides, since machines that mount one Slurm all have all of its programs. */
static unsigned find_roles(const struct rf_installation *machine)
{
    const struct rf_slurm_conf *conf = &machine->conf;
    struct rf_span rest = rf_span_of(machine->cluster.nodes), node;
    unsigned roles = getenv("SLURMD_NODENAME") ? RF_COMPUTE : 0;
    char host[RF_HOST_SIZE];

    for (size_t i = 0; i < conf->keys.count; i++) {
        struct rf_span key = rf_span_of(conf->keys.items[i]);
        const char *value = conf->values.items[i];
        uint32_t unused;

        if (rf_span_to_choice(
                key,
                "SlurmctldHost|SlurmctldHost[0]|SlurmctldHost[1]|ControlMachine|BackupController",
                &unused))
            roles |= lists_this_host(machine, value) ? RF_CONTROLLER : 0;
        else if (rf_span_to_choice(key, "NodeName|NodeHostname|NodeAddr", &unused))
            roles |= lists_this_host(machine, value) ? RF_COMPUTE : 0;
    }
    /* Dynamic nodes are in no file. */
    while (rf_span_next(&rest, "\n", &node))
        if (rf_entry_field(node, "NodeHostName").at &&
            rf_span_copy(rf_entry_field(node, "NodeHostName"), host, sizeof(host)))
            roles |= is_this_host(machine, host) ? RF_COMPUTE : 0;
    return roles ? roles : RF_LOGIN;
}

/* scontrol writes "slurm(64030)". Root if it is not given, or not known here. */
static uid_t user_named(const char *value)
{
    struct rf_span rest = rf_span_of(value), name;
    const struct passwd *user;
    char buffer[LOGIN_NAME_MAX];
    uint32_t number = 0;

    if (!rf_span_next(&rest, "(", &name) || !rf_span_copy(name, buffer, sizeof(buffer)))
        return 0;
    user = getpwnam(buffer);
    rf_span_to_count(name, UINT32_MAX, &number);
    return user ? user->pw_uid : number;
}

void rf_installation_inspect(struct rf_installation *machine)
{
    gethostname(machine->host, sizeof(machine->host) - 1);
    machine->host[strcspn(machine->host, ".")] = '\0';
    machine->conf_path = locate_conf();
    machine->conf_is_read =
        rf_slurm_conf_read(&machine->conf, machine->conf_path, &machine->conf_error);
    /* Slurm's commands would wait a minute for the file that SLURM_CONF names. */
    if (machine->conf_is_read || !getenv("SLURM_CONF"))
        machine->controller_answers =
            rf_cluster_ask(&machine->cluster, machine->timeout, &machine->controller_error);
    if (machine->controller_answers)
        machine->live = rf_cluster_of_text(&machine->cluster);
    rf_slurm_conf_take_running(&machine->running, machine->cluster.config);
    if (!machine->conf_is_read) {
        rf_slurm_conf_clear(&machine->conf);
        rf_slurm_conf_take_running(&machine->conf, machine->cluster.config);
    }
    if (!machine->slurm_folder[0]) {
        uint32_t given = machine->version;

        find_installed_slurm(machine);
        machine->version = given ? given : machine->version;
    }
    if (!machine->roles)
        machine->roles = find_roles(machine);
    machine->slurm_user = user_named(rf_slurm_conf_value(&machine->conf, "SlurmUser"));
    machine->slurmd_user = user_named(rf_slurm_conf_value(&machine->conf, "SlurmdUser"));
    rf_site_file_locate(&machine->site_file);
    rf_site_file_current(&machine->site_file);
}

void rf_installation_clear(struct rf_installation *machine)
{
    rf_slurm_conf_clear(&machine->conf);
    rf_slurm_conf_clear(&machine->running);
    rf_site_file_clear(&machine->site_file);
    rf_cluster_destroy(machine->live);
    rf_cluster_text_clear(&machine->cluster);
}

const char *rf_plugin_dir(const struct rf_installation *machine)
{
    const char *path = rf_slurm_conf_value(&machine->conf, "PluginDir");

    return path ? path : machine->slurm_folder;
}

unsigned rf_job_submit_place(const struct rf_slurm_conf *conf, struct rf_text *others)
{
    struct rf_span rest = rf_span_of(rf_slurm_conf_value(conf, "JobSubmitPlugins")), name;
    unsigned count = 0, place = 0;

    while (rf_span_next(&rest, ",", &name)) {
        count += name.length > 0;
        if (rf_span_is(name, "rankfit") || rf_span_is(name, "job_submit/rankfit"))
            place = count;
        else if (others && name.length)
            rf_text_add(others, ",%.*s", (int)name.length, name.at);
    }
    return place;
}
