#include "lib/launch/recording.h"

#include <stdlib.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/base/clock.h"
#include "lib/node/environment.h"
#include "lib/node/process.h"
#include "lib/node/report_settings.h"
#include "lib/records/folders.h"
#include "lib/records/job_record.h"
#include "lib/records/writer.h"

static struct {
    char *folder;
    uint32_t mode;
    bool is_own;
    bool job_closes; /* The SPANK plugin, or an enclosing `rankfit measure`, ends the report. */
} recording;

static uint32_t mode_of(const struct rf_recorded *recorded, const struct rf_variables *variables)
{
    const struct rf_allocation *job = recorded->allocation;
    struct rf_message unused;
    struct rf_request request;

    rf_request_init(&request);
    if (job && job->has_plan)
        request.training.report = job->plan.request.training.report;
    else
        rf_request_inherit(&request, getenv(RF_REQUEST_VARIABLE), &unused);
    return rf_report_mode_of(
        recorded->report == RF_UNSET ? request.training.report : recorded->report, variables);
}

static struct rf_job_size describe_allocation(const struct rf_allocation *job,
                                              struct rf_monitor_settings *settings)
{
    struct rf_job_size size = {.gpus = job->node_count * job->gpus_per_node};

    for (uint32_t i = 0; i < job->node_count; i++)
        size.cpus += job->resources[i].cpus;
    if (job->resources[0].memory)
        settings->memory = job->resources[0].memory;
    if (job->has_plan)
        rf_monitor_settings_set_plan(settings, &job->plan);
    return size;
}

static struct rf_job_size describe_machine(const struct rf_recorded *recorded,
                                           struct rf_monitor_settings *settings)
{
    settings->planned_cpus = recorded->planned_cpus;
    settings->memory =
        rf_saturate((uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) >> 20);
    return (struct rf_job_size){rf_process_cpu_count(0), recorded->gpus};
}

const char *rf_recording_open(const struct rf_recorded *recorded)
{
    const struct rf_allocation *job = recorded->allocation;
    struct rf_monitor_settings settings = rf_monitor_settings_of(&(struct rf_training){0});
    bool in_job = rf_count_in_environment("SLURM_JOB_ID") != 0;
    struct rf_variables variables = {.inherited = environ};
    struct rf_job_size size = {0};
    struct rf_message error;

    recording.mode = mode_of(recorded, &variables);
    recording.is_own = !rf_variables_are_of_measured_job(&variables);
    recording.job_closes =
        !recording.is_own ||
        (in_job && !recorded->is_unplanned &&
         ((job && job->has_plan) || getenv(RF_EXPORTED_VARIABLE) || getenv(RF_REQUEST_VARIABLE)));
    if (recording.mode == RF_REPORT_NONE)
        return NULL;
    recording.folder = rf_job_folder_open(job ? job->start : 0, &error);
    if (recorded->is_later_task)
        return recording.folder;
    if (!recording.folder) {
        recorded->notify(RF_NO_REPORT_NOTICE, error.text);
        return NULL;
    }
    if (job)
        size = describe_allocation(job, &settings);
    else if (in_job)
        rf_job_size_in(environ, &size);
    else
        size = describe_machine(recorded, &settings);
    if (!rf_job_record_write(recording.folder, &settings,
                             job && job->start > 0 ? job->start : rf_now(), size, recorded->name,
                             &error)) {
        recorded->notify(RF_NO_REPORT_NOTICE, error.text);
        free(recording.folder);
        recording.folder = NULL;
    }
    return recording.folder;
}

const char *rf_recording_folder(void)
{
    return recording.folder;
}

bool rf_recording_is_own(void)
{
    return recording.is_own;
}

void rf_recording_add_world(struct rf_world *world, const char *series, uint32_t rung,
                            uint32_t target)
{
    static uint32_t count; /* A search's process may run several tries in a second. */
    struct rf_message name = rf_message_of("world-%.0f-%d-%u", rf_now(), (int)getpid(), count++);
    char *folder = rf_launch_folder_open(recording.folder, name.text);
    struct rf_writer writer;

    rf_writer_open(&writer, folder, "launch");
    rf_writer_text(&writer, "series", rf_span_of(series));
    rf_writer_count(&writer, "rung", rung);
    rf_writer_count(&writer, "target", target);
    if (world->shared_gpu)
        rf_writer_count(&writer, "shared_gpu", world->shared_gpu);
    rf_writer_close(&writer);
    if (folder)
        rf_env_set(&world->environment, RF_WORLD_RECORDS_VARIABLE, "%s", folder);
    else /* The ranks must not write into the job's folder either. */
        rf_env_apply(&world->environment, rf_variables_unset_records);
    /* That tells start-rank whether its monitor speaks. A candidate's output is no job's. */
    world->launch.training.report =
        recording.is_own && rung == RF_UNSET ? recording.mode : RF_REPORT_QUIET;
    free(folder);
}

bool rf_recording_close(void)
{
    struct rf_message unused;

    if (!recording.folder || recording.job_closes)
        return false;
    rf_end_record_write(recording.folder, &unused);
    return recording.mode == RF_REPORT_SUMMARY;
}
