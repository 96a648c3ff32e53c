/* The HTTP API, which docs/http-api.md describes. routes.c holds its one table of routes. */
#pragma once

#include "server/http/http.h"
#include "server/upload/upload.h"

struct api {
    struct http_handler handler; /* with api_handle() */
    struct gate *gate;
    struct store *store;
    struct uploads *uploads;
    struct pool *readers; /* for every other call into the store */
    struct tickets *tickets;
    struct list *tails;            /* those that are open */
    struct list stalled_transfers; /* longest first */
    size_t fast_places;            /* how many more transfers may have large chunks */
};

void api_handle(struct http_handler *handler, struct request *request);
/* Ends the responses that would never end by themselves. */
void api_stop(const struct api *api);
