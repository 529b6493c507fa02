// /tokenize and /detokenize, as llama-server has them.

#include <fmt/format.h>

#include "server/errors.h"
#include "server/routes.h"
#include "server/service.h"

namespace treadle::server {
namespace {

const Tokenizer& tokenizer_for(const Service& service, const JsonValue& body) {
  return service.find(std::nullopt, body.find<std::string>("model")).tokenizer;
}

/// A string, or an array of bytes if they are no whole characters.
std::string piece_json(const std::string& bytes) {
  if (std::optional<std::string> text = json_string(bytes)) return std::move(*text);
  return fmt::format("[{}]", fmt::join(std::vector<unsigned char>(bytes.begin(), bytes.end()), ","));
}

void tokenize(const Service& service, const Request& request, const Responder& client) {
  const JsonValue body = parse_body(request);
  const Tokenizer& tokenizer = tokenizer_for(service, body);
  const bool with_pieces = body.get_or("with_pieces", false);
  const std::vector<TokenId> tokens = tokenizer.encode(
      body.get<std::string>("content"),
      {.add_special = body.get_or("add_special", false), .parse_special = body.get_or("parse_special", true)});

  std::string items;
  for (const TokenId token : tokens) {
    if (!items.empty()) items += ',';
    items += with_pieces ? fmt::format(R"({{"id":{},"piece":{}}})", token, piece_json(tokenizer.bytes(token)))
                         : std::to_string(token);
  }
  client.send_json(fmt::format(R"({{"tokens":[{}]}})", items));
}

void detokenize(const Service& service, const Request& request, const Responder& client) {
  const JsonValue body = parse_body(request);
  const std::string text = tokenizer_for(service, body).decode(body.get<std::vector<TokenId>>("tokens"));
  client.send_json(fmt::format(R"({{"content":{}}})", json_string(text).value()));
}

}  // namespace

std::vector<Route> token_routes(const Service& service) {
  return {{"POST", "/tokenize", std::bind_front(tokenize, std::cref(service))},
          {"POST", "/detokenize", std::bind_front(detokenize, std::cref(service))}};
}

}  // namespace treadle::server
