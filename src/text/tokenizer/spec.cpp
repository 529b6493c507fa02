#include "text/tokenizer/spec.h"

#include "base/fail.h"

namespace treadle {

BpeSpec::Merge find_merge(const Vocabulary& vocabulary, std::string_view left, std::string_view right) {
  const auto find = [&](std::string_view spelling) {
    const std::optional<TokenId> token = vocabulary.find(spelling);
    if (!token) fail<FormatError>("the merge of {:?} and {:?} needs {:?}, which is no token", left, right, spelling);
    return *token;
  };
  return {find(left), find(right), find(std::string(left).append(right))};
}

BpeSpec::Merge find_merge(const Vocabulary& vocabulary, std::string_view line) {
  const std::size_t space = line.find(' ', 1);
  if (space == std::string_view::npos) fail<FormatError>("the merge {:?} is not two tokens and a space", line);
  return find_merge(vocabulary, line.substr(0, space), line.substr(space + 1));
}

}  // namespace treadle
