#include "lib/launch/placeholders.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"

enum placeholder {
    WORKERS,
    WORLD,
    WORLD_SIZE,
    GLOBAL_BATCH,
    MICRO_BATCH,
    ACCUMULATION_STEPS,
    TENSOR_PARALLEL,
    PIPELINE_PARALLEL,
    RANK_BATCH,
    FIRST_OF_SEARCH,
    NONE = FIRST_OF_SEARCH + 9,
};

static const char *const spellings[NONE] = {
    "{workers}",
    "{world}",
    "{world_size}",
    "{global_batch}",
    "{micro_batch}",
    "{accumulation_steps}",
    "{tensor_parallel}",
    "{pipeline_parallel}",
    "{rank_batch}",
    "{checkpoint_dir}",
    "{resume_dir}",
    "{result}",
    "{target}",
    "{final}",
    "{unit}",
    "{candidate}",
    "{run_id}",
    "{candidate_dir}",
};

static const char *const search_variables[NONE - FIRST_OF_SEARCH] = {
    "RANKFIT_CHECKPOINT_DIR", "RANKFIT_RESUME_DIR", "RANKFIT_RESULT",
    "RANKFIT_TARGET",         "RANKFIT_FINAL",      "RANKFIT_UNIT",
    "RANKFIT_CANDIDATE",      "RANKFIT_RUN_ID",     "RANKFIT_CANDIDATE_DIR",
};

static enum placeholder skip_placeholder(struct rf_span *text)
{
    int known = getenv("RANKFIT_CANDIDATE") ? NONE : FIRST_OF_SEARCH;

    for (int found = 0; found < known; found++)
        if (rf_span_skip(text, spellings[found]))
            return found;
    return NONE;
}

/* Takes a placeholder off `rest`, or else some `literal` text. */
static enum placeholder next_part(struct rf_span *rest, struct rf_span *literal)
{
    enum placeholder found = skip_placeholder(rest);
    struct rf_span inner = *rest;

    if (found != NONE)
        return found;
    if (rf_span_skip(&inner, "{") && (found = skip_placeholder(&inner)) != NONE &&
        rf_span_skip(&inner, "}")) {
        *literal = rf_span_of(spellings[found]);
        *rest = inner;
        return NONE;
    }
    *literal = (struct rf_span){rest->at, strncmp(rest->at, "${", 2) == 0 ? 2 : 1};
    *rest = (struct rf_span){rest->at + literal->length, rest->length - literal->length};
    return NONE;
}

bool rf_placeholders_check(char *const *command, const struct rf_training *training,
                           struct rf_message *error)
{
    for (char *const *word = command; *word; word++) {
        for (struct rf_span rest = rf_span_of(*word), literal; rest.length;) {
            enum placeholder found = next_part(&rest, &literal);

            if ((found == GLOBAL_BATCH || found == MICRO_BATCH || found == RANK_BATCH) &&
                !training->global_batch && !training->micro_batch)
                return RF_FAIL(error,
                               "the command has %s, and the request has no batch size; add "
                               "--dp-global-batch or --dp-micro-batch",
                               spellings[found]);
        }
    }
    return true;
}

bool rf_placeholders_lose_batch(char *const *command)
{
    bool has[NONE + 1] = {false};

    for (char *const *word = command; *word; word++)
        for (struct rf_span rest = rf_span_of(*word), literal; rest.length;)
            has[next_part(&rest, &literal)] = true;
    return has[MICRO_BATCH] && !has[ACCUMULATION_STEPS] && !has[GLOBAL_BATCH] && !has[RANK_BATCH];
}

char *rf_placeholders_fill(const char *word, const struct rf_launch *launch, uint32_t rank)
{
    const struct rf_training *training = &launch->training;
    struct rf_batch batch = rf_training_batch(training, launch->world_size);
    const unsigned long long values[FIRST_OF_SEARCH] = {
        [WORKERS] = rf_training_loads(training, launch->world_size, rank) ? training->workers : 0,
        [WORLD] = launch->world,
        [WORLD_SIZE] = launch->world_size,
        [GLOBAL_BATCH] = batch.global,
        [MICRO_BATCH] = batch.micro,
        [ACCUMULATION_STEPS] = batch.accumulation_steps,
        [TENSOR_PARALLEL] = training->tensor_parallel,
        [PIPELINE_PARALLEL] = training->pipeline_parallel,
        [RANK_BATCH] = (unsigned long long)batch.micro * batch.accumulation_steps,
    };
    char *text = NULL;
    size_t size = 0;
    FILE *filled = open_memstream(&text, &size);

    for (struct rf_span rest = rf_span_of(word), literal; filled && rest.length;) {
        enum placeholder found = next_part(&rest, &literal);

        if (found == NONE)
            fwrite(literal.at, 1, literal.length, filled);
        else if (found < FIRST_OF_SEARCH)
            fprintf(filled, "%llu", values[found]);
        else if (getenv(search_variables[found - FIRST_OF_SEARCH]))
            fprintf(filled, "%s", getenv(search_variables[found - FIRST_OF_SEARCH]));
    }
    if (!filled || fclose(filled) != 0)
        rf_out_of_memory();
    return text;
}
