/* Reads the candidates of a search file: every point of `grid`, each entry of `candidates`, and
 * then the draws of `sample`. Each gets a name of its own, and must keep the global batch at some
 * world size. */
#pragma once

#include "lib/search/definition.h"
#include "lib/search/yaml_reader.h"

/* Call it once the rest of `definition` is there. */
bool rf_candidates_read(struct rf_yaml *yaml, yaml_node_t *grid, yaml_node_t *list,
                        yaml_node_t *sample, struct rf_definition *definition);

/* The name of the parameter that a flag sets: lr for --lr and for +lr=. For the caller to free. */
char *rf_parameter_name(const char *flag);

/* Refuses a name that is not one line of printable text. */
bool rf_name_check(struct rf_yaml *yaml, size_t line, const char *name);
