/* Writing traces in a short notation, and looking into them. schema.c has the names.
 *
 *     ts:100 seq:1 event{type:1 name:'load' arg{name:'size' real:0.5}}
 *     ftrace{cpu:0 compact{ts:[100 5 5]}}    a packed field
 *     1999{1:-7 2:'text'}                    fields by number
 */
#pragma once

#include "protocol/wire/scanner.h"
#include "tests/support/process.h"

/* Appends one packet. */
__attribute__((format(printf, 2, 3))) void trace_add(struct buffer *trace, const char *pattern,
                                                     ...);
struct bytes trace_of(const char *const *packets);
#define TRACE(...) trace_of(LIST(__VA_ARGS__))

/* A thread's descriptor, then `count` instants on it, one every 10 ns from 1000 on. */
struct bytes trace_of_instants(size_t count);

struct bytes joined(struct bytes first, struct bytes second);

enum wrapping {
    WRAP_NONE,
    WRAP_GZIP,
    WRAP_ZSTD,
    WRAP_COUNT
};

struct bytes wrapped(struct bytes bytes, enum wrapping wrapping);
/* The packets of `trace` in compressed bundles of up to `each`. */
struct bytes bundled(struct bytes trace, enum wrapping wrapping, size_t each);

/* Removes the first packet and gives its body. Returns false at the end, which must be clean. */
bool trace_next(struct bytes *trace, struct bytes *packet);
/* The field at a path from a type of message, such as "packet.event.name"; all zeroes if absent. */
struct field field_at(struct bytes message, const char *path);
/* Reads on to the next occurrence of a repeated field, such as "event.arg". */
bool field_next(struct bytes *message, const char *path, struct field *field);
/* The body of the one packet that has the field at `path`. */
struct bytes packet_with(struct bytes trace, const char *path);
size_t count_packets_with(struct bytes trace, const char *path);
