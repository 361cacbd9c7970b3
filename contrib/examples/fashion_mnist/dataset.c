#include "dataset.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "random.h"

#define MOST_RADIANS 0.15F

enum {
    IDX_OF_BYTES = 0x800,
    MOST_IMAGES = 1000000
};

/* An IDX file: a type with the number of dimensions, their sizes, then the items. */
static uint8_t *read_items(gzFile file, bool images, uint32_t *count)
{
    uint32_t dimensions = images ? 3 : 1;
    uint32_t header[4] = {0};
    size_t bytes;
    uint8_t *items;

    if (gzfread(header, sizeof(header[0]), 1 + dimensions, file) != 1 + dimensions ||
        ntohl(header[0]) != IDX_OF_BYTES + dimensions ||
        (images && (ntohl(header[2]) != SIDE || ntohl(header[3]) != SIDE)))
        return NULL;
    *count = ntohl(header[1]);
    if (*count == 0 || *count > MOST_IMAGES)
        return NULL;
    bytes = (size_t)*count * (images ? PIXELS : 1);
    items = malloc(bytes);
    if (items && gzfread(items, 1, bytes, file) == bytes)
        return items;
    free(items);
    return NULL;
}

static uint8_t *read_file(const char *folder, const char *part, bool images, uint32_t *count)
{
    const char *kind = images ? "images-idx3" : "labels-idx1";
    char path[PATH_MAX];
    uint8_t *items;
    gzFile file;

    /* An unpacked file is read far faster, and zlib takes both kinds. */
    snprintf(path, sizeof(path), "%s/%s-%s-ubyte", folder, part, kind);
    if (access(path, F_OK) != 0)
        snprintf(path, sizeof(path), "%s/%s-%s-ubyte.gz", folder, part, kind);
    file = gzopen(path, "rb");
    if (!file) {
        fprintf(stderr, "train: %s: %s; install dataset-fashion-mnist, or use --data DIR\n", path,
                strerror(errno));
        return NULL;
    }
    items = read_items(file, images, count);
    gzclose(file);
    if (!items)
        fprintf(stderr, "train: %s is cut short, or is not a Fashion-MNIST file\n", path);
    return items;
}

bool dataset_read(struct dataset *dataset, const char *folder, const char *part)
{
    uint32_t label_count = 0;
    bool matching;

    dataset->images = read_file(folder, part, true, &dataset->count);
    dataset->labels = dataset->images ? read_file(folder, part, false, &label_count) : NULL;
    if (!dataset->labels)
        return false;
    matching = label_count == dataset->count;
    for (uint32_t i = 0; matching && i < label_count; i++)
        matching = dataset->labels[i] < CLASSES;
    if (!matching)
        fprintf(stderr, "train: the %s labels in %s do not belong to its images\n", part, folder);
    return matching;
}

void dataset_free(struct dataset *dataset)
{
    free(dataset->images);
    free(dataset->labels);
}

void dataset_decode(const struct dataset *dataset, uint32_t index, float input[PIXELS])
{
    const uint8_t *image = dataset->images + (size_t)index * PIXELS;

    for (int i = 0; i < PIXELS; i++)
        input[i] = (float)image[i] / 255.0F;
}

/* The mean of the four pixels around a point, each weighted by how near it is. */
static float interpolate(const float image[PIXELS], float x, float y)
{
    int left = (int)floorf(x), top = (int)floorf(y);
    float value = 0;

    for (int row = top; row <= top + 1; row++)
        for (int column = left; column <= left + 1; column++)
            if (row >= 0 && row < SIDE && column >= 0 && column < SIDE)
                value += image[row * SIDE + column] * (1 - fabsf(x - (float)column)) *
                         (1 - fabsf(y - (float)row));
    return value;
}

void dataset_decode_turned(const struct dataset *dataset, uint32_t index, uint64_t seed,
                           float input[PIXELS])
{
    const float centre = (SIDE - 1) / 2.0F;
    float angle = MOST_RADIANS * (2 * next_fraction(&seed) - 1);
    float cosine = cosf(angle), sine = sinf(angle);
    float upright[PIXELS];

    dataset_decode(dataset, index, upright);
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++) {
            float x = (float)column - centre, y = (float)row - centre;

            input[row * SIDE + column] = interpolate(upright, centre + cosine * x - sine * y,
                                                     centre + sine * x + cosine * y);
        }
}
