/* Looking into a slice's arguments, as scan_arguments() gives them. */
#pragma once

#include "protocol/import/json/tokens.h"
#include "storage/find/options.h"

/* `arguments` is a JSON object, or NULL. The result has no data if it has no such member. */
struct bytes argument_value(const struct token *arguments, const char *key);
bool arguments_pass(const struct search_options *options, const struct token *arguments);
