/* Checks that rankfit.conf, if there is one, is readable and sound, and names what Slurm has. */
#include <stdlib.h>
#include <string.h>

#include "lib/doctor/access.h"
#include "lib/doctor/checks.h"
#include "lib/node/rendezvous.h"
#include "planner/request/request.h"

static bool has_gpus_for(const struct rf_live_partition *partition, const char *type)
{
    for (uint32_t i = 0; i < partition->shape_count; i++)
        for (uint32_t j = 0; j < partition->shapes[i].shape->type_count; j++)
            if (strcmp(partition->shapes[i].shape->types[j].name, type) == 0)
                return true;
    return !type[0] || partition->hides_nodes;
}

static void check_name(const struct rf_installation *machine, const struct rf_partition *line,
                       struct rf_findings *findings)
{
    const struct rf_cluster *cluster = machine->live;

    for (uint32_t i = 0; i < cluster->partition_count; i++)
        if (strcmp(cluster->partitions[i].group.name, line->name) == 0 &&
            has_gpus_for(&cluster->partitions[i], line->gpu_type))
            return;
    rf_find(findings, RF_WARNING, "not_in_slurm",
            "%s:%u: Slurm has no partition %s%s%s, so the line has no effect",
            machine->site_file.path, line->line, line->name,
            line->gpu_type[0] ? " with GPUs of type " : "", line->gpu_type);
    rf_fix(findings, "correct the name, or remove the line");
}

static void check_nodes(const struct rf_cluster *cluster, struct rf_findings *findings)
{
    for (uint32_t i = 0; i < cluster->partition_count; i++) {
        if (!cluster->partitions[i].hides_nodes)
            continue;
        rf_find(findings, RF_WARNING, "hidden_nodes",
                "Slurm hides nodes of partition %s, so jobs that need them are not sized",
                cluster->partitions[i].group.name);
        rf_fix(findings, "if they are powered-down cloud nodes, add PrivateData=cloud to "
                         "slurm.conf");
    }
}

void rf_check_partition(const struct rf_partition *line, const char *path,
                        struct rf_findings *findings)
{
    struct rf_port_range ephemeral = rf_ephemeral_ports();

    if (line->gpus_per_node != RF_UNSET &&
        line->cpus_per_node / line->threads_per_core < line->gpus_per_node) {
        rf_find(findings, RF_WARNING, "few_cores",
                "%s:%u: fewer cores than GPUs, so no job can use all of a node's GPUs", path,
                line->line);
        rf_fix(findings, "count threads in CpusPerNode, not cores");
    }
    if (line->ports.first >= ephemeral.first && line->ports.last <= ephemeral.last) {
        rf_find(findings, RF_WARNING, "ephemeral_ports",
                "%s%s: PortRange lies within the kernel's ephemeral ports, %u-%u, where any "
                "connection may take one",
                path, line->line ? rf_message_of(":%u", line->line).text : "", ephemeral.first,
                ephemeral.last);
        rf_fix(findings, "choose a range outside them");
    }
}

static void check_lines(const struct rf_installation *machine, struct rf_findings *findings)
{
    const struct rf_site *site = machine->site_file.site;
    const char *log_level = rf_slurm_conf_value(&machine->running, "SlurmctldDebug");

    if (site->warning.text[0]) {
        rf_find(findings, RF_WARNING, "repeated", "%s", site->warning.text);
        rf_fix(findings, "remove the earlier one");
    }
    for (uint32_t i = 0; i < site->partition_count; i++) {
        rf_check_partition(&site->partitions[i], machine->site_file.path, findings);
        if (machine->live)
            check_name(machine, &site->partitions[i], findings);
    }
    if (!rf_site_has_shapes(site)) {
        rf_check_partition(&site->global, machine->site_file.path, findings);
    } else {
        rf_find(findings, RF_NOTE, "has_shapes",
                "%s describes nodes, but plans go by those that Slurm has; keys such as Nodes, "
                "CpusPerNode and GpusPerNode can go",
                machine->site_file.path);
    }
    if (rf_site_advises_somewhere(site) && log_level && strstr("quiet fatal error", log_level)) {
        rf_find(findings, RF_WARNING, "advice_not_logged",
                "SlurmctldDebug=%s keeps the lines of Mode=advise out of the log", log_level);
        rf_fix(findings, "set SlurmctldDebug=info in slurm.conf");
        rf_fix_by(findings, "scontrol setdebug info", "");
    }
}

void rf_check_site(struct rf_installation *machine, struct rf_findings *findings)
{
    struct rf_trust trust = {machine->slurm_user, RF_WARNING, "change the site's limits"};
    const char *path = machine->site_file.path;

    if (machine->live)
        check_nodes(machine->live, findings);
    if (machine->site_file.is_absent) {
        rf_find(findings, RF_OK, "absent", "there is no %s, so the default policy holds", path);
        return;
    }
    if (!machine->site_file.site) {
        rf_find(findings, RF_ERROR, "broken", "%s", machine->site_file.error.text);
        rf_fix(findings, "mend it, until `rankfit config check` passes");
        return;
    }
    rf_find(findings, RF_OK, "sound", "%s is sound", path);
    check_lines(machine, findings);
    rf_check_writers(findings, path, trust);
    rf_check_readers(machine, findings, path, S_IROTH);
}
