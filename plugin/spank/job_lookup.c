#include "plugin/spank/job_lookup.h"

#include <errno.h>
#include <slurm/spank.h>
#include <string.h>

#include "lib/job/step_kind.h"
#include "planner/ranks/encoding.h"
#include "planner/request/nodelist.h"
#include "plugin/slurm_release.h"

/* scontrol update, or a plugin after ours, may have changed the job since it was planned. */
static void compare_with_plan(struct rf_job_info *job, const slurm_job_info_t *info)
{
    struct rf_job_now now = {info->job_id, info->num_nodes, RF_UNSET, info->cpus_per_task};
    struct rf_gpus gpus;

    if (rf_gpus_parse(info->tres_per_node, RF_GPUS_AMONG_RESOURCES, &gpus) && !info->tres_per_job &&
        !info->tres_per_socket)
        now.gpus_per_node = gpus.count;
    job->change = rf_plan_follow_job(&job->plan, now);
}

/* NULL if there is none. The caller frees `*reply` either way. */
static const slurm_job_info_t *load_job(uint32_t id, uint16_t flags, job_info_msg_t **reply)
{
    if (slurm_load_job(reply, id, flags) != SLURM_SUCCESS) {
        slurm_verbose("rankfit: cannot look up job %u: %s", id, slurm_strerror(errno));
        return NULL;
    }
    /* The id of an array's last task also brings all the others. */
    for (uint32_t i = 0; i < (*reply)->record_count; i++)
        if ((*reply)->job_array[i].job_id == id)
            return &(*reply)->job_array[i];
    return NULL;
}

void rf_job_look_up(struct rf_job_info *job, uint32_t id, const char *spare_plan)
{
    job_info_msg_t *reply = NULL;
    const slurm_job_info_t *info;

    if (job->id == id)
        return;
    info = load_job(id, SHOW_ALL, &reply);
    /* Without a reply the next hook tries again. A stale id is for srun to report. */
    if (reply)
        job->id = id;
    job->has_plan = info &&
                    (rf_plan_decode(info->admin_comment, &job->plan) ||
                     rf_plan_decode(spare_plan, &job->plan)) &&
                    rf_nodelist_host(info->nodes, 0, job->first_node);
    if (job->has_plan) {
        job->start = (uint32_t)info->start_time;
        compare_with_plan(job, info);
    }
    slurm_free_job_info_msg(reply);
}

bool rf_job_look_up_size(uint32_t id, struct rf_job_size *size)
{
    job_info_msg_t *reply = NULL;
    const slurm_job_info_t *info = load_job(id, SHOW_ALL | SHOW_DETAIL, &reply);
    struct rf_gpus gpus;
    bool known = info && rf_gpus_parse(info->gres_total, RF_GPUS_AMONG_RESOURCES, &gpus);

    if (known)
        *size = (struct rf_job_size){info->num_cpus, gpus.count};
    slurm_free_job_info_msg(reply);
    return known;
}

void rf_job_first_address(const struct rf_job_info *job, char address[RF_HOST_SIZE])
{
    node_info_msg_t *reply = NULL;

    memcpy(address, job->first_node, RF_HOST_SIZE);
    if (slurm_load_node_single(&reply, address, SHOW_ALL) != SLURM_SUCCESS)
        return;
    if (reply->record_count > 0 && reply->node_array[0].node_addr)
        rf_span_copy(rf_span_of(reply->node_array[0].node_addr), address, RF_HOST_SIZE);
    slurm_free_node_info_msg(reply);
}
