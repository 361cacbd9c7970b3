/* Data-parallel training on Fashion-MNIST, with loader threads and librankfit. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rankfit.h>

#include "loader.h"
#include "model.h"

enum {
    EXIT_BAD_INPUT = 2
};

struct trainer {
    struct settings settings;
    struct dataset training;
    struct dataset test;
    struct loader *loader;
    rankfit_group *world;
    int rank;
    int world_size;
    long steps_per_epoch;
    void *staging; /* the model is on the CPU, so on NCCL its tensors pass through here */
    union parameters weights;
    union parameters momentum;
    union parameters gradient;
};

static bool succeeded(rankfit_status status)
{
    if (status != RANKFIT_OK)
        fprintf(stderr, "train: %s\n", rankfit_last_error());
    return status == RANKFIT_OK;
}

enum exchange {
    SUM_OVER_RANKS,
    TAKE_FROM_RANK_0
};

static bool exchange(struct trainer *trainer, enum exchange how, float *values, size_t count)
{
    rankfit_group *world = trainer->world;
    void *tensor = trainer->staging ? trainer->staging : values;
    size_t bytes = count * sizeof(*values);
    rankfit_status status = rankfit_buffer_copy(world, tensor, values, bytes, NULL);

    if (!status && how == SUM_OVER_RANKS)
        status = rankfit_all_reduce(world, tensor, tensor, count, RANKFIT_FLOAT32, RANKFIT_SUM,
                                    NULL, NULL);
    else if (!status)
        status = rankfit_broadcast(world, tensor, count, RANKFIT_FLOAT32, 0, NULL, NULL);
    return succeeded(status ? status : rankfit_buffer_copy(world, values, tensor, bytes, NULL));
}

/* Adds this rank's share of the loss to *loss. */
static bool take_step(struct trainer *trainer, float learning_rate, float *loss)
{
    const struct settings *settings = &trainer->settings;

    memset(&trainer->gradient, 0, sizeof(trainer->gradient));
    for (int microstep = 0; microstep < settings->accumulation_steps; microstep++) {
        const struct micro_batch *batch = loader_next(trainer->loader);

        for (int i = 0; i < settings->micro_batch; i++)
            *loss += model_learn(&trainer->weights, batch->inputs + (size_t)i * PIXELS,
                                 batch->labels[i], &trainer->gradient);
    }
    if (!exchange(trainer, SUM_OVER_RANKS, trainer->gradient.all, PARAMETER_COUNT))
        return false;
    model_update(&trainer->weights, &trainer->momentum, &trainer->gradient, settings->global_batch,
                 learning_rate);
    return true;
}

static bool train(struct trainer *trainer)
{
    const struct settings *settings = &trainer->settings;
    long per_epoch = trainer->steps_per_epoch;
    long steps = settings->steps ? settings->steps : per_epoch * settings->epochs;
    float loss = 0;

    if (trainer->rank == 0)
        model_randomise(&trainer->weights, settings->seed);
    if (!exchange(trainer, TAKE_FROM_RANK_0, trainer->weights.all, PARAMETER_COUNT))
        return false;
    for (long step = 0; step < steps; step++) {
        long in_epoch = step % per_epoch + 1;
        double rate = settings->learning_rate * (double)(steps - step) / (double)steps;

        if (!take_step(trainer, (float)rate, &loss))
            return false;
        if (in_epoch < per_epoch && step + 1 < steps)
            continue;
        if (!exchange(trainer, SUM_OVER_RANKS, &loss, 1))
            return false;
        if (trainer->rank == 0)
            printf("epoch %ld: training loss %.4f\n", step / per_epoch + 1,
                   loss / (double)(in_epoch * settings->global_batch));
        loss = 0;
    }
    return true;
}

static bool evaluate(struct trainer *trainer)
{
    const struct dataset *test = &trainer->test;
    float input[PIXELS];
    float correct = 0;

    for (uint32_t i = trainer->rank; i < test->count; i += trainer->world_size) {
        dataset_decode(test, i, input);
        if (model_predict(&trainer->weights, input) == test->labels[i])
            correct++;
    }
    if (!exchange(trainer, SUM_OVER_RANKS, &correct, 1))
        return false;
    if (trainer->rank == 0)
        printf("test accuracy: %.4f\n", correct / (double)test->count);
    return true;
}

static bool join_world(struct trainer *trainer)
{
    struct rankfit_options options = RANKFIT_OPTIONS_INIT;

    /* Started by hand it has nobody to talk to, and computes on the CPU anyway. */
    if (!getenv("RANKFIT_BACKEND") && !getenv("WORLD_SIZE"))
        options.backend = "mpi";
    if (!succeeded(rankfit_init(&options, &trainer->world)))
        return false;
    trainer->rank = rankfit_group_rank(trainer->world);
    trainer->world_size = rankfit_group_size(trainer->world);
    return rankfit_group_device(trainer->world) < 0 ||
           succeeded(
               rankfit_buffer_alloc(trainer->world, sizeof(union parameters), &trainer->staging));
}

static bool read_inputs(struct trainer *trainer)
{
    struct settings *settings = &trainer->settings;

    if (!settings_fit_batch(settings, trainer->world_size) ||
        !dataset_read(&trainer->training, settings->data, "train") ||
        !dataset_read(&trainer->test, settings->data, "t10k"))
        return false;
    trainer->steps_per_epoch = trainer->training.count / settings->global_batch;
    if (trainer->steps_per_epoch > 0)
        return true;
    fprintf(stderr, "train: global batch %d is more than the %u samples; use a smaller one\n",
            settings->global_batch, trainer->training.count);
    return false;
}

static int run(struct trainer *trainer)
{
    const struct settings *settings = &trainer->settings;

    if (!join_world(trainer))
        return EXIT_FAILURE;
    if (!read_inputs(trainer))
        return EXIT_BAD_INPUT;
    trainer->loader =
        loader_create(&trainer->training, settings, trainer->rank, trainer->world_size);
    if (!trainer->loader) {
        fprintf(stderr, "train: cannot start %d loader workers\n", settings->workers);
        return EXIT_FAILURE;
    }
    if (trainer->rank == 0)
        printf("world size %d on %s, %d workers per rank, global batch %d = %d x %d x %d\n",
               trainer->world_size, rankfit_group_backend(trainer->world), settings->workers,
               settings->global_batch, settings->micro_batch, settings->accumulation_steps,
               trainer->world_size);
    return train(trainer) && evaluate(trainer) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    static struct trainer trainer;
    int status;

    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!settings_read(&trainer.settings, argc, argv))
        return EXIT_BAD_INPUT;
    status = run(&trainer);
    loader_destroy(trainer.loader);
    dataset_free(&trainer.training);
    dataset_free(&trainer.test);
    /* A rank that has failed leaves at once: teardown would wait for the others. */
    if (status == EXIT_SUCCESS) {
        rankfit_buffer_free(trainer.world, trainer.staging);
        rankfit_finalize(trainer.world);
    }
    return status;
}
