#include "agent/monitor/gpus.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "agent/monitor/clock.h"
#include "agent/monitor/identify.h"
#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/node/procfs.h"
#include "lib/records/records.h"
#include "planner/request/gpus.h"

#define WORKING_SMS 0.3 /* A kernel that waits for other ranks keeps fewer busy. */

enum {
    MOST_ANCESTORS = 64
};

static const struct rf_gpu_sums no_sums = {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};

/* Returns NULL if NVML does not answer for it. */
static struct rf_gpu_usage *watch(struct rf_gpus_seen *seen, nvml_device_t device)
{
    struct rf_gpu_usage gpu = {
        .sums = no_sums, .busy_at = NAN, .worked_at = NAN, .memory = NAN, .peak_memory = NAN};

    for (size_t i = 0; i < seen->count; i++)
        if (seen->gpus[i].meter.device == device)
            return &seen->gpus[i];
    if (!rf_gpu_meter_open(&gpu.meter, &seen->nvml, device))
        return NULL;
    *RF_APPEND(seen->gpus, seen->count) = gpu;
    return &seen->gpus[seen->count - 1];
}

/* False unless it has found all of them. With as many ids as GPUs, their order does not matter. */
static bool watch_listed(struct rf_gpus_seen *seen, const char *ids, unsigned present)
{
    uint32_t count = rf_min(rf_visible_gpu_count(ids), RF_MAX_GPUS_PER_NODE);
    bool is_in_order = rf_nvml_counts_like_cuda(&seen->nvml, getenv("CUDA_DEVICE_ORDER"));

    for (uint32_t i = 0; i < count; i++) {
        struct rf_span id = rf_visible_gpu_range(ids, i, 1);
        bool is_exact = is_in_order || !rf_nvml_is_index(id);
        struct rf_gpu_usage *gpu;
        nvml_device_t device;

        if ((!is_exact && count < present) || !rf_nvml_find(&seen->nvml, id, &device) ||
            !(gpu = watch(seen, device)))
            continue;
        gpu->is_jobs = true;
        if (is_exact)
            rf_own_gpu_id(i, gpu->id);
    }
    return count && seen->count == count;
}

/* Outside Slurm, a process that is given no list may use every GPU. */
static void open_gpus(struct rf_gpus_seen *seen)
{
    const char *ids = getenv("CUDA_VISIBLE_DEVICES");
    nvml_device_t device;
    unsigned present = 0;

    seen->is_opened = true;
    if ((ids ? !rf_visible_gpu_count(ids) : getenv("SLURM_JOB_ID") != NULL) ||
        rf_nvml_start(&seen->nvml) != RF_NVML_SUCCESS)
        return;
    seen->nvml.count(&present);
    present = rf_min(present, RF_MAX_GPUS_PER_NODE);
    if (watch_listed(seen, ids, present))
        return;
    for (unsigned i = 0; i < present; i++)
        if (seen->nvml.by_index(i, &device) == RF_NVML_SUCCESS)
            watch(seen, device);
}

enum owner {
    THIS_JOB,
    OTHERS,
    UNKNOWN, /* It has just ended, or the id is that of another pid namespace. */
    MPS_SERVER
};

/* The job's other steps count too. A process may have been started with no variables, so its
 * ancestors are asked as well. */
static enum owner owner_of(const struct rf_gpus_seen *seen, pid_t pid)
{
    struct rf_process_status status;
    pid_t next = pid;

    for (int i = 0; i < MOST_ANCESTORS && next > 1 && rf_proc_status(next, &status); i++) {
        if (next == pid && strcmp(status.name, "nvidia-cuda-mps") == 0)
            return MPS_SERVER;
        if (seen->is_member(next) || rf_is_of_same_job(next))
            return THIS_JOB;
        next = status.parent;
    }
    return pid > 0 && (kill(pid, 0) == 0 || errno == EPERM) ? OTHERS : UNKNOWN;
}

/* Leaves only the job's processes in the reading, with those that may be. Returns whether there
 * were others. */
static bool drop_others(const struct rf_gpus_seen *seen, struct rf_gpu_usage *gpu,
                        struct rf_gpu_reading *reading)
{
    bool has_others = false;
    size_t kept = 0;

    for (size_t i = 0; i < reading->process_count; i++) {
        enum owner owner = owner_of(seen, reading->processes[i].pid);

        gpu->is_jobs |= owner == THIS_JOB;
        has_others |= owner == OTHERS;
        if (owner != OTHERS && (owner != MPS_SERVER || !reading->knows_mps))
            reading->processes[kept++] = reading->processes[i];
    }
    reading->process_count = kept;
    return has_others;
}

static void keep_own_part(struct rf_gpu_meter *meter, struct rf_gpu_reading *reading)
{
    double whole = reading->utilisation;

    rf_gpu_meter_divide(meter, reading);
    reading->sm = reading->tensor = reading->joules = NAN;
    reading->used_memory = 0;
    reading->utilisation = isnan(whole) ? NAN : 0;
    for (size_t i = 0; i < reading->process_count; i++) {
        reading->used_memory += reading->processes[i].memory;
        reading->utilisation += reading->processes[i].utilisation;
    }
    if (reading->utilisation > 1)
        reading->utilisation = 1;
}

static void add(double *sum, double term)
{
    *sum = rf_sum(*sum, term);
}

/* In a container the driver may list no process at all, so a GPU that works is in use too. */
static void add_reading(struct rf_gpu_sums *sums, const struct rf_gpu_reading *reading,
                        bool is_shared, double seconds)
{
    add(&sums->watched_seconds, seconds);
    if (reading->knows_processes) {
        add(&sums->used_seconds, reading->process_count || reading->utilisation > 0 ? seconds : 0);
        add(&sums->shared_seconds, is_shared ? seconds : 0);
    }
    add(&sums->seconds, isnan(reading->utilisation) ? NAN : seconds);
    add(&sums->busy_seconds, seconds * reading->utilisation);
    add(&sums->gpm_seconds, isnan(reading->sm) ? NAN : seconds);
    add(&sums->sm_seconds, seconds * reading->sm);
    add(&sums->tensor_seconds, seconds * reading->tensor);
    add(&sums->joules, reading->joules);
}

static void note_time(double *time, double figure, bool counts, double now)
{
    if (isnan(figure))
        *time = NAN;
    else if (counts || isnan(*time))
        *time = now;
}

void rf_gpus_sample(struct rf_gpus_seen *seen, double since, double now, double paused)
{
    static struct rf_gpu_reading reading;

    if (!seen->is_opened)
        open_gpus(seen);
    if (!seen->from)
        seen->from = since;
    for (size_t i = 0; i < seen->count; i++) {
        struct rf_gpu_usage *gpu = &seen->gpus[i];
        bool is_shared;

        rf_gpu_meter_read(&gpu->meter, &reading);
        if (paused > 0) { /* Another job may have had the GPU meanwhile. */
            note_time(&gpu->busy_at, gpu->busy_at, true, now);
            note_time(&gpu->worked_at, gpu->worked_at, true, now);
            continue;
        }
        is_shared = drop_others(seen, gpu, &reading);
        if (is_shared)
            keep_own_part(&gpu->meter, &reading);
        add_reading(&gpu->sums, &reading, is_shared, now - since);
        note_time(&gpu->busy_at, reading.utilisation, reading.utilisation > 0, now);
        note_time(&gpu->worked_at, reading.sm, reading.sm >= WORKING_SMS, now);
        gpu->memory = fmax(gpu->memory, reading.memory);
        gpu->peak_memory = fmax(gpu->peak_memory, reading.used_memory);
    }
}

void rf_gpus_restart(struct rf_gpus_seen *seen)
{
    seen->from = 0;
    for (size_t i = 0; i < seen->count; i++)
        seen->gpus[i].sums = no_sums;
}

void rf_gpus_write(const struct rf_gpus_seen *seen, struct rf_writer *writer)
{
    for (size_t i = 0; i < seen->count && seen->from; i++) {
        const struct rf_gpu_usage *gpu = &seen->gpus[i];

        if (!gpu->is_jobs)
            continue;
        line_file_begin(&writer->file, "gpu");
        rf_writer_text(writer, "uuid", rf_span_of(gpu->meter.uuid));
        rf_writer_text(writer, "name", rf_span_of(gpu->meter.name));
        rf_writer_text(writer, "id", rf_span_of(gpu->id[0] ? gpu->id : NULL));
        rf_writer_count(writer, "slice", gpu->meter.is_slice);
        rf_writer_number(writer, "from", rf_wall_time(seen->from));
        rf_writer_number(writer, "watched_seconds", gpu->sums.watched_seconds);
        rf_writer_number(writer, "used_seconds", gpu->sums.used_seconds);
        rf_writer_number(writer, "shared_seconds", gpu->sums.shared_seconds);
        rf_writer_number(writer, "seconds", gpu->sums.seconds);
        rf_writer_number(writer, "busy_seconds", gpu->sums.busy_seconds);
        rf_writer_number(writer, "gpm_seconds", gpu->sums.gpm_seconds);
        rf_writer_number(writer, "sm_seconds", gpu->sums.sm_seconds);
        rf_writer_number(writer, "tensor_seconds", gpu->sums.tensor_seconds);
        rf_writer_number(writer, "joules", gpu->sums.joules);
        rf_writer_number(writer, "busy_at", rf_wall_time(gpu->busy_at));
        rf_writer_number(writer, "worked_at", rf_wall_time(gpu->worked_at));
        rf_writer_number(writer, "memory", gpu->memory);
        rf_writer_number(writer, "peak_memory", gpu->peak_memory);
    }
}
