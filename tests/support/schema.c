#include "tests/support/schema.h"

#include "protocol/base/text.h"

/* Each message, and its fields as NAME=NUMBER or NAME=NUMBER:TYPE. */
static const char *const messages[][2] = {
    {"packet", "ts=8 seq=10 event=11:event flags=13 machine=98 interned=12:interned clock=58 "
               "track=60:track defaults=59:defaults snapshot=6:snapshot cleared=41 dropped=42 "
               "thread=44:thread ftrace=1:ftrace tree=2:tree log=39:log system=45:system "
               "service=69:service sample=66:sample deflate=50 zstd=133"},
    {"event", "type=9 track=11 name=23 name_iid=10 cat=22 cat_iid=3 arg=4:arg value=30 "
              "real=44:double extra=12 extra_track=31 flow=47:fixed end_flow=48:fixed delta_us=1 "
              "time_us=16 cpu_delta_us=2 cpu_us=17 legacy=6:legacy message=21:message"},
    {"arg", "name=10 name_iid=1 bool=2 uint=3 int=4 real=5:double string=6 string_iid=17 "
            "entry=11:arg item=12:arg"},
    {"legacy", "phase=2 dur_us=3 id=6 bind=8 direction=13"},
    {"message", "body_iid=2 priority=3"},
    {"interned", "cat=1:entry name=2:entry arg=3:entry string=29:entry body=20:entry "
                 "callstack=7:entry"},
    {"entry", "iid=1 text=2"},
    {"defaults", "clock=58 event=11:event sample=12"},
    {"track", "uuid=1 name=2 process=3:process thread=4:thread parent=5 counter=8:counter"},
    {"process", "pid=1 name=6"},
    {"thread", "pid=1 tid=2 name=5 time_us=6 cpu_us=7"},
    {"counter", "multiplier=4 incremental=5"},
    {"snapshot", "clock=1:clock primary=2"},
    {"clock", "id=1 ts=2 incremental=3 unit=4"},
    {"system", "name=17"},
    {"service", "started=2 flushed=3 read=4"},
    {"sample", "cpu=1 pid=2 tid=3 callstack_iid=4"},
    {"tree", "process=1:tree_process thread=2:tree_thread"},
    {"tree_process", "pid=1 name=3"},
    {"tree_thread", "tid=1 name=2 pid=3"},
    {"log", "entry=1:log_entry"},
    {"log_entry", "pid=2 tid=3 ts=5 tag=6 priority=7 text=8"},
    {"ftrace", "cpu=1 event=2:kernel compact=4:compact"},
    {"kernel", "ts=1 tid=2 print=3:print switch=4:switch"},
    {"print", "text=2"},
    {"switch", "prev_name=1 prev=2 prev_state=4 next_name=5 next=6 priority=7"},
    {"compact", "ts=1 prev_state=2 next=3 priority=4 name=5 name_index=6"},
};

static struct bytes fields_of(struct bytes message)
{
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        if (bytes_equal(message, bytes_of(messages[i][0])))
            return bytes_of(messages[i][1]);
    STOP("no message is named \"%s\"", text_of(message));
}

struct schema_field schema_find(struct bytes message, struct bytes name)
{
    int64_t number = 0;
    if (text_parse_signed(name, &number))
        return (struct schema_field){.number = (uint32_t)number};
    for (struct bytes fields = fields_of(message); fields.size > 0;) {
        struct bytes field = bytes_split(&fields, ' ');
        if (bytes_equal(bytes_split(&field, '='), name) &&
            text_parse_signed(bytes_split(&field, ':'), &number))
            return (struct schema_field){(uint32_t)number, field};
    }
    STOP("%s has no field \"%s\"", text_of(message), text_of(name));
}
