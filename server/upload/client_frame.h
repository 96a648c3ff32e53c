/* What a client's frames do to an ingest. Any thread may call. */
#pragma once

#include "protocol/upload/frames.h"
#include "storage/ingest.h"

/* For MESSAGE_FREE. */
ClientFrame *client_frame_unpack(struct bytes message, struct error *error);
/* Applies the first frame of `input`, which holds whole frames only. */
bool client_frame_offer(struct ingest *ingest, struct bytes *input, bool *is_finished,
                        struct error *error);
