#include "server/page/page.h"

#include <string>

namespace treadle::server::page {
namespace {

/// The page may load its own files and call its own server. No text can become markup, and no site can frame it.
constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

std::string content_type(std::string_view path) {
  if (path.ends_with(".html")) return "text/html; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  if (path.ends_with(".js")) return "text/javascript; charset=utf-8";
  return "image/svg+xml";
}

}  // namespace

std::vector<Route> routes() {
  std::vector<Route> all;
  for (const EmbeddedFile& file : embedded_files()) {
    const Response response{.body = std::string(file.text),
                            .content_type = content_type(file.path),
                            .headers = {{"Content-Security-Policy", kPolicy}, {"Cache-Control", "no-cache"}}};
    all.push_back({.method = "GET",
                   .path = file.path == "index.html" ? "/" : "/" + std::string(file.path),
                   .handler = [response](const Request&, const Responder& client) { client.send(response); },
                   .quick = true,
                   .open = true});
  }
  return all;
}

}  // namespace treadle::server::page
