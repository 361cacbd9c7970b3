/* `rankfit config`: prints a rankfit.conf to start from, or checks and describes one. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/say.h"
#include "lib/base/arithmetic.h"
#include "lib/doctor/checks.h"
#include "lib/node/site_file.h"
#include "planner/request/request.h"

enum {
    FLAG_CONFIG,
    FLAG_OUTPUT
};

static const struct rf_flag_entry flags[] = {
    [FLAG_CONFIG] = {"config", 0, "FILE", "check: the same as giving FILE"},
    [FLAG_OUTPUT] = {"output", 'o', "FILE", "generate: write this new file"},
};

static const struct rf_syntax syntax = {
    .usage = "rankfit config generate [--output FILE]\n"
             "       rankfit config check [FILE]\n\n"
             "generate prints a rankfit.conf to start from. check reads FILE, or the\n"
             "rankfit.conf beside slurm.conf, and shows what it means.",
    .most_operands = 2,
    .flags = flags,
    .flag_count = RF_COUNT_OF(flags),
};

static const char template[] =
    "# rankfit.conf holds the site's policy, and is optional. It belongs beside slurm.conf, and\n"
    "# is read again when it changes. Nodes, partitions and their limits come from Slurm.\n"
    "\n"
    "Mode=enforce     # advise: say what would change, change nothing\n"
    "OverheadCpus=1   # per node, in a job of several worlds\n"
    "OnExcess=share   # share: give the cap, keep the workers; reduce: fewer workers; reject\n"
    "\n"
    "# A key on a partition line overrides the global one. This keeps CPUs for other GPUs:\n"
    "# PartitionName=gpu MaxCpusPerGpu=8\n";

static void describe_partition(const struct rf_partition *partition, const char *name)
{
    static const char *const on_excess[] = {"shared", "reduced", "rejected"};
    uint32_t gpus = partition->gpus_per_node;
    const char *type = partition->gpu_type;

    printf("%s%s: ", name, partition->is_default ? " (default)" : "");
    if (gpus != RF_UNSET && partition->nodes != RF_UNSET)
        printf("%u ", partition->nodes);
    if (gpus != RF_UNSET)
        printf("node%s of %u CPUs and %u %s%sGPU%s, ", rf_plural(partition->nodes),
               partition->cpus_per_node, gpus, type, type[0] ? " " : "", rf_plural(gpus));
    else if (type[0])
        printf("on %s GPUs, ", type);
    if (partition->max_cpus_per_gpu != RF_UNSET)
        printf("at most %u CPUs per GPU, ", partition->max_cpus_per_gpu);
    printf("excess workers %s%s%s\n", on_excess[partition->on_excess],
           partition->mode == RF_MODE_ADVISE ? ", advice only" : "",
           partition->report_on == RF_REPORT_ON_GPU ? ", every GPU job measured" : "");
}

static void warn_about(const struct rf_partition *partition, const char *path)
{
    struct rf_findings findings = {.list = json_object_new_array()};
    json_object *finding;

    rf_check_partition(partition, path, &findings);
    for (size_t i = 0; (finding = json_object_array_get_idx(findings.list, i)); i++)
        rf_say("warning: %s; %s", rf_json_text(finding, "message"), rf_json_text(finding, "fix"));
    json_object_put(findings.list);
}

static int check(const char *path)
{
    struct rf_site_file file;

    if (!rf_site_file_load(path, &file))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", file.error.text);
    if (file.site->warning.text[0])
        rf_say("warning: %s", file.site->warning.text);
    for (uint32_t i = 0; i < file.site->partition_count; i++) {
        describe_partition(&file.site->partitions[i], file.site->partitions[i].name);
        warn_about(&file.site->partitions[i], file.path);
    }
    if (!rf_site_has_shapes(file.site)) {
        describe_partition(&file.site->global,
                           file.site->partition_count ? "other partitions" : "all partitions");
        warn_about(&file.site->global, file.path);
    } else {
        puts("those nodes count only for `rankfit plan --config`; jobs are planned for Slurm's");
    }
    printf("%s: %s\n", file.path, file.is_absent ? "not there, so the defaults hold" : "ok");
    rf_site_file_clear(&file);
    return RF_EXIT_DONE;
}

/* An existing file holds the admin's limits, so it is never replaced. */
static int write_new_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "wxe");
    bool written;

    if (!file && errno == EEXIST)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s exists; move it away, or name another file", path);
    if (!file)
        return RF_QUIT(RF_EXIT_FAILED, "cannot write %s: %s", path, strerror(errno));
    written = fputs(text, file) >= 0;
    if (fclose(file) == 0 && written)
        return RF_EXIT_DONE;
    rf_say("error: cannot write %s: %s", path, strerror(errno));
    unlink(path);
    return RF_EXIT_FAILED;
}

static int generate(const char *path)
{
    if (path)
        return write_new_file(path, template);
    fputs(template, stdout);
    return RF_EXIT_DONE;
}

int rf_config_command(int argc, char **argv)
{
    struct rf_arguments arguments;
    const char *action, *file;
    int status;

    if (!rf_arguments_parse(&syntax, argc, argv, &arguments, &status))
        return status;
    action = arguments.operands[0] ? arguments.operands[0] : "";
    file = action[0] ? arguments.operands[1] : NULL;
    if (strcmp(action, "check") == 0 && !arguments.flags[FLAG_OUTPUT])
        return check(file ? file : arguments.flags[FLAG_CONFIG]);
    if (strcmp(action, "generate") == 0 && !arguments.flags[FLAG_CONFIG])
        return generate(file ? file : arguments.flags[FLAG_OUTPUT]);
    return RF_QUIT(
        RF_EXIT_BAD_INPUT,
        "use `rankfit config generate [--output FILE]` or `rankfit config check [FILE]`");
}
