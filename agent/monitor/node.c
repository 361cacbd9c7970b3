#include "agent/monitor/node.h"

#include <math.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "agent/monitor/clock.h"

void rf_measured_node_open(struct rf_measured_node *node)
{
    const struct rf_cgroup *cgroup = &node->cgroup;
    double now = rf_boot_time();

    rf_cgroup_of_process(getpid(), &node->cgroup);
    node->suspension = (struct rf_suspension){
        .freezes = rf_cgroup_watch_freezes(cgroup), .opened = now, .looked = now};
    node->job_memory = rf_cgroup_meter_open(cgroup, cgroup->job.text);
    /* `rankfit run` may start one world after another in a step. */
    node->earlier_step_oom_kills = rf_cgroup_oom_kills(cgroup, cgroup->step.text);
    node->earlier_node_oom_kills = rf_node_oom_kills();
    node->oom_kills = node->step_oom_kills = node->memory_limit = node->step_memory_limit = NAN;
    node->shm_size = node->shm_peak = NAN;
}

void rf_measured_node_sample_memory(struct rf_measured_node *node)
{
    const struct rf_cgroup *cgroup = &node->cgroup;

    rf_cgroup_meter_sample(&node->job_memory, cgroup, cgroup->job.text);
    node->oom_kills = fmax(node->oom_kills, rf_cgroup_oom_kills(cgroup, cgroup->job.text));
    node->step_oom_kills =
        fmax(node->step_oom_kills,
             rf_cgroup_oom_kills(cgroup, cgroup->step.text) - node->earlier_step_oom_kills);
    node->memory_limit = rf_cgroup_memory_limit(cgroup, cgroup->job.text);
    node->step_memory_limit =
        fmin(node->memory_limit, rf_cgroup_memory_limit(cgroup, cgroup->step.text));
}

void rf_measured_node_look_at_shm(struct rf_measured_node *node, pid_t pid)
{
    struct statvfs shm;
    double size, used;

    if (statvfs(rf_path_of("/proc/%d/root/dev/shm", (int)pid).text, &shm) != 0 || !shm.f_blocks)
        return;
    size = (double)shm.f_blocks * (double)shm.f_frsize;
    used = (double)(shm.f_blocks - shm.f_bfree) * (double)shm.f_frsize;
    if (!(used / size < node->shm_peak / node->shm_size)) {
        node->shm_size = size;
        node->shm_peak = used;
    }
}

void rf_measured_node_write(const struct rf_measured_node *node, struct rf_writer *writer)
{
    /* Without a cgroup, only a node that has killed nothing tells the step's count. */
    bool had_none =
        isnan(node->step_oom_kills) && rf_node_oom_kills() == node->earlier_node_oom_kills;

    line_file_begin(&writer->file, "node");
    rf_writer_number(writer, "peak_memory", node->job_memory.peak);
    rf_writer_number(writer, "memory_limit", node->memory_limit);
    rf_writer_number(writer, "oom_kills", node->oom_kills);
    rf_writer_number(writer, "step_memory_limit", node->step_memory_limit);
    rf_writer_number(writer, "step_oom_kills", had_none ? 0 : node->step_oom_kills);
    rf_writer_number(writer, "shm_size", node->shm_size);
    rf_writer_number(writer, "shm_peak", node->shm_peak);
}
