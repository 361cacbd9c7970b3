/* A stand-in for NVML, with no GPU behind it. It lists four: GPU i has the id "GPU-i", a MIG slice
 * "MIG-i", and the 32 CPUs from 32 x (3 - i) on. It is (i + 1) x 20% utilised, uses i + 1 of its
 * 4 GiB, draws 100 W, lists no process and has no GPM.
 *
 * NVML_STAND_IN_GPUS changes that for a GPU and its slice, as in "0:util=92,sm=35 1:util=0". With
 * "@FILE" that text is read from the file at each call. These are the keys:
 *
 *   util, watts   numbers
 *   sm, tensor    percent; with `sm` the GPU has GPM
 *   pids, mps     its processes and its clients of MPS, as in 123+456. Each has 256 MiB, and each
 *                 of the first kind an even share of the utilisation
 *   model         a number in its name
 *
 * Built with OLD_DRIVER, it has only the functions that rankfit cannot do without. */
#pragma once

/* NVML's own numbers. */
enum stand_in_status {
    STAND_IN_SUCCESS = 0,
    STAND_IN_UNINITIALIZED = 1,
    STAND_IN_INVALID_ARGUMENT = 2,
    STAND_IN_NOT_SUPPORTED = 3,
    STAND_IN_NOT_FOUND = 6,
    STAND_IN_INSUFFICIENT_SIZE = 7,
    STAND_IN_DRIVER_NOT_LOADED = 9,
    STAND_IN_GPU_IS_LOST = 15,
    STAND_IN_VERSION_MISMATCH = 18
};

struct nvml_stand_in {
    int init_status;
    int query_status; /* of the count and the affinities */
    int starts;
    int open_sessions;
};

extern struct nvml_stand_in nvml_stand_in;
