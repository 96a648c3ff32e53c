/* Writing CSV. */
#pragma once

#include "protocol/base/buffer.h"

/* Appends a cell that a spreadsheet will take as text, and then `separator`. */
void csv_write_text(struct buffer *out, struct bytes text, char separator);
