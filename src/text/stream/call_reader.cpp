#include "text/stream/call_reader.h"

#include "text/stream/markers.h"

namespace treadle::reply {

CallReader::Status CallReader::read(std::string_view& text) {
  Outcome outcome;
  while (!outcome) {
    const std::string_view before = text;
    outcome = advance(text);
    held_ += before.substr(0, before.size() - text.size());
  }
  return *outcome;
}

CallReader::Outcome CallReader::advance(std::string_view& text) {
  switch (step_) {
    case Step::opening:
      take(text, opening_marker(form()));
      return go_to(first_step());
    case Step::list_start:
      return expect(text, {{"[", Step::object_start}});
    case Step::list_rest:
      if (!plan_.options().several_calls) return expect(text, {{"]", Step::done}});
      return expect(text, {{"]", Step::done}, {",", Step::object_start}});
    case Step::name:
      if (name_.empty()) take_space(text);
      return read_word(text, kNameEnds, name_, Step::after_name);
    case Step::after_name:
      if (form() == CallForm::qwen_xml) return expect(text, {{">", Step::member}});
      return expect(text, {{kArgs, Step::object_start}, {kCallId, Step::id}});
    case Step::id:
      return read_word(text, kNameEnds, id_, Step::after_id);
    case Step::after_id:
      return expect(text, {{kArgs, Step::object_start}});
    case Step::object_start:
      take_space(text);
      if (text.empty()) return Status::waiting;
      scanner_ = {};
      return text.front() == '{' ? go_to(Step::object) : Status::ended;
    case Step::object:
      return read_object(text);
    case Step::function:
      return expect(text, {{kFunctionOpen, Step::name}});
    case Step::member:
      return expect(text, {{kParameterOpen, Step::key}, {kFunctionClose, Step::closing}});
    case Step::key:
      return read_word(text, kKeyEnds, key_, Step::after_key);
    case Step::after_key:
      return expect(text, {{">", Step::value_start}});
    case Step::value_start:
      if (text.empty()) return Status::waiting;
      take(text, "\n");
      return go_to(Step::value);
    case Step::value:
      return read_value(text);
    case Step::closing:
      return expect(text, {{kCallClose, Step::whole}});
    case Step::whole:
      if (is_faulty_ || plan_.find_tool(name_) == nullptr) return Status::ended;
      if (form() == CallForm::qwen_xml) arguments_ = "{" + arguments_ + "}";
      held_.clear();
      step_ = form() == CallForm::mistral_list ? Step::list_rest : Step::done;
      return Status::call;
    case Step::done:
      held_.clear();
      break;
  }
  return Status::ended;
}

CallReader::Outcome CallReader::go_to(Step next) {
  step_ = next;
  return std::nullopt;
}

CallReader::Step CallReader::first_step() const {
  if (form() == CallForm::qwen_xml) return Step::function;
  if (form() == CallForm::mistral_list) return Step::list_start;
  return is_mistral(form()) ? Step::name : Step::object_start;
}

CallReader::Outcome CallReader::expect(std::string_view& text,
                                       std::initializer_list<std::pair<std::string_view, Step>> ways) {
  take_space(text);
  bool may_come = false;
  for (const auto& [marker, next] : ways) {
    if (take(text, marker)) return go_to(next);
    may_come |= marker.starts_with(text);
  }
  return may_come ? Status::waiting : Status::ended;
}

CallReader::Outcome CallReader::read_word(std::string_view& text, std::string_view ends, std::string& word, Step next) {
  word += take_first(text, text.find_first_of(ends));
  return text.empty() ? Status::waiting : go_to(next);
}

CallReader::Outcome CallReader::read_object(std::string_view& text) {
  const JsonScanner::Status status = scanner_.scan(text);
  if (status != JsonScanner::Status::closed) {
    return status == JsonScanner::Status::open ? Status::waiting : Status::ended;
  }
  const std::optional<JsonValue> object = scanner_.parse();
  if (first_step() == Step::name) {
    arguments_ = scanner_.text();
    is_faulty_ = !object;
  } else {
    is_faulty_ = !object || !unwrap(*object);
  }
  return go_to(form() == CallForm::hermes ? Step::closing : Step::whole);
}

bool CallReader::unwrap(const JsonValue& object) {
  const std::vector<std::pair<std::string, JsonValue>> members = object.members();
  const std::vector<std::string_view> parts = scanner_.parts();
  const bool repeats_a_key = parts.size() != 2 * members.size();
  if (repeats_a_key) return false;
  name_.clear();
  arguments_.clear();
  for (std::size_t i = 0; i < members.size(); ++i) {
    const auto& [key, value] = members[i];
    if (key == "name" && value.is_string()) {
      name_ = value.as<std::string>();
    } else if ((key == "arguments" || key == "parameters") && arguments_.empty()) {
      // Some models quote the object, as OpenAI's API does.
      arguments_ = value.is_string() ? value.as<std::string>() : std::string(parts[2 * i + 1]);
      const std::optional<JsonValue> arguments = value.is_string() ? parse_standard_json(arguments_) : value;
      if (!arguments || !arguments->is_object()) return false;
    } else if (key != "id" && key != "type") {
      return false;
    }
  }
  return !arguments_.empty();
}

CallReader::Outcome CallReader::read_value(std::string_view& text) {
  const bool constrained = plan_.is_constrained();
  const std::string_view end = constrained ? kParameterCloseLine : kParameterClose;
  value_ += take_before(text, end);
  if (!take(text, end)) return Status::waiting;

  if (!constrained) {
    if (value_.ends_with('\n')) value_.pop_back();
    // The model left this value open, and it has swallowed the next.
    is_faulty_ |= value_.find(kParameterOpen) != std::string::npos;
  }
  const std::optional<std::string> json = plan_.xml_parameter(name_, key_).to_json(value_, constrained);
  is_faulty_ |= !json || !keys_.insert(key_).second;
  if (!is_faulty_) arguments_ += (arguments_.empty() ? "" : ", ") + *json_string(key_) + ": " + *json;
  key_.clear();
  value_.clear();
  return go_to(Step::member);
}

}  // namespace treadle::reply
