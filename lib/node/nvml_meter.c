#include "lib/node/nvml_meter.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "lib/base/arithmetic.h"

enum {
    MOST_USE_SAMPLES = 4096
};

bool rf_gpu_meter_open(struct rf_gpu_meter *meter, const struct rf_nvml *nvml, nvml_device_t device)
{
    *meter = (struct rf_gpu_meter){.nvml = nvml, .device = device, .joules = NAN};
    if (nvml->uuid(device, meter->uuid, sizeof(meter->uuid)) != RF_NVML_SUCCESS)
        return false;
    nvml->name(device, meter->name, sizeof(meter->name));
    meter->is_slice = strncmp(meter->uuid, "MIG-", strlen("MIG-")) == 0;
    if (!RF_NVML_TRY(nvml->gpm_allocate, &meter->earlier) ||
        !RF_NVML_TRY(nvml->gpm_allocate, &meter->later))
        meter->later = NULL;
    return true;
}

static bool take_gpm_sample(const struct rf_gpu_meter *meter)
{
    const struct rf_nvml *nvml = meter->nvml;
    nvml_device_t parent;
    unsigned instance;

    if (!meter->is_slice)
        return RF_NVML_TRY(nvml->gpm_sample, meter->device, meter->later);
    return RF_NVML_TRY(nvml->parent_of_mig, meter->device, &parent) &&
           RF_NVML_TRY(nvml->gpu_instance, meter->device, &instance) &&
           RF_NVML_TRY(nvml->gpm_mig_sample, parent, instance, meter->later);
}

static double share_of(const nvml_gpm_metric_t *metric)
{
    return metric->status == RF_NVML_SUCCESS && metric->value >= 0 ? fmin(metric->value / 100, 1)
                                                                   : NAN;
}

static void read_activity(struct rf_gpu_meter *meter, struct rf_gpu_reading *reading)
{
    nvml_gpm_query_t query = {
        RF_NVML_GPM_VERSION,
        2,
        meter->earlier,
        meter->later,
        {{.id = RF_NVML_GPM_SM_ACTIVITY}, {.id = RF_NVML_GPM_TENSOR_ACTIVITY}}};
    bool has_later = meter->later && take_gpm_sample(meter);

    if (has_later && meter->has_earlier && RF_NVML_TRY(meter->nvml->gpm_metrics, &query)) {
        reading->sm = share_of(&query.metrics[0]);
        reading->tensor = share_of(&query.metrics[1]);
    }
    meter->has_earlier = has_later;
    if (has_later) {
        meter->earlier = query.later;
        meter->later = query.earlier;
    }
}

/* A slice's would be that of its whole GPU. */
static void read_energy(struct rf_gpu_meter *meter, struct rf_gpu_reading *reading)
{
    unsigned long long millijoules;
    double joules;

    if (meter->is_slice || !RF_NVML_TRY(meter->nvml->energy, meter->device, &millijoules))
        return;
    joules = (double)millijoules / 1000;
    if (joules >= meter->joules)
        reading->joules = joules - meter->joules;
    meter->joules = joules;
}

/* A client of MPS may be in both lists. */
static bool add_processes(const struct rf_gpu_meter *meter, bool of_mps,
                          struct rf_gpu_reading *reading)
{
    int (*list)(nvml_device_t, unsigned *, nvml_process_t *) =
        of_mps ? meter->nvml->mps_processes : meter->nvml->processes;
    nvml_process_t found[RF_MOST_GPU_PROCESSES];
    unsigned count = RF_MOST_GPU_PROCESSES / 2;

    if (!RF_NVML_TRY(list, meter->device, &count, found))
        return false;
    for (unsigned i = 0; i < rf_min(count, RF_MOST_GPU_PROCESSES / 2); i++) {
        size_t at = 0;

        while (at < reading->process_count && reading->processes[at].pid != (pid_t)found[i].pid)
            at++;
        reading->processes[at] = (struct rf_gpu_process){
            (pid_t)found[i].pid, found[i].memory == ULLONG_MAX ? NAN : (double)found[i].memory, NAN,
            of_mps};
        reading->process_count += at == reading->process_count;
    }
    return true;
}

void rf_gpu_meter_read(struct rf_gpu_meter *meter, struct rf_gpu_reading *reading)
{
    nvml_utilization_t utilization;
    nvml_memory_t memory;

    *reading = (struct rf_gpu_reading){.utilisation = NAN,
                                       .memory = NAN,
                                       .used_memory = NAN,
                                       .sm = NAN,
                                       .tensor = NAN,
                                       .joules = NAN};
    if (meter->nvml->utilization(meter->device, &utilization) == RF_NVML_SUCCESS)
        reading->utilisation = utilization.gpu / 100.0;
    if (meter->nvml->memory(meter->device, &memory) == RF_NVML_SUCCESS) {
        reading->memory = (double)memory.total;
        reading->used_memory = (double)memory.used;
    }
    read_activity(meter, reading);
    read_energy(meter, reading);
    reading->knows_processes = add_processes(meter, false, reading);
    reading->knows_mps = add_processes(meter, true, reading);
}

/* NVML lists only processes that have run, and books the clients of MPS to its server. */
void rf_gpu_meter_divide(struct rf_gpu_meter *meter, struct rf_gpu_reading *reading)
{
    static nvml_process_use_t samples[MOST_USE_SAMPLES];
    unsigned count = MOST_USE_SAMPLES;
    int status;

    if (!meter->nvml->process_use)
        return;
    status = meter->nvml->process_use(meter->device, samples, &count, meter->use_read_until);
    if (status != RF_NVML_SUCCESS && status != RF_NVML_NOT_FOUND)
        return;
    count = status == RF_NVML_SUCCESS ? rf_min(count, MOST_USE_SAMPLES) : 0;
    for (unsigned i = 0; i < count; i++)
        if (samples[i].time > meter->use_read_until)
            meter->use_read_until = samples[i].time;
    for (size_t i = 0; i < reading->process_count; i++) {
        struct rf_gpu_process *process = &reading->processes[i];
        double percent = 0, found = 0;

        for (unsigned j = 0; j < count; j++) {
            if ((pid_t)samples[j].pid == process->pid) {
                percent += samples[j].sm;
                found++;
            }
        }
        if (!process->uses_mps)
            process->utilisation = percent / fmax(found, 1) / 100;
    }
}
