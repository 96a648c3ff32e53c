/* Watching a folder and its subfolders. inotify tells at once of a file that was closed or moved
 * in, and a scan now and then finds whatever that missed. */
#include "client/command/push/intake.h"
#include "client/command/push/jobs.h"
#include "client/command/signals.h"
#include "client/command/terminal.h"
#include "client/upload/system.h"
#include "protocol/base/map.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <unistd.h>

#define SCAN_NS (10 * NS_PER_S)
#define PROMPT_SCAN_NS (100 * NS_PER_MS)
#define SCAN_DUTY 10 /* a scan is followed by a rest of at least this many times its length */
#define EVENTS_BYTES (16 * KIB)
#define WATCHED_EVENTS (IN_CLOSE_WRITE | IN_MOVED_TO | IN_CREATE | IN_ONLYDIR)

struct watcher {
    struct sender *sender;
    struct intake *intake;
    const char *root;
    int inotify;
    MAP(char *) folders; /* paths, by watch descriptor */
    bool has_warned;
    bool has_missed_events;
    int64_t scanned_ns;
    int64_t scan_took_ns;
};

/* Names that writers use for a file until it is whole. */
static bool is_ignored(const char *name)
{
    static const char *const patterns[] = {".*", "*.tmp", "*.part", "*~"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

static void add_watch(struct watcher *watcher, const char *folder)
{
    const int descriptor = inotify_add_watch(watcher->inotify, folder, WATCHED_EVENTS);
    if (descriptor >= 0) {
        char **path = MAP_AT(watcher->folders, KEY(0, descriptor));
        free(*path);
        *path = string_copy(bytes_of(folder));
    } else if (errno != ENOENT && !watcher->has_warned) {
        watcher->has_warned = true;
        report("%s: cannot watch it: %s", folder, strerror(errno));
    }
}

static void scan(struct watcher *watcher, const char *folder);

static void visit(struct watcher *watcher, const char *folder, const char *name, bool was_closed)
{
    if (is_ignored(name))
        return;
    struct buffer path = {0};
    struct stat status;
    buffer_printf(&path, "%s/%s", folder, name);
    if (lstat(buffer_string(&path), &status) < 0 || !S_ISDIR(status.st_mode))
        intake_consider(watcher->intake, buffer_string(&path), was_closed);
    else if (!spool_is_at(watcher->sender->spool, &status))
        scan(watcher, buffer_string(&path));
    buffer_free(&path);
}

/* The watch comes first, so that no file falls between the two. */
static void scan(struct watcher *watcher, const char *folder)
{
    add_watch(watcher, folder);
    struct dirent **items = NULL;
    const int count = scandir(folder, &items, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        if (signals_count() == 0)
            visit(watcher, folder, items[i]->d_name, false);
        free(items[i]);
    }
    free(items);
}

static void scan_all(struct watcher *watcher)
{
    const int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    scan(watcher, watcher->root);
    intake_sweep(watcher->intake);
    watcher->has_missed_events = false;
    watcher->scanned_ns = clock_ns(CLOCK_MONOTONIC);
    watcher->scan_took_ns = watcher->scanned_ns - start_ns;
}

static bool is_scan_due(const struct watcher *watcher)
{
    const bool is_wanted = watcher->has_missed_events || intake_wants_scan(watcher->intake);
    const int64_t rest_ns = MAX(MIN(SCAN_DUTY * watcher->scan_took_ns, SCAN_NS), PROMPT_SCAN_NS);
    return clock_ns(CLOCK_MONOTONIC) - watcher->scanned_ns >= (is_wanted ? rest_ns : SCAN_NS);
}

static void handle(struct watcher *watcher, const struct inotify_event *event)
{
    watcher->has_missed_events |= (event->mask & IN_Q_OVERFLOW) != 0;
    char **folder = MAP_FIND(watcher->folders, KEY(0, event->wd));
    if (folder && event->mask & IN_IGNORED) {
        free(*folder);
        MAP_REMOVE(watcher->folders, KEY(0, event->wd));
    } else if (folder && event->len > 0 && (event->mask & IN_ISDIR || !(event->mask & IN_CREATE))) {
        visit(watcher, *folder, event->name, true);
    }
}

static void read_events(struct watcher *watcher)
{
    alignas(struct inotify_event) char events[EVENTS_BYTES];
    const ssize_t size = read(watcher->inotify, events, sizeof events);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(events + at);
        handle(watcher, event);
        at += (ssize_t)(sizeof *event + event->len);
    }
}

static void watch(struct watcher *watcher)
{
    struct sender *sender = watcher->sender;
    watcher->intake = intake_new(sender);
    scan_all(watcher);
    spool_expire_receipts(sender->spool);
    while (signals_count() == 0 && !sender->has_given_up) {
        if (sender_wait(sender, watcher->inotify))
            read_events(watcher);
        if (is_scan_due(watcher))
            scan_all(watcher);
    }
    /* Being stopped is how a watcher ends, and what is under way stays in the spool. */
    sender_cancel_all(sender);
    sender->exit_code = sender->has_given_up ? EXIT_UNREACHABLE : EXIT_OK;
    intake_free(watcher->intake);
}

bool watch_run(struct sender *sender, const char *path, struct error *error)
{
    DIR *folder = opendir(path);
    if (!folder)
        return FAIL_ERRNO(error, "%s: cannot watch it", path);
    closedir(folder);
    if (!sender_open_spool(sender, error))
        return false;
    struct watcher watcher = {sender, .root = path,
                              .inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    if (watcher.inotify < 0)
        return FAIL_ERRNO(error, "%s: cannot watch it", path);
    watch(&watcher);
    MAP_EACH (name, watcher.folders)
        free(*name);
    MAP_FREE(watcher.folders);
    close(watcher.inotify);
    return true;
}
