#include "loader.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    SLOTS = 4 /* A worker fills the others while the rank trains on one. */
};

/* Worker w of W prepares micro-batches w, w + W, w + 2W... Without workers the rank plays one. */
struct worker {
    struct loader *loader;
    uint64_t next;
    struct micro_batch batches[SLOTS];
    pthread_t thread;
    sem_t wanted;
    sem_t ready;
};

struct loader {
    const struct dataset *dataset;
    const rankfit_sampler *sampler;
    uint64_t first_step;
    uint64_t delivered;
    bool augment;
    atomic_bool stopping;
    int threads;
    int worker_count;
    struct worker workers[];
};

static struct micro_batch *slot_of(struct worker *worker, uint64_t number)
{
    return &worker->batches[number / worker->loader->worker_count % SLOTS];
}

static void prepare(struct worker *worker)
{
    const struct loader *loader = worker->loader;
    const struct rankfit_geometry *geometry = rankfit_sampler_geometry(loader->sampler);
    uint64_t step = loader->first_step + worker->next / geometry->accumulation_steps;
    uint64_t per_epoch = rankfit_sampler_steps_per_epoch(loader->sampler);
    struct micro_batch *batch = slot_of(worker, worker->next);

    rankfit_sampler_indices(loader->sampler,
                            (struct rankfit_position){step / per_epoch, step % per_epoch},
                            worker->next % geometry->accumulation_steps, batch->samples);
    for (uint32_t i = 0; i < geometry->micro_batch_size; i++) {
        uint64_t sample = batch->samples[i];
        float *input = batch->inputs + (size_t)i * PIXELS;

        /* The seed depends on neither the number of workers nor that of the ranks. */
        if (loader->augment)
            dataset_decode_turned(loader->dataset, sample, step << 32 | sample, input);
        else
            dataset_decode(loader->dataset, sample, input);
        batch->labels[i] = loader->dataset->labels[sample];
    }
    worker->next += loader->worker_count;
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *work(void *argument)
{
    struct worker *worker = argument;

    pthread_setname_np(pthread_self(), "loader"); /* by which rankfit finds workers */
    /* Where CPUs are few, a worker that wakes must not push its rank off one. */
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    while (!worker->loader->stopping) {
        prepare(worker);
        sem_post(&worker->ready);
        await(&worker->wanted);
    }
    return NULL;
}

static bool allocate_slots(struct worker *worker, size_t micro_batch)
{
    for (struct micro_batch *batch = worker->batches; batch < worker->batches + SLOTS; batch++) {
        batch->samples = calloc(micro_batch, sizeof(uint64_t));
        batch->inputs = calloc(micro_batch, PIXELS * sizeof(float));
        batch->labels = calloc(micro_batch, 1);
        if (!batch->samples || !batch->inputs || !batch->labels)
            return false;
    }
    return true;
}

struct loader *loader_create(const struct dataset *dataset, const rankfit_sampler *sampler,
                             uint64_t first_step, int workers, bool augment)
{
    size_t micro_batch = rankfit_sampler_geometry(sampler)->micro_batch_size;
    int count = workers ? workers : 1;
    struct loader *loader = calloc(1, sizeof(*loader) + count * sizeof(struct worker));

    if (!loader)
        return NULL;
    loader->dataset = dataset;
    loader->sampler = sampler;
    loader->first_step = first_step;
    loader->augment = augment;
    loader->worker_count = count;
    for (int i = 0; i < count; i++) {
        struct worker *worker = &loader->workers[i];

        worker->loader = loader;
        worker->next = i;
        sem_init(&worker->wanted, 0, SLOTS - 1);
        sem_init(&worker->ready, 0, 0);
        if (!allocate_slots(worker, micro_batch) ||
            (workers && pthread_create(&worker->thread, NULL, work, worker) != 0)) {
            loader_destroy(loader);
            return NULL;
        }
        loader->threads += workers > 0;
    }
    return loader;
}

void loader_destroy(struct loader *loader)
{
    if (!loader)
        return;
    loader->stopping = true;
    for (int i = 0; i < loader->worker_count; i++) {
        struct worker *worker = &loader->workers[i];

        if (i < loader->threads) {
            sem_post(&worker->wanted);
            pthread_join(worker->thread, NULL);
        }
        for (int slot = 0; slot < SLOTS; slot++) {
            free(worker->batches[slot].samples);
            free(worker->batches[slot].inputs);
            free(worker->batches[slot].labels);
        }
    }
    free(loader);
}

const struct micro_batch *loader_next(struct loader *loader)
{
    struct worker *worker = &loader->workers[loader->delivered % loader->worker_count];

    if (loader->threads == 0) {
        prepare(worker);
    } else {
        if (loader->delivered > 0)
            sem_post(&loader->workers[(loader->delivered - 1) % loader->worker_count].wanted);
        await(&worker->ready);
    }
    return slot_of(worker, loader->delivered++);
}
