#include "text/grammar/numbers.h"

#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <string>

namespace treadle::grammar {
namespace {

constexpr int kWholeDigits = 19;
constexpr int kFractionDigits = 20;
constexpr Number kLargest = 9'999'999'999'999'999'999.0L;
/// A longer number is written only as an integer. With a point it would be parsed as a double, and might be rounded
/// across a bound.
constexpr int kWholeDigitsBeforePoint = 15;

/// The digits of a magnitude, without the point, which is after the first kWholeDigits. Zeros pad both ends.
std::string digits_of(Number magnitude) {
  std::string digits = std::to_string(static_cast<std::uint64_t>(magnitude));
  digits.insert(0, kWholeDigits - digits.size(), '0');
  if (magnitude != std::floor(magnitude)) {
    // The shortest spelling that parses to the same double. That of the least double has 324 places.
    std::array<char, 400> buffer{};
    char* end =
        std::to_chars(buffer.begin(), buffer.end(), static_cast<double>(magnitude), std::chars_format::fixed).ptr;
    digits.append(std::find(buffer.begin(), end, '.') + 1, end);
  }
  return digits.append(kFractionDigits, '0');
}

/// Builds the numbers without a sign that lie between two bounds, by comparing them with both a digit at a time.
class Magnitudes {
 public:
  Magnitudes(Rules& rules, Number low, Number high, bool integers_only, NodeId next)
      : rules_(rules), low_(digits_of(low)), high_(digits_of(high)), integers_only_(integers_only), next_(next) {}

  NodeId build() {
    const NodeId start = rules_.add();
    const std::size_t low_zeros = low_.find_first_not_of('0');
    const std::size_t high_zeros = high_.find_first_not_of('0');
    // A number that starts at some place has zeros in all the places before it.
    for (std::size_t place = 0; place < kWholeDigits && place <= low_zeros; ++place) {
      const bool whole = integers_only_ || kWholeDigits - place > kWholeDigitsBeforePoint;
      connect_digits(start, {place, true, place <= high_zeros, whole}, place + 1 == kWholeDigits ? '0' : '1');
    }
    return start;
  }

 private:
  struct Prefix {
    /// Of the next digit.
    std::size_t place = 0;
    /// The digits so far are those of the bound.
    bool at_low = false;
    bool at_high = false;
    /// No point may follow.
    bool whole = false;

    auto operator<=>(const Prefix&) const = default;
  };

  void connect_digits(NodeId from, const Prefix& prefix, char least) {
    const char low = low_[prefix.place];
    const char high = high_[prefix.place];
    const char first = prefix.at_low ? std::max(low, least) : least;
    const char last = prefix.at_high ? high : '9';
    for (char digit = first; digit <= last; ++digit) {
      const NodeId to =
          after({prefix.place + 1, prefix.at_low && digit == low, prefix.at_high && digit == high, prefix.whole});
      std::vector<Edge>& edges = rules_.nodes[from].edges;
      if (digit > first && edges.back().to == to) {
        edges.back().last = digit;
      } else {
        rules_.connect(from, digit, digit, to);
      }
    }
  }

  NodeId after(Prefix prefix) {
    // Once only zeros are left of the lower bound, no digits can fall below it.
    prefix.at_low = prefix.at_low && low_.find_first_not_of('0', prefix.place) != std::string::npos;
    if (const auto known = nodes_.find(prefix); known != nodes_.end()) return known->second;

    const NodeId node = prefix.place >= kWholeDigits && !prefix.at_low ? rules_.either({next_}) : rules_.add();
    if (prefix.place != kWholeDigits) {
      if (prefix.place < kWholeDigits + kFractionDigits) connect_digits(node, prefix, '0');
    } else if (!prefix.whole) {
      const NodeId point = rules_.add();
      rules_.connect(node, '.', '.', point);
      connect_digits(point, prefix, '0');
    }
    return nodes_[prefix] = node;
  }

  Rules& rules_;
  std::string low_;
  std::string high_;
  bool integers_only_;
  NodeId next_;
  std::map<Prefix, NodeId> nodes_;
};

NodeId optional_exponent(Rules& rules) {
  const NodeId digits = rules.range('0', '9', rules.either({kReturn, rules.range('0', '9', kReturn)}));
  return rules.either({kReturn, rules.any_byte_of("eE", rules.either({digits, rules.any_byte_of("+-", digits)}))});
}

}  // namespace

Number just_above(Number bound) {
  if (std::abs(bound) >= 0x1p53) return bound + 1;
  return std::nextafter(static_cast<double>(bound), std::numeric_limits<double>::infinity());
}

NodeId number_rule(Rules& rules, Interval interval, bool integers_only) {
  const bool unbounded = interval.low == -kInfinity && interval.high == kInfinity;
  const NodeId end = unbounded && !integers_only ? optional_exponent(rules) : kReturn;
  const auto magnitudes = [&](Interval wanted) {
    const Interval written = wanted & Interval{0, kLargest};
    return written.empty() ? kNowhere : Magnitudes(rules, written.low, written.high, integers_only, end).build();
  };
  const NodeId positive = magnitudes(interval);
  if (interval.low >= 0) return positive;
  return rules.either({positive, rules.text("-", unbounded ? positive : magnitudes({-interval.high, -interval.low}))});
}

}  // namespace treadle::grammar
