/* Share links: a request's target with one more parameter, which signs all the rest.
 *
 *     TARGET&share=TOKEN_ID.EXPIRY.SIGNATURE
 *
 * The key is the hash of the token that made the link. So a link holds wherever that token does,
 * allows no more than it does, and ends with it. */
#pragma once

#include "server/auth/gate.h"

/* Appends the parameter to `target`. */
void share_sign(struct buffer *target, const struct token *token, int64_t expires_ms);
/* Whether `target` ends with the parameter. */
bool share_is_in(struct bytes target);
/* Removes the parameter and returns the token that signed, or NULL. */
const struct token *share_verify(const struct gate *gate, struct bytes *target, int64_t now_ms,
                                 struct error *error);
