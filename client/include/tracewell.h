/* libtracewell: traces a C or C++ program to a Tracewell server, to files or to a callback.
 *
 *     tracewell_start(NULL);
 *     TRACEWELL_SCOPE("disk", "read", tracewell_string("path", path));
 *
 * Any thread may use anything here. After its first event, a thread records without blocking,
 * locking or allocating. A macro that is known to be off does not evaluate its arguments.
 *
 * A category is a string literal. Names of events and of arguments are not copied, so they must
 * stay unchanged while the module that holds them is loaded. Times are nanoseconds of
 * CLOCK_BOOTTIME. Names that end in an underscore are not part of the interface.
 *
 * Define TRACEWELL_DISABLE to compile all tracing out; the library is then not needed. */
#ifndef TRACEWELL_H
#define TRACEWELL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
#include <initializer_list>
extern "C" {
#endif

/* Setting up */

enum tracewell_level {
    TRACEWELL_NO_LEVEL,
    TRACEWELL_VERBOSE = 2,
    TRACEWELL_DEBUG,
    TRACEWELL_INFO,
    TRACEWELL_WARN,
    TRACEWELL_ERROR,
    TRACEWELL_FATAL
};

/* What a callback gets. The strings are never NULL, and last until it returns. */
struct tracewell_event {
    const char *type; /* "begin", "end", "instant", "counter" or "log" */
    int64_t time_ns;
    const char *category;
    const char *name; /* of a log message, its text */
    const char *track;
    int64_t pid; /* these two are 0 where they do not apply */
    int64_t tid;
    double value;               /* of a counter */
    enum tracewell_level level; /* of a log message */
    const char *json;           /* all of it, with its arguments, as the live tail shows it */
};

enum tracewell_sink_type {
    TRACEWELL_TO_SERVER,
    TRACEWELL_TO_PFTRACE,
    TRACEWELL_TO_JSON,
    TRACEWELL_TO_CSV,
    TRACEWELL_TO_CALLBACK
};

struct tracewell_sink {
    enum tracewell_sink_type type;
    const char *target;             /* a URL, or a path in which {pid} stands for the process id */
    const char *categories;         /* globs such as "gpu*,!gpu.detail"; NULL for all */
    enum tracewell_level min_level; /* of log messages */
    /* Runs on the library's thread, where events are ignored and nothing can be waited for. */
    void (*callback)(const struct tracewell_event *event, void *context);
    void *context;
};

/* The environment gives what is left as zero. Nothing is used after tracewell_start() returns. */
struct tracewell_config {
    const struct tracewell_sink *sinks; /* TRACEWELL_SERVER, TRACEWELL_FILE */
    size_t sink_count;
    const char *categories; /* TRACEWELL_CATEGORIES, or all */
    const char *source;     /* TRACEWELL_SOURCE, or the host name */
    const char *labels;     /* TRACEWELL_LABELS, as "KEY=VALUE,KEY=VALUE" */
    const char *token;      /* TRACEWELL_TOKEN */
    const char *ca_file;    /* TRACEWELL_CA_FILE: trusted for https:// instead of the system's */
    const char *spool;      /* TRACEWELL_SPOOL: the folder for what the server does not have yet */
    size_t spool_bytes;     /* TRACEWELL_SPOOL_SIZE */
    size_t buffer_bytes;    /* TRACEWELL_BUFFER_SIZE, for each thread */
};

/* Of the running trace, or else of the last. */
struct tracewell_status {
    uint64_t events;   /* taken from the threads' buffers */
    uint64_t dropped;  /* for lack of room in them */
    char trace_id[64]; /* on the server; empty until the trace can be read */
    char error[384];   /* why the start or a sink failed, or why the server holds things up */
};

#ifndef TRACEWELL_DISABLE
#pragma GCC visibility push(default)

/* `config` may be NULL. With no sink this succeeds, and tracing stays off. */
bool tracewell_start(const struct tracewell_config *config);
/* Whether all that was recorded before the call reached every sink in time. For the server, that
 * means acknowledged. A negative limit is none. */
bool tracewell_flush(int timeout_ms);
/* Flushes and ends the trace. What the server lacks stays in the spool. exit() does this too. */
bool tracewell_shutdown(int timeout_ms);
struct tracewell_status tracewell_get_status(void);

/* Replaces the configuration's `categories`; each sink's own still apply. */
void tracewell_set_categories(const char *categories);
/* Both copy the name, and may come before the start. */
void tracewell_name_process(const char *name);
void tracewell_name_thread(const char *name);
int64_t tracewell_now(void);

#pragma GCC visibility pop
#else
#define tracewell_start(...) tracewell_ignore_(sizeof(__VA_ARGS__))
#define tracewell_flush(timeout_ms) tracewell_ignore_(sizeof(timeout_ms))
#define tracewell_shutdown(timeout_ms) tracewell_ignore_(sizeof(timeout_ms))
#define tracewell_set_categories(categories) ((void)sizeof(categories))
#define tracewell_name_process(name) ((void)sizeof(name))
#define tracewell_name_thread(name) ((void)sizeof(name))
#define tracewell_now() INT64_C(0)

static inline bool tracewell_ignore_(size_t size)
{
    (void)size;
    return true;
}

static inline struct tracewell_status tracewell_get_status(void)
{
    const struct tracewell_status status = {0, 0, "", ""};
    return status;
}
#endif

/* Events. The dots are a name, and then any number of the arguments and options further down. */

/* Slices of this thread, which nest. A scope ends with the enclosing block. */
#define TRACEWELL_SCOPE(category, ...) TRACEWELL_SCOPE_(__COUNTER__, category, __VA_ARGS__)
#define TRACEWELL_BEGIN(category, ...) TRACEWELL_BEGIN_(category, __VA_ARGS__)
#define TRACEWELL_END() TRACEWELL_END_(NULL)
#define TRACEWELL_END_WITH(...) TRACEWELL_END_(TRACEWELL_ARGS_(__VA_ARGS__))
/* A slice that is already over. It may overlap others. */
#define TRACEWELL_COMPLETE(category, end_ns, duration_ns, ...)                                     \
    TRACEWELL_EVENT_(COMPLETE, category, __VA_ARGS__, tracewell_at(end_ns),                        \
                     tracewell_signed_(NULL, TRACEWELL_ARG_DURATION_, duration_ns))

#define TRACEWELL_INSTANT(category, ...) TRACEWELL_EVENT_(INSTANT, category, __VA_ARGS__)
#define TRACEWELL_PROCESS_INSTANT(category, ...) TRACEWELL_EVENT_(PROCESS, category, __VA_ARGS__)
#define TRACEWELL_GLOBAL_INSTANT(category, ...) TRACEWELL_EVENT_(GLOBAL, category, __VA_ARGS__)

/* Slices of the process, known by category and id, which any thread may continue. */
#define TRACEWELL_ASYNC_BEGIN(category, id, ...)                                                   \
    TRACEWELL_EVENT_(ASYNC_BEGIN, category, __VA_ARGS__, TRACEWELL_ID_(id))
#define TRACEWELL_ASYNC_INSTANT(category, id, ...)                                                 \
    TRACEWELL_EVENT_(ASYNC_INSTANT, category, __VA_ARGS__, TRACEWELL_ID_(id))
#define TRACEWELL_ASYNC_END(category, id, ...)                                                     \
    TRACEWELL_EVENT_(ASYNC_END, category, __VA_ARGS__, TRACEWELL_ID_(id))

/* An object's life, as a slice that holds its snapshots. The name is that of its type. */
#define TRACEWELL_OBJECT_CREATED(category, object, ...)                                            \
    TRACEWELL_EVENT_(ASYNC_BEGIN, category, __VA_ARGS__, TRACEWELL_OBJECT_(object))
#define TRACEWELL_OBJECT_SNAPSHOT(category, object, ...)                                           \
    TRACEWELL_EVENT_(ASYNC_INSTANT, category, __VA_ARGS__, TRACEWELL_OBJECT_(object))
#define TRACEWELL_OBJECT_DELETED(category, object, ...)                                            \
    TRACEWELL_EVENT_(ASYNC_END, category, __VA_ARGS__, TRACEWELL_OBJECT_(object))

/* Counters of the process, known by name. */
#define TRACEWELL_COUNTER(category, value, ...)                                                    \
    TRACEWELL_EVENT_(COUNTER, category, __VA_ARGS__,                                               \
                     tracewell_signed_(NULL, TRACEWELL_ARG_COUNT_, value))
#define TRACEWELL_REAL_COUNTER(category, value, ...)                                               \
    TRACEWELL_EVENT_(COUNTER, category, __VA_ARGS__,                                               \
                     tracewell_real_(NULL, TRACEWELL_ARG_MEASURE_, value))

/* The level is a constant. Here the dots begin with the message, which is copied. */
#define TRACEWELL_LOG(category, level, ...)                                                        \
    TRACEWELL_IF_ON_(category, level, TRACEWELL_CALL_(tracewell_here_, LOG, __VA_ARGS__))

/* What the macros stand on */

enum tracewell_kind_ {
    TRACEWELL_KIND_BEGIN_,
    TRACEWELL_KIND_END_,
    TRACEWELL_KIND_COMPLETE_,
    TRACEWELL_KIND_INSTANT_,
    TRACEWELL_KIND_PROCESS_,
    TRACEWELL_KIND_GLOBAL_,
    TRACEWELL_KIND_ASYNC_BEGIN_,
    TRACEWELL_KIND_ASYNC_INSTANT_,
    TRACEWELL_KIND_ASYNC_END_,
    TRACEWELL_KIND_COUNTER_,
    TRACEWELL_KIND_LOG_
};

enum tracewell_arg_type_ {
    TRACEWELL_ARG_NONE_, /* ends an event's arguments */
    TRACEWELL_ARG_BOOL_,
    TRACEWELL_ARG_INT_,
    TRACEWELL_ARG_UINT_,
    TRACEWELL_ARG_DOUBLE_,
    TRACEWELL_ARG_POINTER_,
    TRACEWELL_ARG_STATIC_STRING_,
    TRACEWELL_ARG_STRING_,
    TRACEWELL_ARG_LIST_,
    TRACEWELL_ARG_FLOW_, /* from here on, options */
    TRACEWELL_ARG_FLOW_END_,
    TRACEWELL_ARG_NAME_,
    TRACEWELL_ARG_TRACK_,
    TRACEWELL_ARG_TIME_,
    TRACEWELL_ARG_DURATION_,
    TRACEWELL_ARG_ID_,
    TRACEWELL_ARG_OBJECT_,
    TRACEWELL_ARG_COUNT_,
    TRACEWELL_ARG_MEASURE_
};

struct tracewell_arg {
    const char *name_;
    enum tracewell_arg_type_ type_;
    uint32_t size_; /* of a copied string or a list */
    union {
        uint64_t bits;
        int64_t integer;
        double real;
        const void *pointer;
    } value_;
};

static inline struct tracewell_arg tracewell_bits_(const char *name, enum tracewell_arg_type_ type,
                                                   uint64_t bits)
{
    const struct tracewell_arg arg = {name, type, 0, {bits}};
    return arg;
}

static inline struct tracewell_arg tracewell_signed_(const char *name,
                                                     enum tracewell_arg_type_ type, int64_t value)
{
    struct tracewell_arg arg = tracewell_bits_(name, type, 0);
    arg.value_.integer = value;
    return arg;
}

static inline struct tracewell_arg tracewell_real_(const char *name, enum tracewell_arg_type_ type,
                                                   double value)
{
    struct tracewell_arg arg = tracewell_bits_(name, type, 0);
    arg.value_.real = value;
    return arg;
}

static inline struct tracewell_arg tracewell_span_(const char *name, enum tracewell_arg_type_ type,
                                                   const void *items, size_t size)
{
    struct tracewell_arg arg = tracewell_bits_(name, type, 0);
    arg.size_ = size < UINT32_MAX ? size & UINT32_MAX : UINT32_MAX;
    arg.value_.pointer = items;
    return arg;
}

static inline struct tracewell_arg tracewell_text_(const char *name, enum tracewell_arg_type_ type,
                                                   const char *text)
{
    return tracewell_span_(name, type, text, text ? strlen(text) : 0);
}

/* Arguments. A NULL string is an empty one. */

#define tracewell_bool(name, value) tracewell_bits_(name, TRACEWELL_ARG_BOOL_, !!(value))
#define tracewell_int(name, value) tracewell_signed_(name, TRACEWELL_ARG_INT_, value)
#define tracewell_uint(name, value) tracewell_bits_(name, TRACEWELL_ARG_UINT_, value)
#define tracewell_double(name, value) tracewell_real_(name, TRACEWELL_ARG_DOUBLE_, value)
#define tracewell_pointer(name, value) tracewell_span_(name, TRACEWELL_ARG_POINTER_, value, 0)
/* Not copied, like a name. */
#define tracewell_static_string(name, text)                                                        \
    tracewell_span_(name, TRACEWELL_ARG_STATIC_STRING_, text, 0)
#define tracewell_string(name, text) tracewell_text_(name, TRACEWELL_ARG_STRING_, text)
#define tracewell_string_n(name, text, size)                                                       \
    tracewell_span_(name, TRACEWELL_ARG_STRING_, text, size)
/* An array of `struct tracewell_arg`, whose own names are ignored. It is copied. */
#define tracewell_list(name, items, count) tracewell_span_(name, TRACEWELL_ARG_LIST_, items, count)

/* Options, which go among the arguments */

/* An arrow from each event with this id to the next, until one ends the flow. */
#define tracewell_flow(id) tracewell_bits_(NULL, TRACEWELL_ARG_FLOW_, id)
#define tracewell_flow_end(id) tracewell_bits_(NULL, TRACEWELL_ARG_FLOW_END_, id)
/* A name that is copied, in place of the event's own. */
#define tracewell_named(text) tracewell_text_(NULL, TRACEWELL_ARG_NAME_, text)
/* Puts a complete slice or an instant on the process's track of this name, which is copied. */
#define tracewell_on_track(text) tracewell_text_(NULL, TRACEWELL_ARG_TRACK_, text)
/* A time in place of the present, for anything but a thread's begins and ends. */
#define tracewell_at(time_ns) tracewell_signed_(NULL, TRACEWELL_ARG_TIME_, time_ns)

/* The rest is machinery. */

#define TRACEWELL_ID_(id) tracewell_bits_(NULL, TRACEWELL_ARG_ID_, id)
#define TRACEWELL_OBJECT_(object) tracewell_span_(NULL, TRACEWELL_ARG_OBJECT_, object, 0)
#define TRACEWELL_LAST_ tracewell_bits_(NULL, TRACEWELL_ARG_NONE_, 0)
#define TRACEWELL_EVENT_(kind, category, ...)                                                      \
    TRACEWELL_IF_ON_(category, TRACEWELL_NO_LEVEL,                                                 \
                     TRACEWELL_CALL_(tracewell_here_, kind, __VA_ARGS__))
#define TRACEWELL_ARGS_(...) TRACEWELL_ARRAY_(__VA_ARGS__, TRACEWELL_LAST_)
#define TRACEWELL_CALL_(site, kind, ...)                                                           \
    TRACEWELL_RECORD_(site, TRACEWELL_KIND_##kind##_, __VA_ARGS__, TRACEWELL_LAST_)

/* One expression, so that temporaries among the arguments last through the call. */
#ifdef __cplusplus
#define TRACEWELL_ARRAY_(...) (std::initializer_list<tracewell_arg>{__VA_ARGS__}.begin())
#else
#define TRACEWELL_ARRAY_(...) ((const struct tracewell_arg[]){__VA_ARGS__})
#endif

#ifdef TRACEWELL_DISABLE
#define TRACEWELL_RECORD_(site, kind, name, ...) ((void)sizeof(name), TRACEWELL_ARRAY_(__VA_ARGS__))
#define TRACEWELL_IF_ON_(category, level, call) ((void)(false && (call)))
#define TRACEWELL_BEGIN_(category, ...) TRACEWELL_EVENT_(BEGIN, category, __VA_ARGS__)
#define TRACEWELL_SCOPE_(number, category, ...) TRACEWELL_BEGIN_(category, __VA_ARGS__)
#define TRACEWELL_END_(args) ((void)(false && (args)))
#else

/* One for each use of a macro. */
struct tracewell_site_ {
    uint32_t sinks; /* a bit for each that wants it, or TRACEWELL_UNDECIDED_ */
    bool is_listed;
    enum tracewell_level level;
    const char *category;
    struct tracewell_site_ *next;
};

#define TRACEWELL_UNDECIDED_ UINT32_MAX
#define TRACEWELL_THREAD_LOCAL_ __attribute__((tls_model("initial-exec"))) __thread

#pragma GCC visibility push(default)
/* How many slices that were not recorded are open inside the innermost one that was. This keeps
 * ends with their begins when categories are switched or events dropped. */
extern TRACEWELL_THREAD_LOCAL_ size_t tracewell_skipped_;
bool tracewell_record_(struct tracewell_site_ *site, enum tracewell_kind_ kind, const char *name,
                       const struct tracewell_arg *args);
void tracewell_end_(const struct tracewell_arg *args);
void tracewell_unload_(void);
#pragma GCC visibility pop

/* Runs after the module's other destructors, so that nothing points into it after dlclose(). */
__attribute__((destructor(101))) static void tracewell_on_unload_(void)
{
    tracewell_unload_();
}

static inline void tracewell_end_scope_(const bool *is_recorded)
{
    if (*is_recorded)
        tracewell_end_(NULL);
}

#define TRACEWELL_SITE_(site, category, level)                                                     \
    static struct tracewell_site_ site = {TRACEWELL_UNDECIDED_, false, level, category, NULL}
#define TRACEWELL_IS_ON_(site)                                                                     \
    __builtin_expect(__atomic_load_n(&(site).sinks, __ATOMIC_RELAXED) != 0, 0)
#define TRACEWELL_RECORD_(site, kind, name, ...)                                                   \
    tracewell_record_(&(site), kind, name, TRACEWELL_ARRAY_(__VA_ARGS__))

#define TRACEWELL_IF_ON_(category, level, call)                                                    \
    do {                                                                                           \
        TRACEWELL_SITE_(tracewell_here_, category, level);                                         \
        if (TRACEWELL_IS_ON_(tracewell_here_))                                                     \
            (call);                                                                                \
    } while (0)

#define TRACEWELL_BEGIN_(category, ...)                                                            \
    do {                                                                                           \
        TRACEWELL_SITE_(tracewell_here_, category, TRACEWELL_NO_LEVEL);                            \
        if (!TRACEWELL_IS_ON_(tracewell_here_) ||                                                  \
            !TRACEWELL_CALL_(tracewell_here_, BEGIN, __VA_ARGS__))                                 \
            tracewell_skipped_++;                                                                  \
    } while (0)

#define TRACEWELL_END_(args)                                                                       \
    (__builtin_expect(tracewell_skipped_ > 0, 1) ? (void)tracewell_skipped_--                      \
                                                 : tracewell_end_(args))

#define TRACEWELL_JOIN_(a, b) a##b
#define TRACEWELL_SCOPE_(number, category, ...)                                                    \
    TRACEWELL_SITE_(TRACEWELL_JOIN_(tracewell_here_, number), category, TRACEWELL_NO_LEVEL);       \
    __attribute__((cleanup(tracewell_end_scope_), unused)) const bool TRACEWELL_JOIN_(             \
        tracewell_scope_, number) =                                                                \
        TRACEWELL_IS_ON_(TRACEWELL_JOIN_(tracewell_here_, number)) &&                              \
        TRACEWELL_CALL_(TRACEWELL_JOIN_(tracewell_here_, number), BEGIN, __VA_ARGS__)
#endif

#ifdef __cplusplus
}
#endif
#endif
