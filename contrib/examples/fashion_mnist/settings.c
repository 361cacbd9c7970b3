#include "settings.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_WORKERS = 1024,
    LARGEST_NUMBER = 1 << 30
};

static const char USAGE[] =
    "usage: train [options]\n"
    "\n"
    "Trains a small network on Fashion-MNIST, on the ranks that the environment describes.\n"
    "  --epochs N    passes over the data (default 2)\n"
    "  --steps N     optimizer steps, in place of --epochs\n"
    "  --lr RATE     the first learning rate, which falls to zero (default 0.1)\n"
    "  --seed N      for the weights and the order of the samples (default 0)\n"
    "  --augment     turn each image a little, at random, which gives the loader work to do\n"
    "  --data DIR    default $FASHION_MNIST, or /usr/share/datasets/fashion-mnist\n"
    "  --stop-at N   stop early, when N steps are done\n"
    "  --save DIR    write a checkpoint there at the end\n"
    "  --resume DIR  go on from a checkpoint, at any world size\n"
    "  --trace DIR   append a line 'STEP SAMPLE' for each sample to a file per rank\n"
    "It reads RANKFIT_WORKERS, RANKFIT_GLOBAL_BATCH and RANKFIT_MICRO_BATCH.\n"
    "In a search, the rung sets its length and its checkpoints, and SIGTERM pauses it.\n";

static bool parse_count(const char *name, const char *text, int least, int most, int *value)
{
    char *end;
    long number = strtol(text, &end, 10);

    if (!*text || *end || number < least || number > most) {
        fprintf(stderr, "train: %s is '%s'; give a whole number from %d to %d\n", name, text, least,
                most);
        return false;
    }
    *value = (int)number;
    return true;
}

static bool read_variable(const char *name, int least, int most, int *value)
{
    const char *text = getenv(name);

    return !text || !*text || parse_count(name, text, least, most, value);
}

static bool parse_rate(const char *text, double *rate)
{
    char *end;

    *rate = strtod(text, &end);
    if (!*end && *rate > 0 && isfinite(*rate))
        return true;
    fprintf(stderr, "train: --lr is '%s'; give a positive number\n", text);
    return false;
}

static bool take_flag(struct settings *settings, int flag)
{
    switch (flag) {
    case 'e':
        return parse_count("--epochs", optarg, 1, 10000, &settings->epochs);
    case 'n':
        return parse_count("--steps", optarg, 1, LARGEST_NUMBER, &settings->steps);
    case 's':
        return parse_count("--seed", optarg, 0, LARGEST_NUMBER, &settings->seed);
    case 'l':
        return parse_rate(optarg, &settings->learning_rate);
    case 'g':
        settings->augment = true;
        return true;
    case 'd':
        settings->data = optarg;
        return true;
    case 'a':
        return parse_count("--stop-at", optarg, 1, LARGEST_NUMBER, &settings->stop_at);
    case 'w':
        settings->save = optarg;
        return true;
    case 'r':
        settings->resume = optarg;
        return true;
    case 't':
        settings->trace = optarg;
        return true;
    case 'h':
        fputs(USAGE, stdout);
        exit(0);
    default:
        fputs(USAGE, stderr);
        return false;
    }
}

static const char *read_text(const char *name)
{
    const char *text = getenv(name);

    return text && *text ? text : NULL;
}

/* A search's variables take the place of the flags. */
static bool read_rung(struct settings *settings)
{
    const char *unit = read_text("RANKFIT_UNIT");
    bool in_steps = unit && strcmp(unit, "step") == 0;

    settings->in_search = read_text("RANKFIT_RESULT") != NULL;
    if (!settings->in_search)
        return true;
    settings->save = read_text("RANKFIT_CHECKPOINT_DIR");
    settings->resume = read_text("RANKFIT_RESUME_DIR");
    settings->steps = settings->stop_at = 0;
    return read_variable("RANKFIT_FINAL", 1, LARGEST_NUMBER,
                         in_steps ? &settings->steps : &settings->epochs) &&
           read_variable("RANKFIT_TARGET", 1, LARGEST_NUMBER,
                         in_steps ? &settings->stop_at : &settings->stop_epoch);
}

bool settings_read(struct settings *settings, int argc, char **argv)
{
    static const struct option FLAGS[] = {
        {"epochs", required_argument, NULL, 'e'},  {"steps", required_argument, NULL, 'n'},
        {"seed", required_argument, NULL, 's'},    {"lr", required_argument, NULL, 'l'},
        {"augment", no_argument, NULL, 'g'},       {"data", required_argument, NULL, 'd'},
        {"stop-at", required_argument, NULL, 'a'}, {"save", required_argument, NULL, 'w'},
        {"resume", required_argument, NULL, 'r'},  {"trace", required_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},          {0},
    };
    const char *data = read_text("FASHION_MNIST");
    int flag;

    *settings = (struct settings){
        .data = data ? data : "/usr/share/datasets/fashion-mnist",
        .learning_rate = 0.1,
        .epochs = 2,
    };
    while ((flag = getopt_long(argc, argv, "h", FLAGS, NULL)) != -1)
        if (!take_flag(settings, flag))
            return false;
    if (optind < argc)
        return take_flag(settings, '?');
    return read_variable("RANKFIT_WORKERS", 0, MOST_WORKERS, &settings->workers) &&
           read_rung(settings);
}
