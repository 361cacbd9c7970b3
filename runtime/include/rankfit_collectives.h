/* Statuses, groups, collectives and the keyed batch broadcast, on which the other headers build.
 * Include rankfit.h, which has the rules that hold for all of them. */
#ifndef RANKFIT_COLLECTIVES_H
#define RANKFIT_COLLECTIVES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "rankfit_geometry.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rankfit_group rankfit_group;
typedef struct rankfit_work rankfit_work;
typedef struct rankfit_batch rankfit_batch;

/* A cudaStream_t, where NULL is the default stream; not cudaStreamPerThread, nor one that is being
 * captured into a graph. The MPI backend ignores it. */
typedef void *rankfit_stream;

typedef enum rankfit_status {
    RANKFIT_OK = 0,
    RANKFIT_END_OF_DATA = 1,         /* not an error: see rankfit_broadcast_batch() */
    RANKFIT_ERROR_ARGUMENT = -1,     /* a bad argument */
    RANKFIT_ERROR_SETUP = -2,        /* the environment, the installation or the GPU */
    RANKFIT_ERROR_MEMORY = -3,       /* out of host or device memory */
    RANKFIT_ERROR_NOT_MEMBER = -4,   /* the rank is outside the group */
    RANKFIT_ERROR_TIMEOUT = -5,      /* a peer is dead, stopped or elsewhere */
    RANKFIT_ERROR_MISMATCH = -6,     /* the ranks made different calls */
    RANKFIT_ERROR_BACKEND = -7,      /* NCCL, CUDA or MPI reported a failure */
    RANKFIT_ERROR_GROUP_FAILED = -8, /* an earlier operation failed the group */
} rankfit_status;

typedef enum rankfit_dtype {
    RANKFIT_FLOAT64 = 0,
    RANKFIT_FLOAT32 = 1,
    RANKFIT_FLOAT16 = 2,
    RANKFIT_BFLOAT16 = 3,
    RANKFIT_INT64 = 4,
    RANKFIT_INT32 = 5,
    RANKFIT_UINT8 = 6,
    /* These can be moved, but not reduced. */
    RANKFIT_BOOL = 7,
    RANKFIT_INT8 = 8,
    RANKFIT_INT16 = 9,
    RANKFIT_UINT16 = 10,
    RANKFIT_UINT32 = 11,
    RANKFIT_UINT64 = 12,
    RANKFIT_FLOAT8_E4M3 = 13,
    RANKFIT_FLOAT8_E5M2 = 14,
    RANKFIT_COMPLEX64 = 15,
    RANKFIT_COMPLEX128 = 16,
} rankfit_dtype;

/* Integer sums wrap, and their average rounds toward zero. MIN and MAX of a NaN are unspecified. */
typedef enum rankfit_op {
    RANKFIT_SUM = 0,
    RANKFIT_AVERAGE = 1,
    RANKFIT_MIN = 2,
    RANKFIT_MAX = 3,
} rankfit_op;

/* The library's version, as "MAJOR.MINOR.PATCH". The text is static. */
const char *rankfit_version(void);

/* The cause of this thread's latest error. The library owns the text, until the next error. */
const char *rankfit_last_error(void);

/* The bytes in one element, or 0 for an unknown type. */
size_t rankfit_dtype_size(rankfit_dtype dtype);

/* ---- The world ---- */

/* Start from RANKFIT_OPTIONS_INIT. Later versions add members at the end. */
struct rankfit_options {
    size_t size;
    const char *backend;    /* "nccl" or "mpi"; NULL: RANKFIT_BACKEND, else "nccl" */
    double timeout_seconds; /* for each wait; 0: RANKFIT_TIMEOUT, else 600 */
    int device;             /* the CUDA device; -1: LOCAL_RANK */
    uint32_t flags;
};

/* Compare the ranks' calls before each operation, as RANKFIT_CHECK=1 does. One rank sets it for
 * all. An asynchronous call then waits until its peers have made theirs. */
#define RANKFIT_CHECK_CALLS 0x1U
/* Send groups of one through the backend too, to try it on a single GPU. One rank sets it for all.
 */
#define RANKFIT_NO_SHORTCUTS 0x2U

/* clang-format off */
#define RANKFIT_OPTIONS_INIT {sizeof(struct rankfit_options), NULL, 0.0, -1, 0}
/* clang-format on */

/* Joins the world that the environment describes; with no rank variables, a world of one. Every
 * rank calls it. `options` may be NULL. Free *world with rankfit_finalize(). After an error it is
 * NULL. */
rankfit_status rankfit_init(const struct rankfit_options *options, rankfit_group **world);

/* Destroys the world and every group made from it that is left, whose handles are then invalid.
 * Takes NULL. */
void rankfit_finalize(rankfit_group *world);

/* ---- Groups ---- */

/* Makes a group of `count` ranks of `parent`, numbered in the order given. Every rank of `parent`
 * calls it with the same list. Outside the list, and after an error, *group is NULL, and operations
 * on NULL give NOT_MEMBER. `name`, for error messages, is copied and may be NULL.
 * rankfit_group_destroy() frees the group, or else rankfit_finalize() does. */
rankfit_status rankfit_subgroup(rankfit_group *parent, const int *ranks, int count,
                                const char *name, rankfit_group **group);

typedef enum rankfit_axis {
    RANKFIT_AXIS_TENSOR = 0,
    RANKFIT_AXIS_DATA = 1,
    RANKFIT_AXIS_PIPELINE = 2,
} rankfit_axis;

/* Lays a mesh over `group`. A size of 0 stands for RANKFIT_TENSOR_PARALLEL or
 * RANKFIT_PIPELINE_PARALLEL, else 1. It does not communicate. After an error *mesh is untouched. */
rankfit_status rankfit_group_mesh(const rankfit_group *group, int tensor, int pipeline,
                                  struct rankfit_mesh *mesh);

/* Makes the group of the ranks that differ from the caller only along `axis`, numbered by their
 * index on it. Every rank of `parent` calls it. *group is as from rankfit_subgroup(). */
rankfit_status rankfit_axis_group(rankfit_group *parent, const struct rankfit_mesh *mesh,
                                  rankfit_axis axis, rankfit_group **group);

/* Lets pending operations end, then frees the group; its subgroups live on. Every member calls it.
 * Takes NULL. On a world it is rankfit_finalize(). */
void rankfit_group_destroy(rankfit_group *group);

/* Fails the group on this rank, and on a world all of its groups: what is pending ends, and
 * teardown does not wait for peers. For a rank that gives up. Any thread may call it. Takes NULL.
 */
void rankfit_group_abort(rankfit_group *group);

/* Sets the deadline of the group's waits, those under way too. A group starts with its parent's.
 * After an error it keeps the one that it had. */
rankfit_status rankfit_group_set_timeout(rankfit_group *group, double seconds);

int rankfit_group_rank(const rankfit_group *group);            /* -1 for NULL */
int rankfit_group_size(const rankfit_group *group);            /* 0 for NULL */
int rankfit_group_device(const rankfit_group *group);          /* -1 if tensors are on the host */
const char *rankfit_group_name(const rankfit_group *group);    /* the group owns the text */
const char *rankfit_group_backend(const rankfit_group *group); /* "nccl" or "mpi" */
bool rankfit_group_failed(const rankfit_group *group);

/* Both give -1 for a rank that is not in the group. */
int rankfit_to_world_rank(const rankfit_group *group, int group_rank);
int rankfit_from_world_rank(const rankfit_group *group, int world_rank);

/* Totals since the group was made. Set `size` first; later versions add members at the end. */
struct rankfit_stats {
    size_t size;
    uint64_t transfers;     /* operations handed to the backend, the library's own included */
    uint64_t bytes;         /* their size: the larger of each one's input and output */
    uint64_t scratch_bytes; /* what the group holds now, batches aside */
    double wait_seconds;    /* spent in blocking calls and in rankfit_wait() */
};

rankfit_status rankfit_group_stats(const rankfit_group *group, struct rankfit_stats *stats);

/* ---- Collectives ----
 *
 * All members make the same calls in the same order, and a group runs them in that order.
 *
 * With `work` NULL a call returns when the result is there. Otherwise it is asynchronous: on NCCL
 * it returns once the operation is on `stream`. Pass *work to rankfit_wait() once, and until then
 * leave the buffers alone (later work on the same stream may use them). After an error *work is
 * NULL. Buffers do not overlap, except in place as each function describes.
 */

rankfit_status rankfit_broadcast(rankfit_group *group, void *data, size_t count,
                                 rankfit_dtype dtype, int root, rankfit_stream stream,
                                 rankfit_work **work);

/* In place if output == input. */
rankfit_status rankfit_all_reduce(rankfit_group *group, const void *input, void *output,
                                  size_t count, rankfit_dtype dtype, rankfit_op op,
                                  rankfit_stream stream, rankfit_work **work);

/* `input` has one shard of `shard_count` elements for each rank; `output` gets the reduction of the
 * caller's. In place if `output` is that shard of `input`. */
rankfit_status rankfit_reduce_scatter(rankfit_group *group, const void *input, void *output,
                                      size_t shard_count, rankfit_dtype dtype, rankfit_op op,
                                      rankfit_stream stream, rankfit_work **work);

/* `output` gets every rank's `input`, in rank order. In place if `input` is the caller's shard of
 * `output`. */
rankfit_status rankfit_all_gather(rankfit_group *group, const void *input, void *output,
                                  size_t shard_count, rankfit_dtype dtype, rankfit_stream stream,
                                  rankfit_work **work);

/* A send may not end before its receive starts, and holds up what follows it in the group. Ranks
 * that send to each other, or in a ring, use rankfit_send_receive(). */
rankfit_status rankfit_send(rankfit_group *group, const void *input, size_t count,
                            rankfit_dtype dtype, int to, rankfit_stream stream,
                            rankfit_work **work);

rankfit_status rankfit_receive(rankfit_group *group, void *output, size_t count,
                               rankfit_dtype dtype, int from, rankfit_stream stream,
                               rankfit_work **work);

/* A send and a receive at once. `to` and `from` may both be the caller. */
rankfit_status rankfit_send_receive(rankfit_group *group, const void *input, size_t input_count,
                                    int to, void *output, size_t output_count, int from,
                                    rankfit_dtype dtype, rankfit_stream stream,
                                    rankfit_work **work);

rankfit_status rankfit_barrier(rankfit_group *group, rankfit_stream stream, rankfit_work **work);

/* Waits for the operation and gives its status. It frees `work`, also after an error. It may be
 * called after the group is destroyed. Takes NULL. */
rankfit_status rankfit_wait(rankfit_work *work);

/* True if rankfit_wait() would return at once. */
bool rankfit_work_done(rankfit_work *work);

/* While this thread waits for an operation, it calls `interrupted(argument)` every 50 ms. If that
 * returns true, the operation's group fails, and the wait gives GROUP_FAILED. Of the library it may
 * call rankfit_group_abort() alone. For a program that must answer signals. NULL removes it.
 * `argument` must stay valid until then. */
void rankfit_set_interrupt_check(bool (*interrupted)(void *argument), void *argument);

/* ---- Bytes and batches ---- */

/* Broadcasts host bytes whose length only the root knows. The root passes *data and *size, which
 * stay as they are. The others get them, with *data from malloc() for the caller to free. After an
 * error there is nothing to free. It blocks. */
rankfit_status rankfit_broadcast_bytes(rankfit_group *group, void **data, size_t *size, int root);

#define RANKFIT_MAX_DIMENSIONS 64
#define RANKFIT_MAX_KEY_BYTES 4096

/* A named, contiguous, row-major tensor. */
struct rankfit_tensor {
    const char *key;
    void *data;           /* may be NULL if there are no elements */
    const int64_t *shape; /* may be NULL if there are no dimensions */
    int dimensions;
    rankfit_dtype dtype;
    uint32_t tag; /* the caller's: it arrives unchanged */
};

/* A batch holds the tensors of one broadcast, in a buffer that the next reuses. To keep several
 * alive, use several. It may be used with any group, and may outlive them. After an error *batch is
 * NULL. */
rankfit_status rankfit_batch_create(rankfit_batch **batch);
void rankfit_batch_destroy(rankfit_batch *batch); /* takes NULL */

/* Gives `batch` on every member, the root too, a copy of the root's `count` tensors in the
 * backend's memory. It blocks. While keys and shapes repeat, it is one transfer, one wait
 * for the stream and no allocation.
 *
 * Only the root's `tensors`, `count` and `float32_as` are read. Its data may be on the host under
 * either backend, but not in `batch` itself. Float32 tensors arrive as `float32_as`: FLOAT32,
 * FLOAT16 or BFLOAT16, rounded to nearest even. If the root passes NULL for `tensors`, every member
 * gets RANKFIT_END_OF_DATA. After that, or an error, `batch` is empty. */
rankfit_status rankfit_broadcast_batch(rankfit_group *group, const struct rankfit_tensor *tensors,
                                       size_t count, rankfit_dtype float32_as, int root,
                                       rankfit_stream stream, rankfit_batch *batch);

/* The batch owns these tensors with their keys, shapes and data, until its next broadcast or its
 * destruction. They are in the root's order, each at a multiple of 64 bytes. An index or a key that
 * is not there gives NULL. */
size_t rankfit_batch_count(const rankfit_batch *batch);
const struct rankfit_tensor *rankfit_batch_tensor(const rankfit_batch *batch, size_t index);
const struct rankfit_tensor *rankfit_batch_find(const rankfit_batch *batch, const char *key);

/* Changes when a broadcast changes any key, type, shape, tag or address in the batch. */
uint64_t rankfit_batch_generation(const rankfit_batch *batch);

/* ---- The backend's memory, for programs that run on either backend without calling CUDA ---- */

/* Free *buffer with rankfit_buffer_free(), and before the world is finalized. After an error it is
 * NULL. */
rankfit_status rankfit_buffer_alloc(rankfit_group *group, size_t bytes, void **buffer);
void rankfit_buffer_free(rankfit_group *group, void *buffer); /* takes a NULL buffer */

/* Copies between any two of host and backend memory, after the work on `stream`. It blocks. */
rankfit_status rankfit_buffer_copy(rankfit_group *group, void *to, const void *from, size_t bytes,
                                   rankfit_stream stream);

#ifdef __cplusplus
}
#endif

#endif
