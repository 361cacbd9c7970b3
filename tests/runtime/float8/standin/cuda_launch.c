/* The CUDA stand-in's kernel launches. The module that nvcc built registers its kernels by name,
 * and a launch runs the CPU's copy of that kernel when its stream gets there. */
#include <stdatomic.h>
#include <string.h>
#include <time.h>

#include "kernels.h"
#include "kernels_on_cpu.h"
#include "standin.h"

enum {
    MOST_KERNELS = 32,
    MOST_BLOCK_THREADS = 1024,
    MOST_ARGUMENT_BYTES = 4096,
    LONGEST_HOLD_SECONDS = 60
};

/* What nvcc's code calls. The toolkit declares them for C++ alone. */
void **__cudaRegisterFatBinary(void *binary);
void __cudaRegisterFatBinaryEnd(void **handle);
void __cudaUnregisterFatBinary(void **handle);
void __cudaRegisterFunction(void **handle, const char *address, char *symbol, const char *name);
void __cudaPopCallConfiguration(void);
void __cudaGetKernel(void) __attribute__((alias("__cudaPopCallConfiguration")));
void __cudaLaunchKernel(void) __attribute__((alias("__cudaPopCallConfiguration")));

/* Stops the stream until *released. Tests reach it with dlsym(). */
void standin_hold_stream(cudaStream_t stream, const atomic_bool *released);

static struct {
    const void *address;
    const struct kernel *kernel;
} registered[MOST_KERNELS];
static size_t registered_count;

void **__cudaRegisterFatBinary(void *binary)
{
    return binary;
}

void __cudaRegisterFatBinaryEnd(void **handle)
{
    (void)handle;
}

void __cudaUnregisterFatBinary(void **handle)
{
    (void)handle;
}

void __cudaRegisterFunction(void **handle, const char *address, char *symbol, const char *name)
{
    const struct kernel *kernel = find_kernel(name);

    (void)handle;
    (void)symbol;
    if (kernel && registered_count < MOST_KERNELS) {
        registered[registered_count].address = address;
        registered[registered_count++].kernel = kernel;
    }
}

void __cudaPopCallConfiguration(void)
{
    standin_breach("a kernel is called like a function, without cudaLaunchKernel()");
}

struct launch {
    struct task task;
    const struct kernel *kernel;
    unsigned blocks;
    unsigned threads;
    int device;
    max_align_t args[];
};

#define REACH(pointer, bytes) \
    ((pointer) = (pointer) ? (void *)standin_reach(pointer, bytes, device) : NULL)

static struct tracker *reach_tracker(struct tracker *tracker, int device)
{
    const struct tracker *head = (void *)standin_reach(tracker, sizeof(*tracker), device);

    return (void *)standin_reach(tracker, sizeof(*head) + head->history_len * sizeof(amax_bits),
                                 device);
}

static void reach_pass(union pass *pass, bool decodes, int device)
{
    struct encode_args *encode = &pass->encode;
    struct decode_args *decode = &pass->decode;

    if (decodes) {
        REACH(decode->codes, decode->count);
        REACH(decode->values, decode->count * value_bytes(decode->dtype));
        REACH(decode->scale, sizeof(float));
        return;
    }
    REACH(encode->values, encode->count * value_bytes(encode->dtype));
    REACH(encode->codes, encode->count);
    REACH(encode->scale, sizeof(float));
    REACH(encode->amax, sizeof(amax_bits));
    REACH(encode->unless, sizeof(amax_bits));
}

/* Turns the arguments' device pointers into those of the bytes behind them. */
static void reach_arguments(struct launch *launch)
{
    const char *name = launch->kernel->name;
    void *arguments = launch->args;
    int device = launch->device;

    if (strcmp(name, "float8_scale_kernel") == 0) {
        struct scale_args *scales = ((struct scale_list *)arguments)->scales;

        for (struct scale_args *args = scales; args < scales + launch->blocks; args++) {
            args->tracker = args->tracker ? reach_tracker(args->tracker, device) : NULL;
            REACH(args->result, sizeof(float));
        }
    } else if (strcmp(name, "float8_sync_kernel") == 0) {
        struct sync_args *args = arguments;

        REACH(args->offers, args->count * sizeof(struct offer));
        for (size_t i = 0; i < args->count; i++)
            args->trackers[i] = reach_tracker(args->trackers[i], device);
    } else if (strcmp(name, "batch_narrow_kernel") == 0) {
        struct narrow_args *args = arguments;

        REACH(args->to, args->count * sizeof(uint16_t));
        REACH(args->from, args->count * sizeof(float));
    } else {
        struct tensor_list *list = arguments;

        for (unsigned i = 0; i < list->count; i++)
            reach_pass(&list->passes[i], strstr(name, "decode") != NULL, device);
    }
}

static bool run_launch(struct task *task)
{
    struct launch *launch = (struct launch *)task;

    reach_arguments(launch);
    /* Every second GPU is an older one, so that a world of several tries both ways. */
    has_float8_conversions = launch->device % 2 == 0;
    run_grid(launch->kernel, launch->args, launch->blocks, launch->threads);
    return true;
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    ENTER_STANDIN;
    const struct kernel *kernel = NULL;
    struct launch *launch;

    for (size_t i = 0; i < registered_count; i++)
        if (registered[i].address == func)
            kernel = registered[i].kernel;
    stream = standin_stream(stream);
    if (!kernel || stream->device != standin_current_device())
        standin_breach("a kernel is unknown, or its stream is not the current device's");
    if (gridDim.x == 0 || blockDim.x == 0 || blockDim.x > MOST_BLOCK_THREADS || sharedMem ||
        gridDim.y * gridDim.z * blockDim.y * blockDim.z != 1 ||
        kernel->args_bytes > MOST_ARGUMENT_BYTES)
        return standin_error(cudaErrorInvalidConfiguration);
    if (standin_has_fault("lost-gpu"))
        return standin_error(cudaErrorECCUncorrectable);
    standin_calls()->launches++;
    launch = standin_calloc(sizeof(*launch) + kernel->args_bytes);
    launch->task.run = run_launch;
    launch->kernel = kernel;
    launch->blocks = gridDim.x;
    launch->threads = blockDim.x;
    launch->device = stream->device;
    memcpy(launch->args, args[0], kernel->args_bytes);
    standin_enqueue(stream, &launch->task);
    return cudaSuccess;
}

struct hold {
    struct task task;
    const atomic_bool *released;
    time_t since;
};

static bool run_hold(struct task *task)
{
    const struct hold *hold = (struct hold *)task;

    if (!*hold->released && time(NULL) - hold->since > LONGEST_HOLD_SECONDS)
        standin_breach("the host waits for a stream that is held");
    return *hold->released;
}

void standin_hold_stream(cudaStream_t stream, const atomic_bool *released)
{
    ENTER_STANDIN;
    struct hold *hold = standin_calloc(sizeof(*hold));

    *hold = (struct hold){.task.run = run_hold, .released = released, .since = time(NULL)};
    standin_enqueue(standin_stream(stream), &hold->task);
}
