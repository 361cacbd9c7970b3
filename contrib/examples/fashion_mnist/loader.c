#include "loader.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "random.h"

/* Worker w of W prepares micro-batches w, w + W, w + 2W... Without workers the rank plays one. */
struct worker {
    struct loader *loader;
    int64_t next;
    struct micro_batch batch;
    pthread_t thread;
    sem_t wanted;
    sem_t ready;
};

struct loader {
    const struct dataset *dataset;
    const struct settings *settings;
    int rank;
    int world_size;
    int64_t delivered;
    atomic_bool stopping;
    int threads;
    int worker_count;
    struct worker workers[];
};

/* A shuffle that needs no table, so workers share nothing: a Feistel network permutes the next
 * power of four, and is repeated until it lands inside the dataset. */
static uint32_t shuffled(uint32_t index, uint32_t count, uint64_t key)
{
    unsigned half_bits = 1;
    uint32_t mask;

    while (1U << 2 * half_bits < count)
        half_bits++;
    mask = (1U << half_bits) - 1;
    do {
        for (uint64_t round = 0; round < 4; round++) {
            uint64_t state = key ^ round << 32 ^ (index & mask);

            index =
                (index & mask) << half_bits | ((index >> half_bits ^ next_random(&state)) & mask);
        }
    } while (index >= count);
    return index;
}

static void prepare(struct worker *worker)
{
    const struct loader *loader = worker->loader;
    const struct settings *settings = loader->settings;
    const struct dataset *dataset = loader->dataset;
    int64_t per_epoch =
        (int64_t)(dataset->count / settings->global_batch) * settings->accumulation_steps;
    uint64_t state = (uint64_t)settings->seed << 32 | (uint64_t)(worker->next / per_epoch);
    uint64_t key = next_random(&state);
    int64_t first =
        (worker->next % per_epoch * loader->world_size + loader->rank) * settings->micro_batch;

    for (int i = 0; i < settings->micro_batch; i++) {
        uint32_t sample = shuffled(first + i, dataset->count, key);

        dataset_decode(dataset, sample, worker->batch.inputs + (size_t)i * PIXELS);
        worker->batch.labels[i] = dataset->labels[sample];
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

    while (!worker->loader->stopping) {
        prepare(worker);
        sem_post(&worker->ready);
        await(&worker->wanted);
    }
    return NULL;
}

struct loader *loader_create(const struct dataset *dataset, const struct settings *settings,
                             int rank, int world_size)
{
    int count = settings->workers ? settings->workers : 1;
    struct loader *loader = calloc(1, sizeof(*loader) + count * sizeof(struct worker));

    if (!loader)
        return NULL;
    loader->dataset = dataset;
    loader->settings = settings;
    loader->rank = rank;
    loader->world_size = world_size;
    loader->worker_count = count;
    for (int i = 0; i < count; i++) {
        struct worker *worker = &loader->workers[i];

        worker->loader = loader;
        worker->next = i;
        worker->batch.inputs = calloc(settings->micro_batch, PIXELS * sizeof(float));
        worker->batch.labels = calloc(settings->micro_batch, 1);
        sem_init(&worker->wanted, 0, 0);
        sem_init(&worker->ready, 0, 0);
        if (!worker->batch.inputs || !worker->batch.labels ||
            (settings->workers && pthread_create(&worker->thread, NULL, work, worker) != 0)) {
            loader_destroy(loader);
            return NULL;
        }
        loader->threads += settings->workers > 0;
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
        free(worker->batch.inputs);
        free(worker->batch.labels);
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
    loader->delivered++;
    return &worker->batch;
}
