/* Puts the records in order once all have been read, and frees them in the end. */
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/records/node_reader.h"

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
