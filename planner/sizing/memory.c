/* Memory is Slurm's business, but it can grow with the CPUs, so the plan shows it. */
#include "planner/sizing/sizing.h"

#include "lib/base/arithmetic.h"

void rf_size_memory(const struct rf_partition *partition, const struct rf_job_flags *job_flags,
                    struct rf_proposal *proposal)
{
    const struct rf_plan *plan = &proposal->plan;
    uint32_t cpus =
        rf_max(plan->cpus_per_task * plan->layout.tasks_per_node,
               rf_max(plan->cpus_per_gpu, plan->keeps_tasks ? job_flags->cpus_per_gpu : 0) *
                   plan->layout.grid.gpus_per_node);
    uint32_t per_cpu = job_flags->memory_per_cpu;
    uint64_t memory;

    if (job_flags->all_memory) {
        memory = partition->memory_per_node;
    } else if (job_flags->memory_per_node) {
        memory = job_flags->memory_per_node;
    } else if (job_flags->memory_per_gpu) {
        memory = (uint64_t)job_flags->memory_per_gpu * plan->layout.grid.gpus_per_node;
    } else {
        per_cpu = per_cpu ? per_cpu : partition->default_memory_per_cpu;
        memory = (uint64_t)per_cpu * cpus;
    }
    proposal->memory_per_node = rf_saturate(memory);

    if (plan->keeps_tasks) /* its CPUs have been raised no further than the memory allows */
        return;
    if (per_cpu && partition->memory_per_node && memory > partition->memory_per_node)
        rf_message_set(rf_proposal_note(proposal),
                       "%u CPUs at %u MiB each come to more than a node's %u MiB; "
                       "give the memory with --mem",
                       cpus, per_cpu, partition->memory_per_node);
    else if (partition->max_memory_per_cpu && per_cpu > partition->max_memory_per_cpu)
        rf_message_set(rf_proposal_note(proposal),
                       "%u MiB per CPU is above MaxMemPerCpu=%u, so Slurm will add CPUs to the "
                       "plan's; give the memory with --mem",
                       per_cpu, partition->max_memory_per_cpu);
}
