/*
 * A stand-in for the CUDA runtime and NCCL, for tests on machines without a GPU. It is never
 * installed. Put its folder on LD_LIBRARY_PATH, and a program built against the real libraries runs
 * on it. Where CUDA or NCCL leave a choice, it takes the one that is hardest on the caller.
 *
 * It has a GPU for each entry of CUDA_VISIBLE_DEVICES, or 8. A breach of the documented rules ends
 * the process with status 86 and a line that begins "stand-in: breach:".
 *
 * This header is what its two halves share, and what tests reach with dlsym().
 */
#ifndef RANKFIT_STANDIN_H
#define RANKFIT_STANDIN_H

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    STANDIN_BREACH_STATUS = 86,
    STANDIN_MOST_GPUS = 16,
    STANDIN_GPU_NAME_BYTES = 128
};

/*
 * Makes something go wrong from now on; NULL ends it. STANDIN_FAULT sets it at the start.
 *
 *   broken-gpu     the GPU is listed, but no context can be made on it
 *   lost-gpu       every query of a stream, an event or a pointer gives a sticky error
 *   no-memory      cudaMalloc fails
 *   old-nccl       NCCL gives its version as 2.17.1
 *   silent-peers   a dead peer is not reported, as on NVLink
 *   launch-hangs   an operation never reaches its stream, as when NCCL connects to a peer first
 *   split-hangs    a split makes its communicator, but never ends
 *   abort-hangs    an abort does not end the kernels, and so never returns
 */
void standin_set_fault(const char *fault);
bool standin_has_fault(const char *fault);

/* The allocations, streams, events and communicators that are alive. */
int standin_live_objects(void);
void standin_count_object(int change);

/* What the process has asked of CUDA. A test may reset them. */
struct standin_counts {
    int synchronisations; /* calls that wait: those named so, frees, and copies of pageable memory
                           */
    int events;           /* recorded; the library needs one for each thing that it may wait for */
    int copies_to_host;
    size_t bytes_to_host;
    int allocations; /* of device or pinned memory */
    int launches;    /* of kernels other than NCCL's */
};
struct standin_counts *standin_calls(void);

_Noreturn void standin_breach(const char *format, ...) __attribute__((format(printf, 1, 2)));
void *standin_calloc(size_t bytes);

/* One lock guards everything. ENTER_STANDIN holds it to the end of the block. */
bool standin_lock(void);
void standin_unlock(const bool *held);
#define ENTER_STANDIN \
    const bool standin_held __attribute__((cleanup(standin_unlock), unused)) = standin_lock()

/* Lets other threads in for a moment. */
void standin_pause(void);

/* Keeps `code` for cudaGetLastError(), and returns it. */
cudaError_t standin_error(cudaError_t code);
int standin_current_device(void);

/* The same for two processes exactly if they mean one GPU. */
void standin_gpu_name(int device, char name[STANDIN_GPU_NAME_BYTES]);

/* Where the bytes behind a device pointer are. A breach unless a kernel on `device` could reach
 * them all. */
char *standin_reach(const void *pointer, size_t bytes, int device);

/* Work on a stream. It is freed once `run`, which must not block for long, returns true. */
struct task {
    bool (*run)(struct task *task);
    struct task *next;
    uint64_t number;
};

struct CUstream_st {
    struct CUstream_st *next;
    int device;
    bool legacy;
    bool blocking; /* it is ordered with the legacy default stream */
    bool capturing;
    bool destroyed;
    int launches; /* operations that NCCL has accepted and not yet put on it */
    struct task *first;
    struct task *last;
};

/* Resolves the default stream. A breach if the stream does not exist. */
cudaStream_t standin_stream(cudaStream_t handle);
void standin_enqueue(cudaStream_t stream, struct task *task);

/* While any thread captures in the global mode, CUDA forbids queries and frees to all that are in
 * that mode. True if the calling thread is, which has then spoilt the capture. */
bool standin_spoils_capture(void);

/* Runs what can run on all streams. True if nothing is left. */
bool standin_run_device(void);
void standin_wait_for_stream(cudaStream_t stream);
void standin_wait_for_device(void);

#endif
