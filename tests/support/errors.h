#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string_view>

#include "treadle/error.h"

namespace treadle::test {

/// Succeeds if `action` throws an `Expected` whose message holds every one of `phrases`.
template <class Expected, class Action>
testing::AssertionResult throws(Action&& action, std::initializer_list<std::string_view> phrases = {}) {
  try {
    action();
  } catch (const Expected& error) {
    for (const std::string_view phrase : phrases) {
      if (std::string_view(error.what()).find(phrase) == std::string_view::npos) {
        return testing::AssertionFailure() << "\"" << error.what() << "\" does not mention \"" << phrase << "\"";
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace treadle::test
