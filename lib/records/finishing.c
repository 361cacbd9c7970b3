/* Puts the records in order once all have been read, and frees them in the end. */
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/records/neighbours.h"
#include "lib/records/node_reader.h"

/* In seconds: from then on, a start-up may well be a program's whole work. */
#define LONG_STARTUP 300.0
/* Of such a start-up. A kernel that only waits keeps fewer of the SMs active. */
#define GPUS_AT_WORK 0.2

/* With no rank in sight, the training is most likely wherever the CPU time went. */
static void guess_ranks(struct rf_records *records)
{
    double cpu_of_scripts = -1, cpu_of_steps = -1;
    size_t kept = 0;

    for (size_t i = 0; i < records->rest_count; i++) {
        const struct rf_world_record *rest = &records->rests[i];
        double *cpu = rest->is_script ? &cpu_of_scripts : &cpu_of_steps;

        for (size_t j = 0; j < rest->rank_count; j++)
            *cpu = fmax(*cpu, 0) +
                   fmax(rest->ranks[j].usage.own.cpu + rest->ranks[j].usage.workers.cpu, 0);
    }
    for (size_t i = 0; i < records->rest_count; i++) {
        /* A script spends a little on each srun. */
        if (records->rests[i].is_script == (cpu_of_steps < 0 || cpu_of_scripts > cpu_of_steps + 1))
            *RF_APPEND(records->worlds, records->world_count) = records->rests[i];
        else
            records->rests[kept++] = records->rests[i];
    }
    records->rest_count = kept;
    records->ranks_are_guessed = records->world_count > 0;
}

static bool is_long_without_batch(const struct rf_rank_record *rank)
{
    return isnan(rank->trained.seconds) && rank->startup > LONG_STARTUP;
}

/* A model's server joins a process group as a training does, but never takes a batch. GPUs that
 * worked for longer than all trainings explain show that its time was no start-up. */
static void forget_startups_of_servers(struct rf_records *records)
{
    double work = 0, startups = 0;

    for (size_t i = 0; i < records->device_count; i++) {
        const struct rf_device_record *device = &records->devices[i];

        work = rf_sum(work, device->gpm_seconds > 0 ? device->sm_seconds : device->busy_seconds);
    }
    for (size_t i = 0; i < records->world_count; i++) {
        for (size_t j = 0; j < records->worlds[i].rank_count; j++) {
            const struct rf_rank_record *rank = &records->worlds[i].ranks[j];

            work = rf_sum(work, -rf_sum(rank->trained.seconds, rank->trained.validation));
            startups += is_long_without_batch(rank) ? rank->startup : 0;
        }
    }
    for (size_t i = 0; i < records->world_count && work >= GPUS_AT_WORK * startups; i++) {
        for (size_t j = 0; j < records->worlds[i].rank_count; j++) {
            struct rf_rank_record *rank = &records->worlds[i].ranks[j];

            if (is_long_without_batch(rank)) {
                rank->startup = NAN;
                rank->state.in = RF_PHASE_NONE;
            }
        }
    }
}

static int by_launch(const void *left, const void *right)
{
    const struct rf_world_record *a = left, *b = right;
    int order = RF_COMPARE(a->launched, b->launched);

    if (!order)
        order = strverscmp(a->series, b->series);
    return order ? order : RF_COMPARE(a->start, b->start);
}

static int by_allocation_start(const void *left, const void *right)
{
    const struct rf_allocation_record *a = left, *b = right;

    return RF_COMPARE(a->start, b->start);
}

void rf_records_finish(struct rf_records *records)
{
    if (!records->world_count)
        guess_ranks(records);
    RF_SORT(records->worlds, records->world_count, by_launch);
    RF_SORT(records->allocations, records->allocation_count, by_allocation_start);
    rf_records_join_nodes(records);
    rf_records_count_neighbours(records);
    forget_startups_of_servers(records);
}

static void free_worlds(struct rf_world_record *worlds, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < worlds[i].rank_count; j++)
            free(worlds[i].ranks[j].levels);
        free(worlds[i].series);
        free(worlds[i].ranks);
        free(worlds[i].epochs);
    }
    free(worlds);
}

void rf_records_clear(struct rf_records *records)
{
    for (size_t i = 0; i < records->allocation_count; i++) {
        free(records->allocations[i].name);
        free(records->allocations[i].cluster);
        free(records->allocations[i].partition);
        free(records->allocations[i].submit_dir);
        free(records->allocations[i].training);
        free(records->allocations[i].host);
    }
    rf_records_clear_nodes(records);
    free_worlds(records->worlds, records->world_count);
    free_worlds(records->rests, records->rest_count);
    free(records->search_name);
    free(records->allocations);
    free(records->pauses.items);
    rf_strings_clear(&records->warnings);
    *records = (struct rf_records){0};
}
