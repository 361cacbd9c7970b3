#include "model.h"

#include <math.h>
#include <string.h>

#include "random.h"

#define MOMENTUM 0.9F

static void randomise(float *weights, int inputs, uint64_t *state)
{
    for (int i = 0; i < HIDDEN; i++)
        weights[i] = (2 * next_fraction(state) - 1) / sqrtf((float)inputs);
}

void model_randomise(union parameters *weights, uint64_t seed)
{
    memset(weights, 0, sizeof(*weights));
    for (int pixel = 0; pixel < PIXELS; pixel++)
        randomise(weights->input[pixel], PIXELS, &seed);
    for (int label = 0; label < CLASSES; label++)
        randomise(weights->output[label], HIDDEN, &seed);
}

static void add_scaled(float *restrict sum, const float *restrict row, float scale)
{
    for (int i = 0; i < HIDDEN; i++)
        sum[i] += scale * row[i];
}

/* Gives the likeliest class. Half of all pixels are black, and are skipped. */
static int forward(const union parameters *weights, const float *input, float hidden[HIDDEN],
                   float scores[CLASSES])
{
    int best = 0;

    memcpy(hidden, weights->hidden_bias, sizeof(weights->hidden_bias));
    for (int pixel = 0; pixel < PIXELS; pixel++)
        if (input[pixel] != 0)
            add_scaled(hidden, weights->input[pixel], input[pixel]);
    for (int i = 0; i < HIDDEN; i++)
        hidden[i] = hidden[i] > 0 ? hidden[i] : 0;
    for (int label = 0; label < CLASSES; label++) {
        scores[label] = weights->output_bias[label];
        for (int i = 0; i < HIDDEN; i++)
            scores[label] += weights->output[label][i] * hidden[i];
        if (scores[label] > scores[best])
            best = label;
    }
    return best;
}

static float softmax_total(const float scores[CLASSES], float highest)
{
    float total = 0;

    for (int label = 0; label < CLASSES; label++)
        total += expf(scores[label] - highest);
    return total;
}

int model_predict(const union parameters *weights, const float input[PIXELS], int label,
                  float *loss)
{
    float hidden[HIDDEN];
    float scores[CLASSES];
    int best = forward(weights, input, hidden, scores);

    *loss += logf(softmax_total(scores, scores[best])) + scores[best] - scores[label];
    return best;
}

float model_learn(const union parameters *weights, const float input[PIXELS], int label,
                  union parameters *gradient)
{
    float hidden[HIDDEN];
    float hidden_error[HIDDEN] = {0};
    float scores[CLASSES];
    float highest = scores[forward(weights, input, hidden, scores)];
    float total = softmax_total(scores, highest);

    for (int other = 0; other < CLASSES; other++) {
        float error = expf(scores[other] - highest) / total - (other == label ? 1.0F : 0.0F);

        gradient->output_bias[other] += error;
        add_scaled(gradient->output[other], hidden, error);
        add_scaled(hidden_error, weights->output[other], error);
    }
    for (int i = 0; i < HIDDEN; i++)
        hidden_error[i] = hidden[i] > 0 ? hidden_error[i] : 0;
    add_scaled(gradient->hidden_bias, hidden_error, 1);
    for (int pixel = 0; pixel < PIXELS; pixel++)
        if (input[pixel] != 0)
            add_scaled(gradient->input[pixel], hidden_error, input[pixel]);
    return logf(total) + highest - scores[label];
}

void model_update(union parameters *weights, union parameters *momentum,
                  const union parameters *gradient, int samples, float learning_rate)
{
    float share = 1.0F / (float)samples;

    for (int i = 0; i < PARAMETER_COUNT; i++) {
        momentum->all[i] = MOMENTUM * momentum->all[i] + share * gradient->all[i];
        weights->all[i] -= learning_rate * momentum->all[i];
    }
}
