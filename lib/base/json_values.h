/* The few forms in which the command writes and reads JSON, on top of json-c. */
#pragma once

#include <json.h>
#include <stdio.h>

#include "lib/base/text.h"

void rf_json_add_count(json_object *object, const char *key, uint64_t value);
/* These give null for 0, for NULL and for what is not finite. */
void rf_json_add_count_or_null(json_object *object, const char *key, uint64_t value);
void rf_json_add_text(json_object *object, const char *key, const char *text);
void rf_json_add_number(json_object *object, const char *key, double value);
/* To six decimals, as no measurement has more. */
void rf_json_add_measure(json_object *object, const char *key, double value);
/* These return the new member. */
json_object *rf_json_add_object(json_object *object, const char *key);
json_object *rf_json_add_array(json_object *object, const char *key);
json_object *rf_json_append_object(json_object *array);

/* The fewest digits that give the same number back. */
const char *rf_number_text(double value, char text[static 32]);

/* Both release the object. */
void rf_json_print(json_object *object, FILE *out);
bool rf_json_save(const char *path, json_object *object, struct rf_message *error);

/* NULL unless the file holds one object. It takes a byte-order mark, NaN and Infinity. */
json_object *rf_json_load(const char *path, size_t largest, struct rf_message *error);
/* NULL and NaN if the key has no such value. */
const char *rf_json_text(json_object *object, const char *key);
double rf_json_number(json_object *object, const char *key);
/* 0 and NULL if the key has no array. */
size_t rf_json_count(json_object *object, const char *key);
json_object *rf_json_item(json_object *object, const char *key, size_t index);
