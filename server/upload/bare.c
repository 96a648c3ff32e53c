#include "server/upload/bare.h"

struct bare {
    struct sender sender;
    struct connection *connection;
    struct upload *upload; /* NULL after its outcome */
};

static void on_pause(struct sender *sender, enum upload_pause pause)
{
    connection_pause(CONTAINER_OF(sender, struct bare, sender)->connection, pause != PAUSE_NONE);
}

static void on_outcome(struct sender *sender, const struct upload_outcome *outcome)
{
    struct bare *bare = CONTAINER_OF(sender, struct bare, sender);
    bare->upload = NULL;
    connection_write(bare->connection, buffer_bytes(&outcome->json));
    connection_finish(bare->connection);
}

static void on_input(struct connection *connection, struct bytes *input)
{
    struct bare *bare = connection->session;
    upload_write(bare->upload, bytes_take(input, SIZE_MAX));
}

static void on_input_end(struct connection *connection, const struct error *cause)
{
    struct bare *bare = connection->session;
    upload_end(bare->upload, cause);
}

static void on_closed(struct connection *connection)
{
    struct bare *bare = connection->session;
    if (bare->upload)
        upload_detach(bare->upload);
    free(bare);
}

bool bare_start(struct connection *connection, struct uploads *uploads, struct error *error)
{
    static const struct protocol protocol = {
        .on_input = on_input, .on_input_end = on_input_end, .on_closed = on_closed};
    const struct ingest_request nameless = {0};
    struct bare *bare = NEW(struct bare);
    bare->sender = (struct sender){WAY_BARE, .on_pause = on_pause, .on_outcome = on_outcome};
    bare->connection = connection;
    bare->upload = upload_begin(uploads, &bare->sender, connection, NULL, nameless, error);
    if (!bare->upload) {
        free(bare);
        return false;
    }
    connection->protocol = &protocol;
    connection->session = bare;
    connection_await(connection, AWAIT_STREAM);
    return true;
}
