/* Data-parallel training on Fashion-MNIST, with loader threads and librankfit. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rankfit.h>

#include "checkpoint.h"
#include "loader.h"
#include "settings.h"

enum {
    EXIT_BAD_INPUT = 2,
    DEFAULT_GLOBAL_BATCH = 256
};

struct trainer {
    struct settings settings;
    struct dataset training;
    struct dataset test;
    rankfit_sampler *sampler;
    struct loader *loader;
    FILE *trace;
    rankfit_group *world;
    int rank;
    int world_size;
    void *staging; /* the model is on the CPU, so on NCCL its tensors pass through here */
    uint64_t step; /* over all epochs */
    bool paused;
    struct checkpoint state;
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
    const struct rankfit_geometry *geometry = rankfit_sampler_geometry(trainer->sampler);
    struct checkpoint *state = &trainer->state;

    memset(&trainer->gradient, 0, sizeof(trainer->gradient));
    for (uint32_t microstep = 0; microstep < geometry->accumulation_steps; microstep++) {
        const struct micro_batch *batch;

        rankfit_progress_wait(trainer->step / rankfit_sampler_steps_per_epoch(trainer->sampler));
        batch = loader_next(trainer->loader);
        rankfit_progress_batch(geometry->micro_batch_size);
        for (size_t i = 0; i < geometry->micro_batch_size; i++) {
            *loss += model_learn(&state->weights, batch->inputs + i * PIXELS, batch->labels[i],
                                 &trainer->gradient);
            if (trainer->trace)
                fprintf(trainer->trace, "%" PRIu64 " %" PRIu64 "\n", trainer->step,
                        batch->samples[i]);
        }
    }
    if (!exchange(trainer, SUM_OVER_RANKS, trainer->gradient.all, PARAMETER_COUNT))
        return false;
    model_update(&state->weights, &state->momentum, &trainer->gradient,
                 (int)geometry->global_batch_size, learning_rate);
    trainer->step++;
    return true;
}

static bool train(struct trainer *trainer)
{
    const struct settings *settings = &trainer->settings;
    uint64_t per_epoch = rankfit_sampler_steps_per_epoch(trainer->sampler);
    uint64_t steps = settings->steps ? (uint64_t)settings->steps : per_epoch * settings->epochs;
    uint64_t stop =
        settings->stop_at ? (uint64_t)settings->stop_at : per_epoch * settings->stop_epoch;
    double samples = 0;
    float loss = 0;

    stop = stop && stop < steps ? stop : steps;
    if (!exchange(trainer, TAKE_FROM_RANK_0, trainer->state.weights.all, PARAMETER_COUNT))
        return false;
    while (trainer->step < stop) {
        double rate = settings->learning_rate * (double)(steps - trainer->step) / (double)steps;

        if (settings->in_search &&
            !succeeded(rankfit_should_stop(trainer->world, NULL, &trainer->paused)))
            return false;
        if (trainer->paused)
            break;
        if (!take_step(trainer, (float)rate, &loss))
            return false;
        samples += rankfit_sampler_geometry(trainer->sampler)->global_batch_size;
        if (trainer->step % per_epoch && trainer->step < stop)
            continue;
        rankfit_progress_end_epoch();
        if (!exchange(trainer, SUM_OVER_RANKS, &loss, 1))
            return false;
        if (trainer->rank == 0)
            printf("epoch %" PRIu64 ": training loss %.4f\n", (trainer->step - 1) / per_epoch + 1,
                   loss / samples);
        samples = loss = 0;
    }
    rankfit_progress_end_epoch(); /* one that a pause has cut short */
    return true;
}

static bool save(struct trainer *trainer)
{
    uint64_t per_epoch = rankfit_sampler_steps_per_epoch(trainer->sampler);
    struct rankfit_position position = {trainer->step / per_epoch, trainer->step % per_epoch};

    if (!trainer->settings.save || trainer->rank != 0)
        return true;
    return succeeded(rankfit_sampler_save(trainer->sampler, position, &trainer->state.sampler)) &&
           checkpoint_write(&trainer->state, trainer->settings.save);
}

/* Outside a search, writing a result does nothing. */
static bool evaluate(struct trainer *trainer)
{
    const struct dataset *test = &trainer->test;
    float input[PIXELS];
    float correct = 0, loss = 0;

    for (uint32_t i = trainer->rank; i < test->count; i += trainer->world_size) {
        dataset_decode(test, i, input);
        if (model_predict(&trainer->state.weights, input, test->labels[i], &loss) ==
            test->labels[i])
            correct++;
    }
    if (!exchange(trainer, SUM_OVER_RANKS, &correct, 1) ||
        !exchange(trainer, SUM_OVER_RANKS, &loss, 1))
        return false;
    if (trainer->rank != 0)
        return true;

    const struct rankfit_metric metrics[] = {
        {"validation_loss", loss / (double)test->count},
        {"accuracy", correct / (double)test->count},
        {"global_batch_size", rankfit_sampler_geometry(trainer->sampler)->global_batch_size},
        {"final_target",
         trainer->settings.steps ? trainer->settings.steps : trainer->settings.epochs},
    };

    printf("test accuracy: %.4f\n", correct / (double)test->count);
    return succeeded(rankfit_write_result(metrics, sizeof(metrics) / sizeof(*metrics), false));
}

static bool report_pause(const struct trainer *trainer)
{
    if (trainer->rank != 0)
        return true;
    printf("paused after step %" PRIu64 "\n", trainer->step);
    return succeeded(rankfit_write_result(NULL, 0, true));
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

static bool make_sampler(struct trainer *trainer)
{
    struct rankfit_sampler_options options = RANKFIT_SAMPLER_OPTIONS_INIT;

    options.samples = trainer->training.count;
    options.seed = trainer->settings.seed;
    options.geometry.data_parallel_size = trainer->world_size;
    options.data_index = trainer->rank;
    /* Otherwise the sampler takes the job's batch sizes. */
    if (!getenv("RANKFIT_GLOBAL_BATCH") && !getenv("RANKFIT_MICRO_BATCH"))
        options.geometry.micro_batch_size =
            (DEFAULT_GLOBAL_BATCH + trainer->world_size - 1) / trainer->world_size;
    return succeeded(rankfit_sampler_create(&options, &trainer->sampler));
}

static bool start_or_resume(struct trainer *trainer)
{
    struct rankfit_position position;

    if (!trainer->settings.resume) {
        if (trainer->rank == 0)
            model_randomise(&trainer->state.weights, trainer->settings.seed);
        return true;
    }
    if (!checkpoint_read(&trainer->state, trainer->settings.resume) ||
        !succeeded(rankfit_sampler_restore(trainer->sampler, &trainer->state.sampler, &position)))
        return false;
    trainer->step =
        position.epoch * rankfit_sampler_steps_per_epoch(trainer->sampler) + position.step;
    return true;
}

static bool open_outputs(struct trainer *trainer)
{
    const struct settings *settings = &trainer->settings;
    char name[32];

    if (settings->save && !make_folder(settings->save))
        return false;
    if (!settings->trace)
        return true;
    snprintf(name, sizeof(name), "rank%d", trainer->rank);
    trainer->trace = make_folder(settings->trace) ? open_in(settings->trace, name, "a") : NULL;
    return trainer->trace != NULL;
}

static int run(struct trainer *trainer)
{
    const struct settings *settings = &trainer->settings;
    const struct rankfit_geometry *geometry;

    if (settings->in_search && !succeeded(rankfit_stop_on_signal(SIGTERM)))
        return EXIT_FAILURE;
    if (!join_world(trainer))
        return EXIT_FAILURE;
    if (!dataset_read(&trainer->training, settings->data, "train") ||
        !dataset_read(&trainer->test, settings->data, "t10k") || !make_sampler(trainer) ||
        !start_or_resume(trainer) || !open_outputs(trainer))
        return EXIT_BAD_INPUT;
    trainer->loader = loader_create(&trainer->training, trainer->sampler, trainer->step,
                                    settings->workers, settings->augment);
    if (!trainer->loader) {
        fprintf(stderr, "train: cannot start %d loader workers\n", settings->workers);
        return EXIT_FAILURE;
    }
    geometry = rankfit_sampler_geometry(trainer->sampler);
    if (trainer->rank == 0)
        printf("world size %d on %s, %d workers per rank, global batch %u = %u x %u x %d\n",
               trainer->world_size, rankfit_group_backend(trainer->world), settings->workers,
               geometry->global_batch_size, geometry->micro_batch_size,
               geometry->accumulation_steps, trainer->world_size);
    if (!train(trainer) || !save(trainer))
        return EXIT_FAILURE;
    return (trainer->paused ? report_pause(trainer) : evaluate(trainer)) ? EXIT_SUCCESS
                                                                         : EXIT_FAILURE;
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
    rankfit_sampler_destroy(trainer.sampler);
    dataset_free(&trainer.training);
    dataset_free(&trainer.test);
    /* A rank that has failed leaves at once: teardown would wait for the others. */
    if (status == EXIT_SUCCESS) {
        rankfit_buffer_free(trainer.world, trainer.staging);
        rankfit_finalize(trainer.world);
    }
    return status;
}
