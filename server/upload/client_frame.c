#include "server/upload/client_frame.h"

#include <inttypes.h>

ClientFrame *client_frame_unpack(struct bytes message, struct error *error)
{
    ClientFrame *frame = client_frame__unpack(NULL, message.size, message.data);
    if (!frame)
        error_set(error, ERROR_BAD_REQUEST, "a frame of the upload protocol is malformed");
    return frame;
}

static bool apply(struct ingest *ingest, const ClientFrame *frame, struct error *error)
{
    OffsetPoint point = OFFSET_POINT__INIT;
    const uint64_t received = ingest_status(ingest)->offset;
    switch (frame->body_case) {
    case CLIENT_FRAME__BODY_DATA:
        return ingest_offer_frame(ingest, frame->data->offset,
                                  message_bytes(frame->data->zstd_frame), error);
    case CLIENT_FRAME__BODY_CLOCK:
        point.time_ns = frame->clock->boottime_ns;
        point.offset_ns = frame->clock->error_ns;
        point.boot_ns = wrapping_sub(frame->clock->realtime_ns, frame->clock->boottime_ns);
        point.uncertainty_ns = frame->clock->uncertainty_ns;
        return ingest_note_clock(ingest, &point, error);
    case CLIENT_FRAME__BODY_LOSS:
        return ingest_note_loss(ingest, frame->loss->packets, error);
    case CLIENT_FRAME__BODY_FINISH:
        return frame->finish->offset == received ||
               FAIL(error, ERROR_BAD_REQUEST,
                    "the finish is at byte %" PRIu64 ", but %" PRIu64 " bytes arrived",
                    frame->finish->offset, received);
    case CLIENT_FRAME__BODY_HELLO:
        return FAIL(error, ERROR_BAD_REQUEST, "a connection may send only one hello");
    default:
        return true; /* from a later client */
    }
}

bool client_frame_offer(struct ingest *ingest, struct bytes *input, bool *is_finished,
                        struct error *error)
{
    struct bytes message;
    ClientFrame *frame =
        frame_read(input, &message, error) ? client_frame_unpack(message, error) : NULL;
    const bool ok = frame && apply(ingest, frame, error);
    *is_finished = ok && frame->body_case == CLIENT_FRAME__BODY_FINISH;
    MESSAGE_FREE(frame);
    return ok;
}
