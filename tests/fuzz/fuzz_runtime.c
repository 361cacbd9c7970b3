/* What librankfit reads. The first letter picks it: f for a float8 state, s for a sampler's, b for
 * the layout of a batch, and e for the environment. */
#include <math.h>
#include <rankfit.h>
#include <unistd.h>
#include <zlib.h>

#include "runtime/common/launch.h"
#include "runtime/core/layout.h"
#include "tests/fuzz/input.h"

enum {
    LONGEST_MESSAGE = 1 << 16
};

static void load_into(rankfit_float8_scaling *scaling, const void *state, size_t size)
{
    struct rankfit_float8_stats stats = {.size = sizeof(stats)};
    void *saved;

    if (rankfit_float8_load(scaling, state, size, NULL) == RANKFIT_OK) {
        REQUIRE(rankfit_float8_scaling_stats(scaling, &stats, NULL) == RANKFIT_OK);
        REQUIRE(stats.scale > 0 && isfinite(stats.scale));
        REQUIRE(rankfit_float8_save(scaling, &saved, &size, NULL) == RANKFIT_OK);
        REQUIRE(rankfit_float8_load(scaling, saved, size, NULL) == RANKFIT_OK);
        free(saved);
    }
    rankfit_float8_scaling_destroy(scaling);
}

/* As it is, and with the checksum that a fuzzer cannot guess. */
static void load_float8(struct rf_span bytes)
{
    uint32_t sum = (uint32_t)crc32(0, (const Bytef *)bytes.at, (uInt)bytes.length);
    char *state = malloc(bytes.length + sizeof(sum));
    rankfit_float8_scaling *scaling;

    REQUIRE(state);
    memcpy(state, bytes.at, bytes.length);
    for (size_t i = 0; i < sizeof(sum); i++)
        state[bytes.length + i] = (char)(sum >> 8 * i);
    REQUIRE(!rankfit_float8_delayed_create(NULL, RANKFIT_FLOAT8_E4M3, RANKFIT_HOST, &scaling));
    load_into(scaling, bytes.at, bytes.length);
    REQUIRE(!rankfit_float8_delayed_create(NULL, RANKFIT_FLOAT8_E4M3, RANKFIT_HOST, &scaling));
    load_into(scaling, state, bytes.length + sizeof(sum));
    REQUIRE(!rankfit_float8_dynamic_create(RANKFIT_FLOAT8_E5M2, RANKFIT_HOST, &scaling));
    load_into(scaling, state, bytes.length + sizeof(sum));
    free(state);
}

/* Into the sampler that the state describes, as any other refuses it at once. */
static void restore_sampler(struct rf_span bytes)
{
    struct rankfit_sampler_options options = RANKFIT_SAMPLER_OPTIONS_INIT;
    struct rankfit_sampler_state state = {0};
    struct rankfit_position position;
    rankfit_sampler *sampler;
    uint64_t index;

    memcpy(&state, bytes.at, bytes.length < sizeof(state) ? bytes.length : sizeof(state));
    options.samples = state.samples;
    options.seed = state.seed;
    options.shuffle = state.shuffle != 0;
    options.geometry.global_batch_size = (uint32_t)state.global_batch_size;
    options.geometry.micro_batch_size = options.geometry.data_parallel_size = 1;
    options.data_index = 0;
    if (rankfit_sampler_create(&options, &sampler) != RANKFIT_OK)
        return;
    if (rankfit_sampler_restore(sampler, &state, &position) == RANKFIT_OK) {
        REQUIRE(rankfit_sampler_indices(sampler, position, 0, &index) == RANKFIT_OK);
        REQUIRE(index < state.samples);
    }
    rankfit_sampler_destroy(sampler);
}

static void read_layout(struct rf_span bytes)
{
    static char message[LONGEST_MESSAGE];
    struct layout_header header;
    struct rankfit_tensor *tensors;
    struct layout layout;
    bool sound;

    if (bytes.length < sizeof(header))
        return;
    memcpy(&header, bytes.at, sizeof(header));
    if (!layout_plausible(&header) || header.layout_bytes > bytes.length ||
        header.message_bytes > sizeof(message))
        return;
    layout = (struct layout){malloc(header.layout_bytes), header.layout_bytes};
    tensors = calloc(header.count + 1, sizeof(*tensors));
    REQUIRE(layout.header && tensors);
    memcpy(layout.header, bytes.at, header.layout_bytes);
    sound = layout_read(&layout, message, tensors);
    for (const struct rankfit_tensor *tensor = tensors; sound && tensor->key; tensor++) {
        size_t size = tensor_bytes(tensor->shape, tensor->dimensions, tensor->dtype);

        REQUIRE(strlen(tensor->key) < header.layout_bytes);
        REQUIRE((char *)tensor->data + size <= message + header.message_bytes);
    }
    free(tensors);
    free(layout.header);
}

static void read_environment(struct rf_span text)
{
    struct rankfit_geometry geometry = {0};
    char **own = environ;
    struct failure failure;
    struct launch launch;
    int count;

    environ = input_words(text, &count);
    if (launch_read(NULL, &launch, &failure) == RANKFIT_OK)
        REQUIRE(launch.rank >= 0 && launch.rank < launch.size && launch.timeout > 0);
    if (rankfit_geometry_resolve(&geometry) == RANKFIT_OK)
        REQUIRE((uint64_t)geometry.micro_batch_size * geometry.accumulation_steps *
                    geometry.data_parallel_size ==
                geometry.global_batch_size);
    environ = own;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rf_span input = input_start(data, size);

    if (rf_span_skip(&input, "f"))
        load_float8(input);
    else if (rf_span_skip(&input, "s"))
        restore_sampler(input);
    else if (rf_span_skip(&input, "b"))
        read_layout(input);
    else if (rf_span_skip(&input, "e"))
        read_environment(input);
    input_end();
    return 0;
}
