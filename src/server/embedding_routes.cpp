// /v1/embeddings, and /v1/rerank, which is the same work on pairs.

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "engine/pooling.h"
#include "server/completions/fields.h"
#include "server/errors.h"
#include "server/routes.h"
#include "server/service.h"

namespace treadle::server {
namespace {

using Vectors = std::vector<std::vector<float>>;

constexpr std::size_t kMaxQueryBytes = 16 << 20;

void refuse_other_fields(const JsonValue& body, std::initializer_list<std::string_view> known) {
  for (const auto& [name, value] : body.json().items()) {
    if (value.is_null() || std::ranges::count(known, name) > 0) continue;
    refuse(body.at(name), fmt::format("is not supported. The fields are {}", fmt::join(known, ", ")));
  }
}

const EmbeddingText& text_reader(const JsonValue& body, const ServedModel& model) {
  return body.get_or("truncate", false) ? *model.truncated_text : *model.whole_text;
}

/// Refuses the field at once, so that the rest of a hopeless request is not tokenized.
EmbeddingInput fitting(EmbeddingInput input, const JsonValue& field, const ServedModel& model) {
  if (std::ssize(input.tokens) > model.context) {
    refuse(field, fmt::format("comes to {} tokens, but the model takes {}.{}", input.tokens.size(), model.context,
                              field.is_array() ? "" : " Send \"truncate\": true to have it cut"));
  }
  return input;
}

/// The members that both replies start with.
std::string common_members(const ServedModel& model, std::span<const EmbeddingInput> inputs) {
  std::int64_t tokens = 0;
  std::int64_t truncated = 0;
  for (const EmbeddingInput& input : inputs) {
    tokens += std::ssize(input.tokens);
    truncated += input.truncated;
  }
  return fmt::format(R"("object":"list","model":{0},"usage":{{"prompt_tokens":{1},"total_tokens":{1}{2}}})",
                     *json_string(model.name()), tokens,
                     truncated > 0 ? fmt::format(R"(,"truncated_tokens":{})", truncated) : "");
}

/// Of the floats' little-endian bytes.
std::string base64(std::span<const float> values) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  unsigned bits = 0;
  int spare = 0;
  for (const std::byte byte : std::as_bytes(values)) {
    bits = bits << 8 | std::to_integer<unsigned>(byte);
    for (spare += 8; spare >= 6; spare -= 6) text += kDigits[bits >> (spare - 6) & 63];
  }
  if (spare > 0) text += kDigits[bits << (6 - spare) & 63];
  return text.append((4 - text.size() % 4) % 4, '=');
}

/// How a request wants its vectors.
class VectorFormat {
 public:
  VectorFormat(const JsonValue& body, const ServedModel& model) : dimensions_(model.dimensions) {
    if (const auto field = body.child("dimensions")) dimensions_ = number_within<std::int64_t>(*field, 1, dimensions_);
    if (const auto field = body.child("encoding_format")) {
      is_base64_ = field->as<std::string>() == "base64";
      if (!is_base64_ && field->as<std::string>() != "float") refuse(*field, R"(must be "float" or "base64")");
    }
    if (const auto field = body.child("embd_normalize")) {
      normalizes_ = field->as<int>() == 2;
      if (!normalizes_ && field->as<int>() != -1) refuse(*field, "must be 2, for a length of 1, or -1, for no scaling");
    }
  }

  std::string json_of(std::vector<float>& vector) const {
    vector.resize(dimensions_);
    const auto add_square = [](double sum, double value) { return sum + value * value; };
    const double length = std::sqrt(std::accumulate(vector.begin(), vector.end(), 0.0, add_square));
    if (normalizes_ && length > 0) {
      for (float& value : vector) value = static_cast<float>(value / length);
    }
    return is_base64_ ? '"' + base64(vector) + '"' : fmt::format("[{}]", fmt::join(vector, ","));
  }

 private:
  std::int64_t dimensions_;
  bool is_base64_ = false;
  bool normalizes_ = true;
};

/// A text, an array of token ids, or an array of either.
std::vector<EmbeddingInput> read_inputs(const JsonValue& body, const ServedModel& model) {
  const JsonValue field = body.at("input");
  const bool is_list = field.is_array() && (field.json().empty() || !field.json().front().is_number());
  const EmbeddingText& reader = text_reader(body, model);
  std::vector<EmbeddingInput> inputs;
  for (const JsonValue& item : is_list ? elements_up_to(field, kMaxInputs) : std::vector{field}) {
    if (!item.is_string() && !item.is_array()) item.fail_expecting("a text or an array of token ids");
    EmbeddingInput input = item.is_string() ? reader.text(item.as<std::string>())
                                            : EmbeddingInput{.tokens = item.as<std::vector<TokenId>>()};
    if (item.is_array() && input.tokens.empty()) refuse(item, "has no tokens");
    inputs.push_back(fitting(std::move(input), item, model));
  }
  return inputs;
}

void embed(Service& service, const Request& request, const Responder& client) {
  const JsonValue body = parse_body(request);
  refuse_other_fields(body, {"model", "input", "encoding_format", "dimensions", "embd_normalize", "truncate", "user"});
  const ServedModel& model = service.find(Task::embed, body.find<std::string>("model"));
  const VectorFormat format(body, model);
  std::vector<EmbeddingInput> inputs = read_inputs(body, model);

  OnVectors reply = [client, format, members = common_members(model, inputs)](Vectors& vectors) {
    std::string json = fmt::format(R"({{{},"data":[)", members);
    for (std::size_t index = 0; index < vectors.size(); ++index) {
      json += fmt::format(R"({}{{"object":"embedding","index":{},"embedding":{}}})", index > 0 ? "," : "", index,
                          format.json_of(vectors[index]));
    }
    client.send_json(std::move(json) + "]}");
  };
  service.embed(model, std::move(inputs), client, std::move(reply));
}

/// The best `count`, best first. `documents` has each one's text in JSON, or is empty.
std::string ranking_json(const Vectors& scores, std::size_t count, std::span<const std::string> documents) {
  std::vector<std::size_t> order = best_first(scores);
  order.resize(std::min(count, order.size()));
  std::vector<std::string> results;
  results.reserve(order.size());
  for (const std::size_t index : order) {
    results.push_back(
        fmt::format(R"({{"index":{},"relevance_score":{}{}}})", index, scores[index].front(),
                    documents.empty() ? "" : fmt::format(R"(,"document":{{"text":{}}})", documents[index])));
  }
  return fmt::format("[{}]", fmt::join(results, ","));
}

void rerank(Service& service, const Request& request, const Responder& client) {
  const JsonValue body = parse_body(request);
  refuse_other_fields(body, {"model", "query", "documents", "top_n", "return_documents", "truncate", "user"});
  const ServedModel& model = service.find(Task::rerank, body.find<std::string>("model"));
  const std::optional<JsonValue> top_n = body.child("top_n");
  const std::int64_t count =
      top_n ? number_within<std::int64_t>(*top_n, 1, std::numeric_limits<std::int64_t>::max()) : kMaxInputs;
  const bool returns_documents = body.get_or("return_documents", false);
  const EmbeddingText& reader = text_reader(body, model);
  const auto query = body.get<std::string>("query");
  const std::vector<JsonValue> listed = elements_up_to(body.at("documents"), kMaxInputs);
  // Each pair tokenizes the query anew.
  if (query.size() * listed.size() > kMaxQueryBytes) {
    refuse(body.at("query"), fmt::format("has {} bytes for each of {} documents, but the limit is {} in all",
                                         query.size(), listed.size(), kMaxQueryBytes));
  }

  std::vector<EmbeddingInput> inputs;
  std::vector<std::string> documents;
  for (const JsonValue& document : listed) {
    if (document.is_object()) refuse_other_fields(document, {"text"});
    const JsonValue text = document.is_object() ? document.at("text") : document;
    inputs.push_back(fitting(reader.pair(query, text.as<std::string>()), text, model));
    if (returns_documents) documents.push_back(text.dump());
  }

  OnVectors reply = [client, count, members = common_members(model, inputs),
                     documents = std::move(documents)](const Vectors& scores) {
    client.send_json(fmt::format(R"({{{},"results":{}}})", members, ranking_json(scores, count, documents)));
  };
  service.embed(model, std::move(inputs), client, std::move(reply));
}

}  // namespace

std::vector<Route> embedding_routes(Service& service) {
  std::vector<Route> routes{{"POST", "/v1/embeddings", std::bind_front(embed, std::ref(service))}};
  for (const char* path : {"/v1/rerank", "/v1/reranking", "/rerank", "/reranking"}) {
    routes.push_back({"POST", path, std::bind_front(rerank, std::ref(service))});
  }
  return routes;
}

}  // namespace treadle::server
