#include "lib/search/definition.h"

#include <rankfit_geometry.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/cells.h"

void rf_definition_destroy(struct rf_definition *definition)
{
    if (!definition)
        return;
    for (uint32_t i = 0; i < definition->candidate_count; i++) {
        rf_strings_clear(&definition->candidates[i].args);
        rf_strings_clear(&definition->candidates[i].parameters);
        free(definition->candidates[i].label);
        free(definition->candidates[i].values);
    }
    rf_strings_clear(&definition->legends);
    rf_strings_clear(&definition->ranges);
    rf_strings_clear(&definition->command);
    rf_strings_clear(&definition->node_setup);
    rf_strings_clear(&definition->texts);
    free(definition->candidates);
    free(definition->container_mounts);
    free(definition->source);
    free(definition);
}

/* Long names mostly begin alike, so the end is kept. The number is that of its folder. */
static struct rf_message label_of(const struct rf_candidate *candidate, uint32_t number)
{
    const char *end = strchr(candidate->name, '\0');

    if (candidate->is_drawn)
        return rf_message_of("%s %s", candidate->name, candidate->values);
    if (candidate->values)
        return rf_message_of("#%u %s", number, candidate->values);
    if (rf_columns_of(candidate->name) <= RF_WIDEST_LABEL)
        return rf_message_of("%s", candidate->name);
    for (end -= RF_WIDEST_LABEL - strlen("#10000 ~"); (*end & 0xc0) == 0x80;)
        end++;
    return rf_message_of("#%u ~%s", number, end);
}

void rf_definition_label(struct rf_definition *definition)
{
    for (uint32_t i = 0; i < definition->candidate_count; i++) {
        struct rf_candidate *candidate = &definition->candidates[i];
        struct rf_message label = label_of(candidate, i + 1);
        uint32_t width = rf_min(rf_columns_of(label.text), RF_WIDEST_LABEL);

        free(candidate->label);
        candidate->label = rf_format("%s", rf_cell_of(label.text, width).text);
    }
}

static bool same_words(const struct rf_strings *one, const struct rf_strings *other)
{
    for (size_t i = 0; i < one->count && i < other->count; i++)
        if (strcmp(one->items[i], other->items[i]) != 0)
            return false;
    return one->count == other->count;
}

static bool same_algorithm(const struct rf_algorithm *one, const struct rf_algorithm *other)
{
    return one->resumes == other->resumes && one->promotion.minimum == other->promotion.minimum &&
           (uint64_t)one->promotion.numerator * other->promotion.denominator ==
               (uint64_t)other->promotion.numerator * one->promotion.denominator;
}

static const char *image_of(const struct rf_definition *definition)
{
    if (definition->container_image)
        return definition->container_image;
    return definition->slurm[RF_KEY_IMAGE] ? definition->slurm[RF_KEY_IMAGE] : "";
}

const char *rf_definition_difference(const struct rf_definition *one,
                                     const struct rf_definition *other)
{
    if (!same_words(&one->command, &other->command))
        return "the command";
    if (strcmp(image_of(one), image_of(other)) != 0)
        return "the image";
    if (strcmp(one->metric, other->metric) != 0 || one->maximise != other->maximise ||
        strcmp(one->pattern ? one->pattern : "", other->pattern ? other->pattern : "") != 0)
        return "the objective";
    if (one->pattern && one->sizes[0] != other->sizes[0])
        return "the world size";
    if (!same_algorithm(&one->algorithm, &other->algorithm) ||
        one->counts_steps != other->counts_steps)
        return "the algorithm";
    if (one->global_batch != other->global_batch || one->micro_batch != other->micro_batch)
        return "the batch sizes";
    return NULL;
}

bool rf_candidate_is_same(const struct rf_candidate *one, const struct rf_candidate *other)
{
    return strcmp(one->name, other->name) == 0 && same_words(&one->args, &other->args) &&
           one->micro_batch == other->micro_batch && one->is_fixed == other->is_fixed;
}

uint32_t rf_candidate_accumulation(const struct rf_definition *definition,
                                   const struct rf_candidate *candidate, uint32_t world_size)
{
    if (!definition->global_batch || !candidate->micro_batch)
        return world_size == 1 || definition->pattern;
    return rankfit_accumulation_steps(definition->global_batch, candidate->micro_batch, world_size);
}
