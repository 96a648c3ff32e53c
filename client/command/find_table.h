/* The results of a search as a table: rounded for people, or exact for CSV. */
#pragma once

#include "client/command/find_reply.h"

/* `files`, unless NULL, names the saved window of each result. */
void find_print_table(const struct find_reply *reply, char *const *files);
void find_print_csv(const struct find_reply *reply, const char *server_url);
