/* The frames of the upload protocol, from the hello on. */
#include "server/upload/client_frame.h"
#include "tests/fuzz/bench.h"

#define ADD_FRAME(out, NAME, name, type, ...)                                                      \
    frame_write(                                                                                   \
        out,                                                                                       \
        &(ClientFrame){                                                                            \
            PROTOBUF_C_MESSAGE_INIT(&client_frame__descriptor), CLIENT_FRAME__BODY_##NAME,         \
            .name = &(type){PROTOBUF_C_MESSAGE_INIT(&upload_##name##__descriptor), __VA_ARGS__}}   \
             .base)

void fuzz_seeds(void (*add)(struct bytes seed))
{
    for (enum wrapping wrapping = WRAP_NONE; wrapping < WRAP_COUNT; wrapping++) {
        const struct bytes trace = wrapped(trace_of_instants(3), wrapping);
        struct buffer *out = scope_buffer();
        UploadLabel label = {PROTOBUF_C_MESSAGE_INIT(&upload_label__descriptor), "k", "v"};
        ADD_FRAME(out, HELLO, hello, UploadHello, .source = "s", .n_labels = 1,
                  .labels = (UploadLabel *[]){&label},
                  .key = message_borrow(BYTES("0123456789abcdef")));
        ADD_FRAME(out, CLOCK, clock, UploadClock, 9000, 1000, 50, 5);
        ADD_FRAME(out, DATA, data, UploadData, 0, message_borrow(wrapped(trace, WRAP_ZSTD)));
        ADD_FRAME(out, LOSS, loss, UploadLoss, 2, 40);
        ADD_FRAME(out, FINISH, finish, UploadFinish, trace.size);
        add(buffer_bytes(out));
    }
}

static struct ingest *greet(struct bench *bench, struct bytes *input)
{
    struct bytes message;
    struct error error;
    if (!frame_read(input, &message, &error) || !message.data)
        return NULL;
    ClientFrame *frame = client_frame_unpack(message, &error);
    struct ingest *ingest = NULL;
    if (frame && frame->body_case == CLIENT_FRAME__BODY_HELLO) {
        const UploadHello *hello = frame->hello;
        struct label *labels = scope_keep(memory_zeroed(hello->n_labels, sizeof *labels), free);
        for (size_t i = 0; i < hello->n_labels; i++)
            labels[i] = (struct label){hello->labels[i]->key, hello->labels[i]->value};
        const struct ingest_request request = {.source = hello->source,
                                               .labels = labels,
                                               .label_count = hello->n_labels,
                                               .key = message_bytes(hello->key)};
        ingest = ingest_begin(bench->store, &request, &(struct ingest_status){0}, &error);
    }
    MESSAGE_FREE(frame);
    return ingest;
}

static bool has_whole_frame(struct bytes input)
{
    struct bytes message;
    struct error error;
    return frame_read(&input, &message, &error) && message.data;
}

void fuzz_one(struct bytes input)
{
    struct bench *bench = bench_reused();
    struct ingest *ingest = greet(bench, &input);
    if (!ingest)
        return;
    struct error error = {ERROR_UNAVAILABLE, "the connection dropped"};
    bool is_finished = false;
    for (bool ok = true;
         ok && !is_finished && (ingest_has_input(ingest) || has_whole_frame(input));)
        ok = ingest_has_input(ingest) ? ingest_feed(ingest, &error)
                                      : client_frame_offer(ingest, &input, &is_finished, &error);
    bench_end(bench, ingest, is_finished ? NULL : &error, false);
}
