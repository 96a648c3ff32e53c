// The SDK's in-process backend, writing to a file.
#include <fcntl.h>
#include <perfetto.h>

PERFETTO_DEFINE_CATEGORIES(perfetto::Category("on"), perfetto::Category("off"));
PERFETTO_TRACK_EVENT_STATIC_STORAGE();

#define INSTANT(category, n) TRACE_EVENT_INSTANT(#category, "step", "n", n)
#define SLICE(category, n) TRACE_EVENT(#category, "work", "n", n)

static std::unique_ptr<perfetto::TracingSession> session;

static void start(const char *path)
{
    perfetto::TracingInitArgs arguments;
    arguments.backends = perfetto::kInProcessBackend;
    arguments.shmem_size_hint_kb = 4096;
    perfetto::Tracing::Initialize(arguments);
    perfetto::TrackEvent::Register();

    perfetto::protos::gen::TrackEventConfig categories;
    categories.add_disabled_categories("off");
    perfetto::TraceConfig config;
    config.add_buffers()->set_size_kb(32768);
    config.set_file_write_period_ms(100);
    auto *source = config.add_data_sources()->mutable_config();
    source->set_name("track_event");
    source->set_track_event_config_raw(categories.SerializeAsString());
    session = perfetto::Tracing::NewTrace();
    session->Setup(config, open(path, O_RDWR | O_CREAT | O_TRUNC, 0600));
    session->StartBlocking();
}

static bool finish(unsigned)
{
    perfetto::TrackEvent::Flush();
    session->StopBlocking();
    return true;
}
