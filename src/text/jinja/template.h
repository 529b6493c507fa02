#pragma once

#include <ctime>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "text/marked_text.h"

namespace treadle::jinja {

class Dict;
struct Syntax;

/// A parsed Jinja template, in the environment that transformers sets up. Threads may share it.
/// Errors start with its name and the line.
class Template {
 public:
  Template(std::string_view source, std::string name);

  /// `make_variables` runs under the rendering's budget, which the values that it makes must not outlive.
  MarkedText render(const std::function<Dict()>& make_variables, const std::tm& now) const;

 private:
  std::string name_;
  std::shared_ptr<const Syntax> syntax_;
};

}  // namespace treadle::jinja
