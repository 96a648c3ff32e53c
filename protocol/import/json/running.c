/* Perfetto's own JSON says where a thread ran with a state named Running. */
#include "protocol/import/json/context.h"
#include "protocol/import/json/numbers.h"

/* No kernel has this state, so Perfetto leaves the reason for the switch empty, as the file does.
 */
#define UNKNOWN_STATE 0xffff

static void write_switch(struct buffer *out, int64_t time, int64_t from, int64_t to)
{
    const size_t event = encode_begin(out, BUNDLE_EVENTS);
    encode_int(out, FTRACE_TIMESTAMP, time);
    encode_int(out, FTRACE_PID, from);
    const size_t fields = encode_begin(out, FTRACE_SCHED_SWITCH);
    encode_int(out, SWITCH_PREV_PID, from);
    encode_int(out, SWITCH_PREV_STATE, from != 0 ? UNKNOWN_STATE : 0);
    encode_int(out, SWITCH_NEXT_PID, to);
    encode_end(out, fields);
    encode_end(out, event);
}

void convert_running(struct converter *converter, int64_t tid, const struct token *cpu,
                     int64_t begin, int64_t end)
{
    struct buffer *out = &converter->other;
    uint64_t number = 0;
    if (!number_unsigned(token_text(cpu), &number) || number >= FTRACE_MAX_CPUS || begin < 0 ||
        tid > INT32_MAX)
        return;
    const size_t mark = encode_begin(out, PACKET_FTRACE_EVENTS);
    encode_uint(out, BUNDLE_CPU, number);
    write_switch(out, begin, 0, tid);
    write_switch(out, end, tid, 0);
    encode_end(out, mark);
    converter_send_packet(converter);
}
