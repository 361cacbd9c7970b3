#include "lib/node/site_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "lib/base/encoding.h"
#include "lib/base/read_file.h"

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

static bool explain_errno(struct rf_site_file *file)
{
    char reason[96];

    if (errno == EFBIG)
        return RF_FAIL(&file->error, "%s is larger than %d bytes; is it the right file?",
                       file->path, RF_MAX_SITE_BYTES);
    if (errno == EINVAL)
        return RF_FAIL(&file->error, "%s is a pipe or a device; put a file there", file->path);
    return RF_FAIL(&file->error, "%s: %s", file->path,
                   errno == ENOMEM ? "out of memory" : strerror_r(errno, reason, sizeof(reason)));
}

/* False if the reading failed, which may pass, as opposed to the text being wrong. */
static bool read_site(struct rf_site_file *file)
{
    size_t size;
    char *bytes = rf_read_whole(file->path, file->may_wait ? RF_ANY_FILE : RF_REGULAR_FILE,
                                RF_MAX_SITE_BYTES, &size);
    bool lacked_memory;
    char *text;

    if (!bytes)
        return explain_errno(file);
    text = rf_to_utf8(bytes, &size, &file->error);
    free(bytes);
    if (!text)
        return RF_FAIL(&file->error, "%s: %s", file->path, file->error.text);
    errno = 0;
    file->site = rf_site_create((struct rf_span){text, size}, file->path, &file->error);
    lacked_memory = !file->site && errno == ENOMEM;
    free(text);
    return !lacked_memory;
}

/* Timestamps are coarse: a second write within the same tick would look like no change. */
static bool is_settled(const struct stat *status)
{
    return S_ISREG(status->st_mode) && labs(time(NULL) - status->st_ctim.tv_sec) > 1;
}

static bool is_unchanged(const struct stat *then, const struct stat *now)
{
    return then->st_dev == now->st_dev && then->st_ino == now->st_ino &&
           then->st_size == now->st_size && then->st_ctim.tv_sec == now->st_ctim.tv_sec &&
           then->st_ctim.tv_nsec == now->st_ctim.tv_nsec;
}

const struct rf_site *rf_site_file_current(struct rf_site_file *file)
{
    struct stat now = {0};
    bool exists = stat(file->path, &now) == 0;
    /* A link that leads nowhere was meant to give a policy, so it is a fault. */
    bool is_absent = !exists && errno == ENOENT && !file->is_named && lstat(file->path, &now) != 0;

    if (is_absent ? file->is_absent : exists && file->settled && is_unchanged(&file->seen, &now))
        return file->site;
    /* A change between the stat and the reading shows in the next stat. */
    rf_site_file_clear(file);
    if (is_absent) {
        file->site = rf_site_create(rf_span_of(""), file->path, &file->error);
        file->is_absent = file->site != NULL;
        return file->site;
    }
    file->seen = now;
    file->settled = is_settled(&now);
    file->settled &= read_site(file);
    return file->site;
}

bool rf_site_file_load(const char *path, struct rf_site_file *file)
{
    *file = (struct rf_site_file){.may_wait = true, .is_named = path != NULL};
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
    file->settled = file->is_absent = false;
    errno = saved;
}
