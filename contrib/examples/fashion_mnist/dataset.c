#include "dataset.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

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
    char path[PATH_MAX];
    uint8_t *items;
    gzFile file;

    snprintf(path, sizeof(path), "%s/%s-%s-ubyte.gz", folder, part,
             images ? "images-idx3" : "labels-idx1");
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
