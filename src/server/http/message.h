#pragma once

// Between the text of HTTP/1.1 and a Request or a Response.

#include <cstdint>
#include <string>
#include <string_view>

#include "server/http/http.h"
#include "server/http/transport.h"

namespace treadle::server {

/// The request that `head` begins. Throws an ApiError for a target that is not a path, and for headers that leave its
/// host or the coding of its body in doubt.
Request request_of(const RequestHead& head);

/// How the client finds the end of a body.
enum class Framing : std::uint8_t { length, chunks, close };

/// The status line and the headers, with the empty line after them.
std::string head_text(const Response& response, Framing framing, bool keep_alive);

/// `bytes` as a chunk, if there are any, and then the body's end if `last`.
std::string chunk_text(std::string_view bytes, bool last);

/// One server-sent event. Each line of `data` gets a field of its own, so no text can end the event early.
std::string event_text(std::string_view data);

}  // namespace treadle::server
