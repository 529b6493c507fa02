#include "text/jinja/template.h"

#include "base/fail.h"
#include "text/jinja/evaluator.h"
#include "text/jinja/lexer.h"
#include "text/jinja/parser.h"

namespace treadle::jinja {
namespace {

/// Throws the current error again, with the place in front if it is of one of these types.
template <class Kind, class... OtherKinds>
[[noreturn]] void rethrow_at(std::string_view place) {
  try {
    throw;
  } catch (const Kind& error) {
    fail<Kind>("{}: {}", place, error.what());
  } catch (...) {
    if constexpr (sizeof...(OtherKinds) > 0) rethrow_at<OtherKinds...>(place);
    throw;
  }
}

[[noreturn]] void rethrow_at(const std::string& name, int line) {
  rethrow_at<ValueError, FormatError, LimitError, UnsupportedError>(line > 0 ? fmt::format("{}, line {}", name, line)
                                                                             : name);
}

}  // namespace

Template::Template(std::string_view source, std::string name) : name_(std::move(name)) {
  if (source.size() > kMaxSourceBytes) {
    fail<LimitError>("{} has {} bytes, but a template may have {}", name_, source.size(), kMaxSourceBytes);
  }
  auto syntax = std::make_shared<Syntax>();
  int line = 1;
  try {
    Parser(tokenize(source, line), *syntax, line).parse();
  } catch (const Error&) {
    rethrow_at(name_, line);
  }
  syntax_ = std::move(syntax);
}

MarkedText Template::render(const std::function<Dict()>& make_variables, const std::tm& now) const {
  int line = 0;
  try {
    const Budget budget;
    return Evaluator(*syntax_, line).render(make_variables(), now).to_marked_text();
  } catch (const Error&) {
    rethrow_at(name_, line);
  }
}

}  // namespace treadle::jinja
