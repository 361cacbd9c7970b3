#include "plugin/spank/job.h"

#include <errno.h>
#include <slurm/spank.h>
#include <string.h>

#include "planner/encoding.h"
#include "planner/nodelist.h"
#include "plugin/slurm_release.h"

void rf_job_look_up(struct rf_job *job, uint32_t id)
{
    job_info_msg_t *reply = NULL;

    if (job->id == id)
        return;
    job->has_plan = false;
    /* The id stays unset, so the next hook tries again. A stale id is for srun to report. */
    if (slurm_load_job(&reply, id, SHOW_ALL) != SLURM_SUCCESS) {
        slurm_verbose("rankfit: cannot look up job %u: %s", id, slurm_strerror(errno));
        return;
    }
    job->id = id;
    /* The id of an array's last task also brings all the others. */
    for (uint32_t i = 0; i < reply->record_count; i++) {
        const slurm_job_info_t *record = &reply->job_array[i];

        if (record->job_id != id)
            continue;
        job->start = (uint32_t)record->start_time;
        job->has_plan = rf_plan_decode(record->admin_comment, &job->plan) &&
                        rf_nodelist_host(record->nodes, 0, job->first_node);
    }
    slurm_free_job_info_msg(reply);
}

void rf_job_first_address(const struct rf_job *job, char address[RF_HOST_SIZE])
{
    node_info_msg_t *reply = NULL;

    memcpy(address, job->first_node, RF_HOST_SIZE);
    if (slurm_load_node_single(&reply, address, SHOW_ALL) != SLURM_SUCCESS)
        return;
    if (reply->record_count > 0 && reply->node_array[0].node_addr)
        rf_span_copy(rf_span_of(reply->node_array[0].node_addr), address, RF_HOST_SIZE);
    slurm_free_node_info_msg(reply);
}
