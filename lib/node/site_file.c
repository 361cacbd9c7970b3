#include "lib/node/site_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Where configless Slurm keeps the files that it has fetched, and rankfit.conf is none of them. */
static bool is_fetched(const char *slurm_conf)
{
    struct rf_span path = rf_span_of(slurm_conf);

    return rf_span_skip(&path, "/proc/") || rf_span_skip(&path, "/run/slurm/conf/") ||
           strstr(slurm_conf, "/conf-cache/");
}

void rf_site_file_locate(struct rf_site_file *file)
{
    const char *slurm_conf = getenv("SLURM_CONF"), *slash;

    if (!slurm_conf || !slurm_conf[0] || is_fetched(slurm_conf))
        slurm_conf = RF_SLURM_CONF_DIR "/slurm.conf";
    slash = strrchr(slurm_conf, '/');
    snprintf(file->path, sizeof(file->path), "%.*srankfit.conf",
             slash ? (int)(slash + 1 - slurm_conf) : 0, slurm_conf);
}

static void explain_errno(struct rf_site_file *file)
{
    char reason[96];

    rf_message_set(&file->error, "%s: %s%s", file->path, strerror_r(errno, reason, sizeof(reason)),
                   errno == ENOENT ? "; `rankfit config generate` writes one" : "");
}

static bool refuse_size(struct rf_site_file *file)
{
    return RF_FAIL(&file->error, "%s is larger than %d bytes; is it the right file?", file->path,
                   RF_MAX_SITE_BYTES);
}

/* False if the reading failed, as opposed to the text being wrong. */
static bool read_site(struct rf_site_file *file, int descriptor)
{
    size_t size = S_ISREG(file->seen.st_mode) ? (size_t)file->seen.st_size : RF_MAX_SITE_BYTES;
    size_t length = 0;
    ssize_t got = 1;
    bool lacked_memory = false;
    char *text;

    if (size > RF_MAX_SITE_BYTES)
        return refuse_size(file);
    text = malloc(size + 1);
    if (!text)
        return RF_FAIL(&file->error, "%s: out of memory", file->path);
    /* One byte more shows that a pipe has gone past the limit. */
    while (length <= size && (got = read(descriptor, text + length, size + 1 - length)) > 0)
        length += (size_t)got;
    if (got < 0) {
        explain_errno(file);
    } else if (length > RF_MAX_SITE_BYTES) {
        refuse_size(file);
    } else {
        errno = 0;
        file->site = rf_site_create((struct rf_span){text, length}, file->path, &file->error);
        lacked_memory = !file->site && errno == ENOMEM;
    }
    free(text);
    return got >= 0 && !lacked_memory;
}

/* Timestamps are coarse: a second write within the same tick would look like no change. */
static bool is_settled(const struct stat *status)
{
    return S_ISREG(status->st_mode) && labs(time(NULL) - status->st_ctim.tv_sec) > 1;
}

static void reload(struct rf_site_file *file)
{
    /* A named pipe in the file's place must not hold up slurmctld. */
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | (file->may_wait ? 0 : O_NONBLOCK));

    rf_site_file_clear(file);
    if (descriptor < 0 || fstat(descriptor, &file->seen) != 0)
        explain_errno(file);
    else if (read_site(file, descriptor))
        file->settled = is_settled(&file->seen);
    if (descriptor >= 0)
        close(descriptor);
}

static bool is_unchanged(const struct stat *then, const struct stat *now)
{
    return then->st_dev == now->st_dev && then->st_ino == now->st_ino &&
           then->st_size == now->st_size && then->st_ctim.tv_sec == now->st_ctim.tv_sec &&
           then->st_ctim.tv_nsec == now->st_ctim.tv_nsec;
}

const struct rf_site *rf_site_file_current(struct rf_site_file *file)
{
    struct stat now;

    if (!file->settled || stat(file->path, &now) != 0 || !is_unchanged(&file->seen, &now))
        reload(file);
    return file->site;
}

bool rf_site_file_load(const char *path, struct rf_site_file *file)
{
    *file = (struct rf_site_file){.may_wait = true};
    if (path)
        snprintf(file->path, sizeof(file->path), "%s", path);
    else
        rf_site_file_locate(file);
    return rf_site_file_current(file) != NULL;
}

void rf_site_file_clear(struct rf_site_file *file)
{
    int saved = errno;

    rf_site_destroy(file->site);
    file->site = NULL;
    file->settled = false;
    errno = saved;
}
