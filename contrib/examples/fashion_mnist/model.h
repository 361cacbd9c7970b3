/* A network with one hidden layer, on the CPU. */
#ifndef MODEL_H
#define MODEL_H

#include "dataset.h"

enum {
    HIDDEN = 64
};

/* Weights, gradients and momentum all have this shape, and travel as one tensor. */
union parameters {
    struct {
        float input[PIXELS][HIDDEN];
        float hidden_bias[HIDDEN];
        float output[CLASSES][HIDDEN];
        float output_bias[CLASSES];
    };
    float all[(PIXELS + 1 + CLASSES) * HIDDEN + CLASSES];
};

enum {
    PARAMETER_COUNT = sizeof(union parameters) / sizeof(float)
};

void model_randomise(union parameters *weights, uint64_t seed);

/* Gives the likeliest class, and adds the sample's loss to *loss. */
int model_predict(const union parameters *weights, const float input[PIXELS], int label,
                  float *loss);

/* Adds one sample's gradient to `gradient`, and gives its loss. */
float model_learn(const union parameters *weights, const float input[PIXELS], int label,
                  union parameters *gradient);

/* A step of SGD with momentum, from the summed gradient of `samples` samples. */
void model_update(union parameters *weights, union parameters *momentum,
                  const union parameters *gradient, int samples, float learning_rate);

#endif
