/* The ways of giving traces to a sender. Those that run return when their own work is over, and
 * fail if they cannot begin. */
#pragma once

#include "client/command/push/sender.h"

/* A regular file. `path` is NULL for standard input. */
void file_job_add(struct sender *sender, const char *path);
/* A pipe, or anything else that can be read only once. `path` is NULL for standard input. */
bool stream_run(struct sender *sender, const char *path, struct error *error);
bool follow_run(struct sender *sender, const char *path, struct error *error);
bool watch_run(struct sender *sender, const char *path, struct error *error);
