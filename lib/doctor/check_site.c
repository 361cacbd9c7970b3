/* Checks that rankfit.conf is readable, sound, and true of the live nodes. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/doctor/access.h"
#include "lib/doctor/checks.h"
#include "lib/node/rendezvous.h"
#include "planner/request/partitions.h"
#include "planner/request/request.h"

struct comparison {
    struct rf_findings *findings;
    const char *path;
    const struct rf_partition *line;
    const struct rf_generated_site *generated;
    const struct rf_site *live;
};

/* Lines count from 1. */
static struct rf_span line_of(const char *text, uint32_t number)
{
    struct rf_span rest = rf_span_of(text), line = {"", 0};

    while (number-- && rf_span_next(&rest, "\n", &line))
        continue;
    return line;
}

static void differs(const struct comparison *at, enum rf_level level, const char *key,
                    uint32_t written, uint32_t live, const char *effect)
{
    if (written == live)
        return;
    rf_find(at->findings, level, "differs", "%s:%u: %s is %u for %s, and %u in Slurm, so %s",
            at->path, at->line->line, key, written, at->line->name, live, effect);
    rf_fix(at->findings, "set %s=%u", key, live);
}

/* Slurm's number is that of the smallest node, and an admin may have meant the larger ones. */
static void compare_amount(const struct comparison *at, const char *key, uint32_t written,
                           uint32_t live, bool nodes_differ)
{
    if (written < live)
        differs(at, RF_WARNING, key, written, live, "plans leave some unused");
    else if (nodes_differ)
        differs(at, RF_WARNING, key, written, live, "some plans fit only the larger nodes");
    else
        differs(at, RF_ERROR, key, written, live, "some plans can never start");
}

static void compare_shape(const struct comparison *at, const struct rf_partition *live,
                          bool nodes_differ)
{
    const struct rf_partition *line = at->line;

    compare_amount(at, "CpusPerNode", line->cpus_per_node, live->cpus_per_node, nodes_differ);
    compare_amount(at, "GpusPerNode", line->gpus_per_node, live->gpus_per_node, nodes_differ);
    if (line->nodes != RF_UNSET)
        compare_amount(at, "Nodes", line->nodes, live->nodes, false);
    differs(at, line->threads_per_core < live->threads_per_core ? RF_ERROR : RF_WARNING,
            "ThreadsPerCore", line->threads_per_core, live->threads_per_core,
            "tasks are not given whole cores");
    if (line->memory_per_node && live->memory_per_node)
        differs(at, RF_WARNING, "MemoryPerNode", line->memory_per_node, live->memory_per_node,
                "plans misjudge what fits");
    if (line->default_memory_per_cpu)
        differs(at, RF_WARNING, "DefMemPerCpu", line->default_memory_per_cpu,
                live->default_memory_per_cpu, "plans misjudge a job's memory");
    differs(at, RF_WARNING, "DefCpuPerGpu", line->default_cpus_per_gpu, live->default_cpus_per_gpu,
            "plans misjudge the CPUs that a job has already");
    differs(at, RF_WARNING, "MaxMemPerCpu", line->max_memory_per_cpu, live->max_memory_per_cpu,
            "plans miscount the CPUs that Slurm adds for memory");
    if (line->exclusive != live->exclusive) {
        rf_find(at->findings, RF_WARNING, "differs", "%s:%u: Slurm %s the nodes of %s", at->path,
                line->line, live->exclusive ? "gives each job the whole of" : "lets jobs share",
                line->name);
        rf_fix(at->findings, "set Exclusive=%s", live->exclusive ? "YES" : "NO");
    }
}

/* A job is planned on its GPU type's line, or else on the one without a type, or else on all. */
static struct rf_partitions find_live_lines(const struct comparison *at)
{
    struct rf_partitions lines = {0};

    for (uint32_t i = 0; i < at->live->partition_count; i++) {
        const struct rf_partition *live = &at->live->partitions[i];

        if (strcmp(live->name, at->line->name) != 0)
            continue;
        if (strcmp(live->gpu_type, at->line->gpu_type) == 0)
            return (struct rf_partitions){.count = 1, .lines = {live}};
        if (!at->line->gpu_type[0] && lines.count < RF_MAX_PARTITION_LINES)
            lines.lines[lines.count++] = live;
    }
    return lines;
}

static void compare_line(const struct comparison *at)
{
    const struct rf_partition *line = at->line;
    struct rf_partitions lines = find_live_lines(at);
    struct rf_partition live;

    if (lines.count) {
        rf_partitions_tightest(&lines, &live);
        compare_shape(at, &live,
                      lines.count > 1 ||
                          at->generated->nodes_differ[lines.lines[0] - at->live->partitions]);
    } else if (line->gpus_per_node) {
        rf_find(at->findings, RF_ERROR, "not_in_slurm",
                "%s:%u: Slurm has no partition %s with %s%sGPUs", at->path, line->line, line->name,
                line->gpu_type, line->gpu_type[0] ? " " : "");
        rf_fix(at->findings, "remove the line, or correct it from `rankfit config generate`");
    }
}

static bool describes(const struct rf_site *site, const struct rf_partition *live)
{
    for (uint32_t i = 0; i < site->partition_count; i++) {
        const struct rf_partition *line = &site->partitions[i];

        if (strcmp(line->name, live->name) == 0 && (!line->gpu_type[0] || !live->gpu_type[0] ||
                                                    strcmp(line->gpu_type, live->gpu_type) == 0))
            return true;
    }
    return false;
}

static void compare_lines(struct comparison *at, const struct rf_site *site)
{
    size_t before = at->findings->count;

    for (uint32_t i = 0; i < site->partition_count; i++) {
        at->line = &site->partitions[i];
        compare_line(at);
    }
    for (uint32_t i = 0; i < at->live->partition_count; i++) {
        const struct rf_partition *live = &at->live->partitions[i];
        struct rf_span line = line_of(at->generated->text, live->line);

        if (describes(site, live))
            continue;
        rf_find(at->findings, RF_WARNING, "not_described",
                "%s has no line for the %s%sGPUs of %s, so --dp- jobs for them are refused",
                at->path, live->gpu_type, live->gpu_type[0] ? " " : "", live->name);
        rf_fix(at->findings, "to allow them, add: %.*s", (int)line.length, line.at);
    }
    if (at->findings->count == before)
        rf_find(at->findings, RF_OK, "agrees", "%s agrees with the live nodes", at->path);
}

static void compare_with_cluster(const struct rf_installation *machine,
                                 struct rf_findings *findings)
{
    struct rf_message error;
    struct rf_generated_site generated = rf_site_generate(&machine->cluster, &error);
    char *text = generated.text;
    struct rf_site *live = text ? rf_site_create(rf_span_of(text), "the cluster", &error) : NULL;

    if (live) {
        compare_lines(
            &(struct comparison){findings, machine->site_file.path, NULL, &generated, live},
            machine->site_file.site);
    } else {
        rf_find(findings, RF_WARNING, "not_compared", "cannot compare it with the nodes: %s",
                error.text);
        rf_fix(findings, "see what `scontrol --all show node` shows this user");
    }
    rf_site_destroy(live);
    free(text);
}

void rf_check_partition(const struct rf_partition *line, const char *path,
                        struct rf_findings *findings)
{
    struct rf_port_range ephemeral = rf_ephemeral_ports();

    if (line->cpus_per_node / line->threads_per_core < line->gpus_per_node) {
        rf_find(findings, RF_WARNING, "few_cores",
                "%s:%u: fewer cores than GPUs, so no job can use all of a node's GPUs", path,
                line->line);
        rf_fix(findings, "count threads in CpusPerNode, not cores");
    }
    if (line->ports.first >= ephemeral.first && line->ports.last <= ephemeral.last) {
        rf_find(findings, RF_WARNING, "ephemeral_ports",
                "%s:%u: PortRange lies within the kernel's ephemeral ports, %u-%u, where any "
                "connection may take one",
                path, line->line, ephemeral.first, ephemeral.last);
        rf_fix(findings, "choose a range outside them");
    }
}

static void check_lines(const struct rf_installation *machine, struct rf_findings *findings)
{
    const struct rf_site *site = machine->site_file.site;
    const char *log_level = rf_slurm_conf_value(&machine->running, "SlurmctldDebug");
    bool advises = false;

    if (site->warning.text[0]) {
        rf_find(findings, RF_WARNING, "repeated", "%s", site->warning.text);
        rf_fix(findings, "remove the earlier one");
    }
    for (uint32_t i = 0; i < site->partition_count; i++) {
        rf_check_partition(&site->partitions[i], machine->site_file.path, findings);
        advises |= site->partitions[i].mode == RF_MODE_ADVISE;
    }
    if (advises && log_level && strstr("quiet fatal error", log_level)) {
        rf_find(findings, RF_WARNING, "advice_not_logged",
                "SlurmctldDebug=%s keeps the lines of Mode=advise out of the log", log_level);
        rf_fix(findings, "set SlurmctldDebug=info in slurm.conf");
        rf_fix_by(findings, "scontrol setdebug info", "");
    }
}

static void explain_absence(const struct rf_installation *machine, struct rf_findings *findings)
{
    const char *path = machine->site_file.path;
    bool refuses = machine->roles & RF_CONTROLLER && rf_job_submit_place(&machine->conf, NULL);

    if (access(path, F_OK) == 0) {
        rf_find(findings, RF_ERROR, "broken", "%s", machine->site_file.error.text);
        rf_fix(findings, "mend it, until `rankfit config check` passes");
        return;
    }
    rf_find(findings, refuses ? RF_ERROR : RF_WARNING, "missing", "there is no %s, so %s", path,
            refuses ? "--dp- jobs are refused" : "this machine does not know the site's settings");
    rf_fix(findings, "copy it from a machine that has it, or write it while slurmctld runs");
    rf_fix_by(findings, "rankfit config generate --output {}", path);
}

void rf_check_site(struct rf_installation *machine, struct rf_findings *findings)
{
    struct rf_trust trust = {machine->slurm_user, RF_WARNING, "change the site's limits"};
    const char *path = machine->site_file.path;

    if (!machine->site_file.site) {
        explain_absence(machine, findings);
        return;
    }
    if (machine->controller_answers)
        compare_with_cluster(machine, findings);
    else
        rf_find(findings, RF_OK, "sound", "%s is sound; it is not compared with the nodes", path);
    check_lines(machine, findings);
    rf_check_writers(findings, path, trust);
    rf_check_readers(machine, findings, path, S_IROTH);
}
