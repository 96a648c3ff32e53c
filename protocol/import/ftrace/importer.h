/* Imports the kernel's trace text, as the tracefs file, trace-cmd, atrace (-z too) and systrace's
 * HTML hold it, by making ftrace bundles for the resolver. It can be saved and restored between any
 * two bytes. One thread at a time may use an importer. */
#pragma once

#include "protocol/resolve/resolver.h"

struct ftrace_importer;

/* Whether a stream that starts with `head` is one of those. The answer may turn to yes as `head`
 * grows. Ask before testing for protobuf, since text can start with 0x0a and atrace -z is binary.
 */
bool ftrace_text_recognise(struct bytes head);

/* `saved` is what ftrace_importer_save() wrote, or empty for new text. `resolver` and `facts`,
 * which gets the problems, are borrowed for the importer's life. Returns NULL if `saved` is
 * damaged. */
struct ftrace_importer *ftrace_importer_new(struct bytes saved, struct resolver *resolver,
                                            TraceFacts *facts);
void ftrace_importer_free(struct ftrace_importer *importer);
/* Appends to `out`. */
void ftrace_importer_save(const struct ftrace_importer *importer, struct buffer *out);
size_t ftrace_importer_memory(const struct ftrace_importer *importer);

/* Takes the text from its first byte on, split anywhere, and has passed every whole line to the
 * resolver when it returns. A bad line is set aside and counted, with its number. Fails only if
 * compressed text is broken or passes a limit, which is final. */
bool ftrace_importer_feed(struct ftrace_importer *importer, struct bytes input,
                          struct error *error);
/* Says that the text is over, which ends its last line. Fails if compressed text is cut off, or an
 * HTML page held no trace. */
bool ftrace_importer_finish(struct ftrace_importer *importer, struct error *error);
