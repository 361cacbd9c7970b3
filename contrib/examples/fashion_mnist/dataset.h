/* Fashion-MNIST, read from its IDX files, which may be gzipped. */
#ifndef DATASET_H
#define DATASET_H

#include <stdbool.h>
#include <stdint.h>

enum {
    SIDE = 28,
    PIXELS = SIDE * SIDE,
    CLASSES = 10
};

struct dataset {
    uint32_t count;
    uint8_t *images;
    uint8_t *labels;
};

/* `part` is "train" or "t10k". On failure it says why. */
bool dataset_read(struct dataset *dataset, const char *folder, const char *part);
void dataset_free(struct dataset *dataset);

/* One image as the model's input. */
void dataset_decode(const struct dataset *dataset, uint32_t index, float input[PIXELS]);

/* The same, turned about its centre by an angle that `seed` decides. */
void dataset_decode_turned(const struct dataset *dataset, uint32_t index, uint64_t seed,
                           float input[PIXELS]);

#endif
