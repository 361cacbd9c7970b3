/* monitor_a_week FOLDER: has the monitor's own writer record a week of rank 0 of 512, with 8
 * workers and a GPU. The figures are made up, and as long as real ones. */
#include <stdio.h>

#include "agent/monitor/record.h"
#include "fast_clock.h"

static struct rf_gpu_usage gpu = {
    .meter = {.uuid = "GPU-8f2a61c4-5d3e-4b7a-9c10-00000000rank", .name = "NVIDIA H100 80GB HBM3"},
    .id = "0",
    .is_jobs = true,
    .memory = 85520809984,
    .peak_memory = 61203283968};
static struct rf_measured_node node = {.gpus = {.gpus = &gpu, .count = 1, .from = 0.001},
                                       .job_memory.peak = 198765432109,
                                       .memory_limit = 0x1p39,
                                       .step_memory_limit = 0x1p39,
                                       .shm_size = 0x1p38,
                                       .shm_peak = 9876543210};
static struct rf_group rank = {
    .place = {.world_size = 512, .gpu = "0"}, .pid = 4194000, .cpus = 9, .is_alive = true};

static void live_until(double now)
{
    rank.end = rank.active_at = gpu.busy_at = gpu.worked_at = now;
    rank.usage = (struct rf_usage){.own = {0.9713 * now, 0.0117 * now, 123456789},
                                   .workers = {5.3219 * now, 0.1071 * now, 4e8 * now},
                                   .active_seconds = 7.9173 * now,
                                   .active_cpu = 5.3219 * now,
                                   .loading_seconds = 0.9981 * now,
                                   .peak_memory = 23456789012,
                                   .memory = 21098765432,
                                   .most_workers = 8};
    gpu.sums =
        (struct rf_gpu_sums){now, now, 0, now, 0.81 * now, now, 0.7 * now, 0.4 * now, 550 * now};
}

int main(int argc, char **argv)
{
    const struct rf_monitor_settings settings = {.role = RF_ROLE_RANK, .loads = true, .workers = 8};
    struct rf_process_tree tree = {.groups = &rank, .group_count = 1, .knows_waits = true};
    struct rf_task_record record = {.has_step = true};

    if (argc != 2) {
        fputs("usage: monitor_a_week FOLDER\n", stderr);
        return 1;
    }
    rf_task_record_open(&record, argv[1], &settings, &tree);
    while (milliseconds_since_boot < WEEK_MILLISECONDS) {
        milliseconds_since_boot += milliseconds_since_boot < 60000 ? 250 : 20000;
        tree.sampled = (double)milliseconds_since_boot / 1000;
        live_until(tree.sampled + 0.0001);
        rf_task_record_write(&record, &tree, &node, milliseconds_since_boot >= WEEK_MILLISECONDS);
    }
    return !rf_writer_close(&record.writer);
}
