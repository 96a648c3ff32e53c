/* Reading and showing the JSON that describes a trace. Whatever is missing reads as empty. */
#pragma once

#include "protocol/base/buffer.h"

#include <jansson.h>

const char *text_at(const json_t *object, const char *key);
uint64_t count_at(const json_t *object, const char *key);
/* Nanoseconds are decimal strings. */
bool ns_at(const json_t *object, const char *key, int64_t *ns);

/* One line on standard output. */
void print_json(const json_t *value);
void description_print(const json_t *trace);
/* A line on standard error for each kind. */
void description_report_problems(const json_t *trace, const char *name);
void description_print_table(const json_t *traces);
