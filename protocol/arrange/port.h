/* Where arranged records go. */
#pragma once

#include "protocol/events/pairing.h"

struct arranged_port {
    struct interval_source *intervals;
    void (*write)(struct arranged_port *port, const struct record *record);
    /* A record that is kept for later holds its interval, which may be 0, until it is released. */
    void (*hold)(struct arranged_port *port, uint32_t interval);
    void (*release)(struct arranged_port *port, uint32_t interval);
};

/* Writes the fields in `body` as a record that needs no interval, and empties it. */
static inline void port_send(struct arranged_port *port, enum record_kind kind, int64_t time,
                             struct buffer *body)
{
    const struct record record = record_at(kind, time, buffer_bytes(body));
    port->write(port, &record);
    body->size = 0;
}
