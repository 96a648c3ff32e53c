/* A real MinIO on loopback, and nodes that use it. */
#pragma once

#include "tests/support/http.h"

#define SKIPPED 77

struct bucket {
    const char *folder;
    int port;
    struct process *process;
};

/* Says so if there is no minio on PATH. */
bool bucket_is_available(void);
RETURNS_MEMORY struct bucket *bucket_start(void);
/* Kills the store, and starts it again with what it held. */
void bucket_stop(struct bucket *bucket);
void bucket_resume(struct bucket *bucket);
/* The keys of the objects under a prefix, one on each line, and their total size. */
const char *bucket_list(const struct bucket *bucket, const char *prefix, size_t *bytes);

/* Sets the AWS_ variables, so that only --store is needed. */
void bucket_export(const struct bucket *bucket);
/* The flags that make a server or a command use the bucket, and then `more`, which may be NULL. */
const char *const *bucket_flags(const struct bucket *bucket, const char *const *more);
/* A node that follows the others quickly. */
RETURNS_MEMORY struct server *node_start(const struct bucket *bucket, const char *const *flags);
/* A series from /metrics, such as `bucket_requests_total{verb="put"}`. */
uint64_t node_metric(const struct server *node, const char *series);
/* Waits until the node can reach the bucket, and has uploaded every pack. */
void node_await_bucket(const struct server *node);
