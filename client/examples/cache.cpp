// C++, with a sink set in code: objects' lives go to the trace, and warnings to the terminal too.
// usage: TRACEWELL_FILE=cache.json cache
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <tracewell.h>

class Cache
{
  public:
    Cache()
    {
        TRACEWELL_OBJECT_CREATED("cache", this, "Cache");
    }

    ~Cache()
    {
        TRACEWELL_OBJECT_DELETED("cache", this, "Cache");
    }

    void put(const std::string &key, int value)
    {
        entries[key] = value;
        TRACEWELL_OBJECT_SNAPSHOT("cache", this, "Cache", tracewell_uint("size", entries.size()));
    }

    // The slice also ends when this throws.
    int get(const std::string &key) const
    {
        TRACEWELL_SCOPE("cache", "get", tracewell_string("key", key.c_str()));
        return entries.at(key);
    }

  private:
    std::map<std::string, int> entries;
};

int main()
{
    tracewell_sink terminal{};
    terminal.type = TRACEWELL_TO_CALLBACK;
    terminal.categories = "log";
    terminal.min_level = TRACEWELL_WARN;
    terminal.callback = [](const tracewell_event *event, void *) {
        std::cerr << "warning: " << event->name << '\n';
    };
    tracewell_config config{};
    config.sinks = &terminal;
    config.sink_count = 1;
    if (!tracewell_start(&config))
        std::cerr << "not tracing: " << tracewell_get_status().error << '\n';

    Cache cache;
    cache.put("one", 1);
    cache.put("two", 2);
    for (const std::string key : {"one", "three"}) {
        try {
            const int value = cache.get(key);
            TRACEWELL_LOG("log", TRACEWELL_DEBUG, "found", tracewell_int("value", value));
        } catch (const std::out_of_range &) {
            TRACEWELL_LOG("log", TRACEWELL_WARN, ("nothing is under " + key).c_str());
        }
    }
}
