/* The one way in which rankfit reads a file. Every read has a bound, nothing here exits or prints,
 * and only libc is needed, so it is as safe in slurmctld and slurmstepd as in the command. After a
 * failure, errno has the cause. */
#pragma once

#include <stddef.h>

/* What a path may lead to. Anything else fails with EINVAL, or with EISDIR if it is a folder. */
enum rf_file_type {
    RF_ANY_FILE,     /* a pipe too, as in `--config <(...)`, for which the call waits */
    RF_REGULAR_FILE, /* no pipe or device, which could block or lose what is meant for another */
    RF_REGULAR_FILE_NO_LINK /* for a folder of another user's, whose links could lead anywhere */
};

/* A descriptor for a caller that reads piece by piece, or -1. */
int rf_open_to_read(const char *path, enum rf_file_type type);

/* The whole file with a NUL after it, for the caller to free. NULL if it cannot be read, or, with
 * EFBIG, if it has more than `largest` bytes. */
char *rf_read_whole(const char *path, enum rf_file_type type, size_t largest, size_t *size);

/* Puts as much of the file as fits into `buffer`, with a NUL after it, and returns its length: 0 if
 * it cannot be read. It reads once and allocates nothing, which suits the small files of procfs. */
size_t rf_read_start(const char *path, enum rf_file_type type, char *buffer, size_t size);
