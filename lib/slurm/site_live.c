#include "lib/slurm/site_live.h"

#include <stdlib.h>

#include "lib/base/arithmetic.h"
#include "lib/slurm/scontrol.h"

char *rf_config_of_text(const struct rf_cluster_text *cluster, struct rf_message *error)
{
    char *text = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    unsigned lines = memory ? rf_config_generate(cluster, memory) : 0;

    if (!memory || fclose(memory) != 0)
        rf_message_set(error, "out of memory");
    else if (lines == 0)
        rf_message_set(error, "no partition has GPUs; slurm.conf needs Gres=gpu:N on its nodes");
    else
        return text;
    free(text);
    return NULL;
}

char *rf_config_of_cluster(struct rf_message *error)
{
    struct rf_query queries[] = {
        RF_SCONTROL("show", "config"),
        RF_SCONTROL("--all", "--oneliner", "show", "partition"),
        RF_SCONTROL("--all", "--oneliner", "show", "node"),
    };
    char *texts[RF_COUNT_OF(queries)], *config = NULL;
    struct rf_message cause;

    for (size_t i = 0; i < RF_COUNT_OF(queries); i++)
        texts[i] = rf_query_finish(queries[i], &cause);
    if (texts[0] && texts[1] && texts[2])
        config = rf_config_of_text(&(struct rf_cluster_text){texts[0], texts[1], texts[2]}, error);
    else
        rf_message_set(error, "generate needs a running cluster. %s", cause.text);
    for (size_t i = 0; i < RF_COUNT_OF(queries); i++)
        free(texts[i]);
    return config;
}

struct rf_site *rf_site_of_cluster(struct rf_message *error)
{
    char *text = rf_config_of_cluster(error);
    struct rf_site *site = text ? rf_site_create(rf_span_of(text), "the cluster", error) : NULL;

    free(text);
    return site;
}
