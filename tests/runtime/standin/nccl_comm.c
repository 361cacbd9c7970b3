#include "nccl_comm.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define ID_MARK "nccl stand-in"

enum {
    MOST_PROCESSES = 256,
    POLLS_BEFORE_LAUNCH = 2
};

static ncclComm_t comms; /* those that are gone too, so that their use is seen */
static const char *last_error = "";
static bool any_aborted; /* peers may then count operations that never began here */
static struct {
    int process;
    uint64_t taken;
} sequences[MOST_PROCESSES];

ncclComm_t comm_enter(ncclComm_t comm)
{
    if (!comm)
        standin_breach("a communicator is NULL");
    if (comm->callers++ > 0)
        standin_breach("two threads use a communicator at once");
    standin_lock();
    if (comm->state == STATE_GONE)
        standin_breach("a communicator is used after it was destroyed or aborted");
    return comm;
}

void comm_leave(const ncclComm_t *comm)
{
    (*comm)->callers--;
    standin_unlock(&(bool){true});
}

static bool busy(ncclComm_t comm)
{
    return !comm->error && comm->state != STATE_READY && comm->state != STATE_FINALIZED;
}

void comm_require_ready(ncclComm_t comm, const char *call)
{
    if (comm->error)
        standin_breach("%s on a communicator that has failed, and can only be aborted", call);
    if (busy(comm))
        standin_breach("%s while the communicator's state is ncclInProgress", call);
    if (comm->state == STATE_FINALIZED)
        standin_breach("%s on a finalized communicator", call);
}

uint64_t comm_next_sequence(ncclComm_t comm, int peer)
{
    for (int i = 0; i < MOST_PROCESSES && !any_aborted; i++) {
        if (sequences[i].process == 0)
            sequences[i].process = comm->processes[peer];
        if (sequences[i].process == comm->processes[peer])
            return ++sequences[i].taken;
    }
    return 0;
}

void comm_post_header(ncclComm_t comm, int peer)
{
    struct line *line = &comm->wire.lines[peer];

    line->out = (const char *)&comm->mine[peer];
    line->in = (char *)&comm->theirs[peer];
    line->out_bytes = line->in_bytes = sizeof(struct header);
}

static void post_to_all(ncclComm_t comm, const struct header *header)
{
    for (int peer = 0; peer < comm->wire.size; peer++) {
        comm->mine[peer] = comm->theirs[peer] = *header;
        if (peer != comm->wire.rank)
            comm_post_header(comm, peer);
    }
}

static void compare_headers(const struct header *mine, const struct header *theirs, int peer)
{
    const char *difference = NULL;

    if (mine->kind != theirs->kind)
        difference = "operation";
    else if (mine->dtype != theirs->dtype)
        difference = "type";
    else if (mine->op != theirs->op)
        difference = "reduction";
    else if (mine->root != theirs->root)
        difference = mine->kind == KIND_HELLO ? "number of ranks" : "root";
    else if (mine->sent_bytes != theirs->received_bytes ||
             mine->received_bytes != theirs->sent_bytes)
        difference = "count";
    else if (mine->sequence && theirs->sequence && mine->sequence != theirs->sequence)
        difference = "order of launches across communicators";
    if (difference)
        standin_breach("rank %d differs in the %s", peer, difference);
}

static void set_error(ncclComm_t comm, ncclResult_t error, const char *text)
{
    comm->error = error;
    last_error = text;
}

bool comm_pump(ncclComm_t comm)
{
    enum flow flow = wire_pump(&comm->wire);

    for (int peer = 0; peer < comm->wire.size; peer++)
        if (comm->wire.lines[peer].in == (char *)(&comm->theirs[peer] + 1))
            compare_headers(&comm->mine[peer], &comm->theirs[peer], peer);
    if (flow == FLOW_BROKEN && !standin_has_fault("silent-peers"))
        set_error(comm, ncclRemoteError, "a peer of the stand-in has closed its connection");
    return flow == FLOW_DONE;
}

static ncclComm_t comm_create(const ncclConfig_t *config, int device)
{
    const ncclConfig_t initialized = NCCL_CONFIG_INITIALIZER;
    ncclComm_t comm;

    if (config && config->magic != initialized.magic)
        standin_breach("a configuration does not start from NCCL_CONFIG_INITIALIZER");
    comm = standin_calloc(sizeof(*comm));
    comm->next = comms;
    comm->root = comm;
    comm->blocking = !config || config->blocking != 0;
    comm->device = device;
    comms = comm;
    standin_count_object(1);
    return comm;
}

static void advance_start(ncclComm_t comm)
{
    if (comm->state == STATE_CONNECTING && wire_connect(&comm->wire)) {
        struct header hello = {.kind = KIND_HELLO, .root = comm->wire.size, .process = getpid()};

        standin_gpu_name(comm->device, hello.gpu);
        post_to_all(comm, &hello);
        comm->state = STATE_GREETING;
    }
    if (comm->state != STATE_GREETING || !comm_pump(comm))
        return;
    comm->state = STATE_READY;
    for (int peer = 0; peer < comm->wire.size; peer++) {
        comm->processes[peer] = comm->theirs[peer].process;
        for (int other = 0; other < peer; other++)
            if (strcmp(comm->theirs[peer].gpu, comm->theirs[other].gpu) == 0)
                set_error(comm, ncclInvalidUsage, "Duplicate GPU detected by the stand-in");
    }
}

static void open_child(ncclComm_t comm)
{
    const struct header *own = &comm->theirs[comm->wire.rank];
    uint64_t id = (comm->wire.id * 1000003 + comm->splits) * 1000003 + own->color;
    int rank = 0;
    int size = 0;

    for (int peer = 0; peer < comm->wire.size; peer++) {
        const struct header *other = &comm->theirs[peer];

        if (other->color != own->color)
            continue;
        size++;
        rank += other->key < own->key || (other->key == own->key && peer < comm->wire.rank);
    }
    wire_open(&comm->child->wire, id, rank, size);
}

/* NCCL hands the child over at the very end, and also when the split has failed. */
static void hand_over_child(ncclComm_t comm)
{
    if (comm->child)
        __atomic_store_n(comm->child_place, comm->child, __ATOMIC_RELEASE);
    comm->child = NULL;
}

static void advance_split(ncclComm_t comm)
{
    if (comm->state == STATE_SPLITTING && comm_pump(comm)) {
        comm->state = comm->child ? STATE_MAKING_CHILD : STATE_READY;
        if (comm->child)
            open_child(comm);
    }
    if (comm->state == STATE_MAKING_CHILD && !standin_has_fault("split-hangs")) {
        advance_start(comm->child);
        comm->error = comm->child->error;
        if (!busy(comm->child))
            comm->state = STATE_READY;
    }
    if (!busy(comm))
        hand_over_child(comm);
}

/* Finalizing waits for the peers, unless one is gone. */
static void advance_end(ncclComm_t comm)
{
    if (comm->state == STATE_FLUSHING && comm->ended == comm->launched) {
        post_to_all(comm, &(struct header){.kind = KIND_FINALIZE});
        comm->state = STATE_PARTING;
    }
    if (comm->state == STATE_PARTING && wire_pump(&comm->wire) != FLOW_WAITING)
        comm->state = STATE_FINALIZED;
}

static ncclResult_t poll_state(ncclComm_t comm)
{
    if (busy(comm) && comm->state == STATE_LAUNCHING) {
        if (++comm->polls >= POLLS_BEFORE_LAUNCH && !standin_has_fault("launch-hangs"))
            operation_launch(comm);
    } else if (busy(comm)) {
        /* This waits for peers, and a GPU would not stand still meanwhile. */
        standin_run_device();
        advance_start(comm);
        advance_split(comm);
        advance_end(comm);
    }
    return busy(comm) ? ncclInProgress : comm->error;
}

static ncclResult_t wait_until_idle(ncclComm_t comm)
{
    for (int polls = 0; poll_state(comm) == ncclInProgress; polls++)
        if (polls >= POLLS_BEFORE_LAUNCH)
            standin_pause();
    return comm->error;
}

ncclResult_t comm_conclude(ncclComm_t comm)
{
    return comm->blocking ? wait_until_idle(comm) : ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError)
{
    ENTER_COMM(comm);

    *asyncError = poll_state(comm);
    return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    if (getrandom(uniqueId, sizeof(*uniqueId), 0) != sizeof(*uniqueId))
        return ncclSystemError;
    /* At the end, so that an id that is cut short is noticed. */
    memcpy(uniqueId->internal + sizeof(*uniqueId) - sizeof(ID_MARK), ID_MARK, sizeof(ID_MARK));
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t *config)
{
    ENTER_STANDIN;
    uint64_t id;

    if (memcmp(commId.internal + sizeof(commId) - sizeof(ID_MARK), ID_MARK, sizeof(ID_MARK)) != 0)
        standin_breach("an id is not from ncclGetUniqueId");
    if (rank < 0 || rank >= nranks || nranks > MOST_RANKS)
        standin_breach("there is no rank %d of %d", rank, nranks);
    memcpy(&id, &commId, sizeof(id));
    *comm = comm_create(config, standin_current_device());
    wire_open(&(*comm)->wire, id, rank, nranks);
    return comm_conclude(*comm);
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *newcomm,
                           ncclConfig_t *config)
{
    ENTER_COMM(comm);

    comm_require_ready(comm, "ncclCommSplit");
    if (comm->ended < comm->launched)
        standin_breach("ncclCommSplit while operations are outstanding");
    if (color < 0 && color != NCCL_SPLIT_NOCOLOR)
        standin_breach("the color %d is negative", color);
    *newcomm = NULL;
    comm->child_place = newcomm;
    if (color != NCCL_SPLIT_NOCOLOR) {
        comm->child = comm_create(config, comm->device);
        comm->child->root = comm->root;
        comm->child->blocking = config ? comm->child->blocking : comm->blocking;
    }
    comm->splits++;
    comm->state = STATE_SPLITTING;
    post_to_all(comm, &(struct header){.kind = KIND_SPLIT, .color = color, .key = key});
    /* NCCL's split returns success while it is still in progress. */
    return comm->blocking ? wait_until_idle(comm) : ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    ENTER_COMM(comm);

    comm_require_ready(comm, "ncclCommFinalize");
    comm->state = STATE_FLUSHING;
    return comm_conclude(comm);
}

/* NCCL frees device memory here, which waits for every kernel on the device. */
static ncclResult_t release(ncclComm_t comm)
{
    comm->state = STATE_GONE;
    standin_wait_for_device();
    wire_close(&comm->wire);
    standin_count_object(-1);
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    ENTER_COMM(comm);

    if (comm->state != STATE_FINALIZED) {
        comm_require_ready(comm, "ncclCommDestroy");
        comm->state = STATE_FLUSHING;
        wait_until_idle(comm);
    }
    return release(comm);
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    ENTER_COMM(comm);
    const char *shared = getenv("NCCL_COMM_SPLIT_SHARE_RESOURCES");

    if (comm->blocking && comm->ended < comm->launched)
        standin_breach("a blocking communicator is aborted in mid-operation, which is not safe");
    any_aborted = true;
    comm->kernels_quit = !standin_has_fault("abort-hangs");
    /* They then have one abort flag, and nothing else shows it. */
    for (ncclComm_t other = comms; other && shared && strcmp(shared, "1") == 0; other = other->next)
        other->kernels_quit |= other->root == comm->root;
    operation_drop(comm);
    hand_over_child(comm);
    return release(comm);
}

ncclResult_t ncclGetVersion(int *version)
{
    *version = standin_has_fault("old-nccl") ? NCCL_VERSION(2, 17, 1) : NCCL_VERSION_CODE;
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    return result == ncclRemoteError    ? "remote error"
           : result == ncclInvalidUsage ? "invalid usage"
                                        : "another result";
}

const char *ncclGetLastError(ncclComm_t comm)
{
    (void)comm;
    return last_error;
}
