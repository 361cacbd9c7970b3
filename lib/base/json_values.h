/* The one way in which the command writes and reads JSON, on top of json-c. What was not measured
 * is NAN in the code and null in JSON, and a getter gives NAN, NULL or 0 for a missing or mistyped
 * member, so a caller need not check a document's shape before it reads. */
#pragma once

#include <json.h>
#include <stdio.h>

#include "lib/base/text.h"

#if JSON_C_VERSION_NUM < (14 << 8) /* RHEL 8 has 0.13, where this is a public member. */
#define json_tokener_get_parse_end(tokener) ((size_t)(tokener)->char_offset)
#endif

void rf_json_add_count(json_object *object, const char *key, uint64_t value);
/* These give null for 0, for NULL and for what is not finite. */
void rf_json_add_count_or_null(json_object *object, const char *key, uint64_t value);
void rf_json_add_text(json_object *object, const char *key, const char *text);
void rf_json_add_number(json_object *object, const char *key, double value);
/* Rounds to six decimals, as no measurement has more. */
void rf_json_add_measure(json_object *object, const char *key, double value);
/* These return the new member. */
json_object *rf_json_add_object(json_object *object, const char *key);
json_object *rf_json_add_array(json_object *object, const char *key);
json_object *rf_json_append_object(json_object *array);
/* Appends one printable line to the array at `key`. */
void rf_json_append_text(json_object *object, const char *key, const char *format, ...)
    RF_PRINTF(3);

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
bool rf_json_text_is(json_object *object, const char *key, const char *text);
/* 0 and NULL if the key has no array. */
size_t rf_json_count(json_object *object, const char *key);
json_object *rf_json_item(json_object *object, const char *key, size_t index);
const char *rf_json_item_text(json_object *object, const char *key, size_t index);
