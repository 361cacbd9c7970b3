/* Checks that the two plugins are enabled, in place, and built for this Slurm. */
#include <unistd.h>

#include "lib/doctor/access.h"
#include "lib/doctor/checks.h"
#include "lib/doctor/plugin_file.h"
#include "lib/slurm/scontrol.h"

struct plugin {
    const char *file;
    const char *type;
    uint32_t compared; /* the part of the version that Slurm compares */
    const char *without_it;
};

static const struct plugin job_submit = {"job_submit_rankfit.so", "job_submit/rankfit", 0xffffff,
                                         "slurmctld will not start"};
static const struct plugin spank = {"spank_rankfit.so", "spank", 0xffff00,
                                    "sbatch, srun and slurmd fail, for every job"};

static bool fits(const struct rf_installation *machine, const struct plugin *plugin,
                 uint32_t version)
{
    return version && (!machine->version || !((version ^ machine->version) & plugin->compared));
}

/* Takes the first file that fits, as Slurm does, or else the first that is there, or else "". */
static struct rf_path find_plugin(const struct rf_installation *machine,
                                  const struct plugin *plugin)
{
    struct rf_span rest = rf_span_of(rf_plugin_dir(machine)), folder;
    struct rf_path first = {""};
    struct rf_message unused;

    while (rf_span_next(&rest, ":", &folder)) {
        struct rf_path each = rf_path_of("%.*s/%s", (int)folder.length, folder.at, plugin->file);

        if (fits(machine, plugin, rf_plugin_file_version(each.text, plugin->type, &unused)))
            return each;
        if (!first.text[0] && access(each.text, F_OK) == 0)
            first = each;
    }
    return first;
}

/* Finds a plugin that plugstack.conf lists, by its path or by its name in PluginDir. */
static struct rf_path find_listed(const struct rf_installation *machine, const char *listed,
                                  const char *file)
{
    struct rf_path found =
        find_plugin(machine, &(struct plugin){file, spank.type, spank.compared, NULL});

    return listed[0] != '/' && found.text[0] ? found : rf_path_of("%s", listed);
}

static bool check_file(const struct rf_installation *machine, const struct plugin *plugin,
                       const char *path, struct rf_findings *findings)
{
    struct rf_message error;
    uint32_t version = rf_plugin_file_version(path, plugin->type, &error);

    if (!version) {
        rf_find(findings, RF_ERROR, access(path, F_OK) == 0 ? "broken" : "missing", "%s, so %s",
                error.text, plugin->without_it);
        rf_fix(findings, "install rankfit's %s there", plugin->file);
    } else if (!fits(machine, plugin, version)) {
        rf_find(findings, RF_ERROR, "wrong_version", "%s is built for Slurm %s, not %s, so %s",
                path, RF_VERSION_TEXT(version), RF_VERSION_TEXT(machine->version),
                plugin->without_it);
        rf_fix(findings, "before Slurm restarts, install a rankfit built with the headers of %s",
               RF_VERSION_TEXT(machine->version));
    } else {
        rf_find(findings, RF_OK, "fits", "%s is built for Slurm %s", path,
                RF_VERSION_TEXT(version));
    }
    return version != 0;
}

static void check_job_submit_file(const struct rf_installation *machine, bool listed,
                                  struct rf_findings *findings)
{
    struct rf_trust trust = {machine->slurm_user, RF_WARNING, "run code in slurmctld"};
    struct rf_path path = find_plugin(machine, &job_submit);

    /* While it is not enabled, what would keep it from loading is no error yet. */
    findings->is_lenient = !listed;
    if (machine->new_plugins) {
        check_file(machine, &job_submit,
                   rf_path_of("%s/%s", machine->new_plugins, job_submit.file).text, findings);
    } else if (!path.text[0] && listed) {
        rf_find(findings, RF_ERROR, "missing", "%s is not in PluginDir (%s), so %s",
                job_submit.file, rf_plugin_dir(machine), job_submit.without_it);
        rf_fix(findings, "install it, and set PluginDir=%s:%s in slurm.conf",
               rf_plugin_dir(machine), RF_LIBDIR "/rankfit");
    } else if (path.text[0] && check_file(machine, &job_submit, path.text, findings)) {
        rf_check_writers(findings, path.text, trust);
    }
    findings->is_lenient = false;
}

static void check_listing(const struct rf_installation *machine, struct rf_findings *findings)
{
    const char *restart = "see that all machines have the same slurm.conf, and restart slurmctld";
    struct rf_text others = RF_TEXT(256);
    unsigned place = rf_job_submit_place(&machine->conf, &others);
    unsigned running_place = rf_job_submit_place(&machine->running, NULL);
    struct rf_message put_first = rf_message_of(
        "write JobSubmitPlugins=rankfit%s in slurm.conf, and restart slurmctld", others.data);
    bool runs = running_place > 0;

    if (machine->controller_answers && runs != (place > 0)) {
        rf_find(findings, RF_WARNING, "not_restarted",
                "JobSubmitPlugins %s rankfit in %s, but slurmctld runs %s it",
                place ? "lists" : "lacks", machine->conf_path, runs ? "with" : "without");
        rf_fix(findings, "%s", restart);
    } else if (!place) {
        rf_find(findings, RF_WARNING, "not_enabled",
                "JobSubmitPlugins lacks rankfit, so users get advice and no job is resized");
        rf_fix(findings, "to go further, %s", put_first.text);
    } else if (runs) {
        rf_find(findings, RF_OK, "loaded", "slurmctld has loaded it");
    }
    if (place > 1 || (place && running_place > 1)) {
        rf_find(findings, RF_ERROR, "not_first",
                "%s a job_submit plugin before rankfit, which would judge jobs before they are "
                "resized, so rankfit refuses every job that it would enlarge",
                place > 1 ? "slurm.conf lists" : "slurmctld still runs");
        rf_fix(findings, "%s", place > 1 ? put_first.text : restart);
    }
}

void rf_check_job_submit(struct rf_installation *machine, struct rf_findings *findings)
{
    bool listed = rf_job_submit_place(&machine->conf, NULL);

    check_listing(machine, findings);
    if (machine->roles & RF_CONTROLLER)
        check_job_submit_file(machine, listed, findings);
    else if (listed)
        rf_find(findings, RF_NOTE, "elsewhere", "its file is checked on the controller alone");
}

static void check_node_releases(const struct rf_installation *machine, struct rf_findings *findings)
{
    struct rf_span rest = rf_span_of(machine->cluster.nodes), node, first = {0};
    uint32_t count = 0, theirs = 0;

    while (!machine->is_new_slurm && machine->version && rf_span_next(&rest, "\n", &node)) {
        uint32_t version = rf_version_parse(rf_entry_field(node, "Version"));

        if (version && !fits(machine, &spank, version) && count++ == 0) {
            first = rf_entry_field(node, "NodeName");
            theirs = version;
        }
    }
    if (!count)
        return;
    rf_find(findings, RF_WARNING, "other_release",
            "another release of Slurm runs on %u node%s, such as %s on %.*s", count,
            rf_plural(count), RF_VERSION_TEXT(theirs), RF_SHOWN(first));
    rf_fix(findings,
           "restart slurmd there once it is upgraded; until then it needs a %s built for "
           "its own release",
           spank.file);
}

static void check_spank_file(struct rf_installation *machine, const struct rf_plugstack *stack,
                             struct rf_findings *findings)
{
    struct rf_trust trust = {machine->slurmd_user, RF_WARNING, "run code as root and as any user"};
    struct rf_path path = machine->new_plugins
                              ? rf_path_of("%s/%s", machine->new_plugins, spank.file)
                              : find_listed(machine, stack->plugin, spank.file);
    struct plugin plugin = spank;

    if (!stack->required)
        plugin.without_it = "Slurm runs without it";
    if (!check_file(machine, &plugin, path.text, findings) || machine->new_plugins)
        return;
    machine->spank_path = path;
    rf_check_writers(findings, path.text, trust);
    rf_check_readers(machine, findings, path.text, S_IROTH);
}

static bool sets_up_tasks_as_root(const struct rf_installation *machine, const char *listed)
{
    return rf_plugin_file_exports(find_listed(machine, listed, listed).text,
                                  "slurm_spank_task_init_privileged");
}

static void check_order_with_pyxis(const struct rf_installation *machine,
                                   const struct rf_plugstack *stack, struct rf_findings *findings)
{
    size_t before = findings->count;

    if (stack->pyxis == RF_PYXIS_AFTER)
        rf_find(findings, RF_WARNING, "before_pyxis",
                "rankfit is listed before pyxis, so unpacking an image counts as a rank's work, "
                "and an image's PYTHONPATH, or with --container-env its MASTER_PORT, replaces "
                "rankfit's");
    for (size_t i = 0;
         stack->pyxis == RF_PYXIS_BEFORE && i < stack->later.count && findings->count == before;
         i++)
        if (sets_up_tasks_as_root(machine, stack->later.items[i]))
            rf_find(findings, RF_WARNING, "before_privileged",
                    "rankfit is listed before %s, which sets up tasks as root, so tasks in pyxis's "
                    "containers are neither bound nor measured",
                    stack->later.items[i]);
    if (findings->count != before)
        rf_fix(findings, "load rankfit last: move %s:%u, or the line that includes it, to the end",
               stack->file, stack->line);
}

static void check_stack(struct rf_installation *machine, const struct rf_plugstack *stack,
                        struct rf_findings *findings)
{
    check_spank_file(machine, stack, findings);
    if (!stack->required) {
        rf_find(findings, RF_WARNING, "optional",
                "%s:%u: the plugin is optional, so srun goes on after its refusals", stack->file,
                stack->line);
        rf_fix(findings, "write required in place of optional");
    }
    if (stack->count > 1) {
        rf_find(findings, RF_WARNING, "repeated",
                "the plugin is listed %u times, and every Slurm command complains of that",
                stack->count);
        rf_fix(findings, "keep only the line at %s:%u", stack->file, stack->line);
    }
    check_order_with_pyxis(machine, stack, findings);
    check_node_releases(machine, findings);
}

void rf_check_spank(struct rf_installation *machine, struct rf_findings *findings)
{
    const char *named = rf_slurm_conf_value(&machine->conf, "PlugStackConfig");
    struct rf_path path = rf_path_from(machine->conf_path, named ? named : "plugstack.conf");
    struct rf_plugstack stack;
    struct rf_message error;

    if (!rf_plugstack_read(&stack, path.text, &error)) {
        rf_find(findings, RF_ERROR, "stack_broken", "%s, so %s", error.text, spank.without_it);
        rf_fix(findings, "mend that file, and let every user read it");
    } else if (stack.count) {
        check_stack(machine, &stack, findings);
    } else if (!machine->conf_is_read && access(path.text, F_OK) != 0) {
        rf_find(findings, RF_NOTE, "configless", "plugstack.conf is not on this machine");
    } else if (machine->roles & RF_SUBMITS) {
        rf_find(findings, RF_ERROR, "not_enabled", "%s does not list %s, so %s", path.text,
                spank.file,
                machine->roles & RF_COMPUTE ? "ranks get no variables here"
                                            : "there are no --dp- options here");
        rf_fix(findings, "add the line `required %s/%s`, and restart slurmd where there is one",
               RF_LIBDIR "/rankfit", spank.file);
    } else {
        rf_find(findings, RF_NOTE, "elsewhere", "not enabled, which a controller does not need");
    }
    rf_strings_clear(&stack.later);
}
