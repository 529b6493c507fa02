#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "server/http/http.h"

namespace treadle::server::page {

struct EmbeddedFile {
  std::string_view path;
  std::string_view text;
};

/// The files of the chat page, by their names in this folder. cmake/embed.cmake writes the definition.
std::span<const EmbeddedFile> embedded_files();

/// Serves them, with index.html at "/". They need no API key: the page asks for it.
std::vector<Route> routes();

}  // namespace treadle::server::page
