#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "support/errors.h"
#include "support/resource_cap.h"
#include "text/jinja/budget.h"
#include "text/template_support.h"

namespace treadle::test {
namespace {

std::string times(int count, std::string_view text) {
  std::string result;
  for (int index = 0; index < count; ++index) result += text;
  return result;
}

/// A template that sets `s.x` to `start`, and then `count` times to `next`.
std::string iterated(const std::string& start, int count, const std::string& next) {
  return "{% set s = namespace(x=" + start + ") %}{% for i in range(" + std::to_string(count) +
         ") %}{% set s.x = " + next + " %}{% endfor %}";
}

testing::AssertionResult exceeds(std::string_view limit, const std::string& source) {
  return throws<LimitError>([&] { render(source); }, {limit}) << " for " << source.substr(0, 200);
}

class TemplateLimits : public testing::Test {
  ResourceCap cap_;
};

TEST_F(TemplateLimits, SourceSize) {
  EXPECT_EQ(render(std::string(1 << 20, 'a')).text.size(), 1 << 20);
  EXPECT_TRUE(exceeds("1048576", std::string((1 << 20) + 1, 'a')));
}

TEST_F(TemplateLimits, NestingOfSyntax) {
  EXPECT_EQ(render("{{" + times(60, "(") + "1" + times(60, ")") + "}}").text, "1");
  for (const char* opening : {"(", "[", "{1:", "a(", "a[", "not ", "-", "1 if 1 else ", "a|d(", "a is eq ["}) {
    EXPECT_TRUE(exceeds("nest more than 64", "{{ " + times(20'000, opening) + times(20'002, "}")));
  }
  for (const char* block :
       {"if 1", "for a in b", "macro m()", "set a", "filter trim", "call m()", "with", "generation"}) {
    EXPECT_TRUE(exceeds("nest more than 64", times(20'000, std::string("{% ") + block + " %}")));
  }
  EXPECT_TRUE(exceeds("nest more than 64", "{% set " + times(20'000, "(") + " %}"));
}

TEST_F(TemplateLimits, ChainsAndRecursion) {
  EXPECT_EQ(render("{{ 0" + times(500, "+1") + " }}").text, "500");
  EXPECT_EQ(render("{% if 0 %}" + times(20'000, "{% elif 0 %}") + "{% else %}a{% endif %}").text, "a");
  for (const char* link : {"+1", "|trim", ".a", "()", " or 1", " if 1"}) {
    EXPECT_TRUE(exceeds("600 deep", "{{ a" + times(50'000, link) + " }}"));
  }
  EXPECT_TRUE(exceeds("600 deep", "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}"));
  EXPECT_TRUE(exceeds("600 deep", "{% macro m(a=m()) %}{% endmacro %}{{ m() }}"));
  EXPECT_TRUE(exceeds("600 deep", "{% macro m() %}{% call m() %}{{ caller }}{% endcall %}{% endmacro %}{{ m() }}"));
  EXPECT_TRUE(exceeds("600 deep", "{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}"));
  EXPECT_TRUE(exceeds("600 deep", "{{ 'a'|map(*['map'] * 1000) }}"));
}

TEST_F(TemplateLimits, NestingOfValues) {
  for (const char* wrapped : {"[s.x]", "{'a': s.x}", "[s.x].count", "joiner(s.x)"}) {
    EXPECT_TRUE(exceeds("nest more than 128", iterated("0", 100'000, wrapped)));
  }
}

TEST_F(TemplateLimits, Steps) {
  const std::string forever = "{% set r = range(100000) %}{% set t = 'a' * 1000000 %}{% for i in r %}{% for j in r %}";
  for (const char* work : {"", "{{ 'b' in t }}", "{{ t[:500000] + 'b' in t }}", "{{ r|list == r[:]|list }}"}) {
    EXPECT_TRUE(exceeds("30000000 steps", forever + work + "{% endfor %}{% endfor %}"));
  }
  // A hundred small tuples that spell out 2^100 zeros.
  EXPECT_TRUE(exceeds("30000000 steps", iterated("0", 100, "(s.x, s.x)") + "{{ {s.x: 1} }}"));
}

TEST_F(TemplateLimits, Sizes) {
  EXPECT_EQ(render("{{ ('a' * 2 ** 24)|length }}").text, "16777216");
  for (const char* text : {"'a' * 10 ** 18", "'a'.center(10 ** 18)", "'%999999999s' % 1", "[1]|tojson(indent=10 ** 9)",
                           "('a' * 10000).replace('a', 'b' * 10000)"}) {
    EXPECT_TRUE(exceeds("16 MiB", std::string("{{ ") + text + " }}"));
  }
  EXPECT_TRUE(exceeds("16 MiB", iterated("'a'", 100, "s.x + s.x")));
  EXPECT_TRUE(exceeds("16 MiB", "{% for i in range(100000) %}" + std::string(1000, 'a') + "{% endfor %}"));
  EXPECT_TRUE(exceeds("1048576 items", "{{ [1] * 10 ** 18 }}"));
  EXPECT_TRUE(exceeds("1048576 items", "{{ [1]|batch(10 ** 18, 0) }}"));
  EXPECT_TRUE(exceeds("100000 items", "{{ range(10 ** 18) }}"));
  EXPECT_TRUE(exceeds("256 MiB", iterated("[]", 100, "s.x + ['a' * 4000000]")));
  for (const char* number : {"2 ** 64", "9223372036854775807 + 1", "99999999999999999999", "1e30|int"}) {
    EXPECT_TRUE(exceeds("64 bits", std::string("{{ ") + number + " }}"));
  }
}

TEST_F(TemplateLimits, AccumulatingAStringIsLinear) {
  // Copying the whole string on each pass would take 3e10 steps.
  EXPECT_EQ(render(iterated("''", 100'000, "s.x + 'a' * 99 ~ 'é'") + "{{ s.x|length }}").text, "10000000");
}

// The sanitizer build reports a leak or a use after free in any of these.
TEST(TemplateLifetimes, CyclesAndChainsAreFreed) {
  EXPECT_EQ(render("{% set s = namespace() %}{% set s.me = [s] %}{{ s.me[0].me[0] == s }}").text, "True");
  EXPECT_EQ(render(iterated("none", 100'000, "namespace(next=s.x)") + "{{ s.x.next.next is defined }}").text, "True");
  EXPECT_EQ(render("{% for a in 'ab' %}{{ loop.changed(loop) }}{% endfor %}").text, "TrueFalse");
  EXPECT_EQ(render("{% macro m() %}{% endmacro %}{% set a = [m] %}{{ a|length }}").text, "1");
}

TEST(TemplateLifetimes, WhatOutlivesItsBlockIsRefused) {
  const std::string start = "{% set s = namespace() %}{% for a in 'ab' if a recursive %}{% macro m() %}{% endmacro %}";
  const std::string kept = start + "{% set s.m = m %}{% set s.loop = loop %}{% break %}{% endfor %}";
  EXPECT_TRUE(throws<UnsupportedError>([&] { render(kept + "{{ s.m() }}"); }, {"'m'", "ended"}));
  EXPECT_TRUE(throws<UnsupportedError>([&] { render(kept + "{{ s.loop.last }}"); }, {"ended"}));
  EXPECT_TRUE(throws<ValueError>([&] { render(kept + "{{ s.loop([]) }}"); }, {"running loop"}));
}

TEST_F(TemplateLimits, OnePastEachSize) {
  EXPECT_TRUE(exceeds("16 MiB", "{{ ('a' * (2 ** 24 + 1))|length }}"));
  EXPECT_TRUE(exceeds("1048576 items", "{{ ([1] * (2 ** 20 + 1))|length }}"));
  EXPECT_TRUE(exceeds("100000 items", "{{ range(100001)|length }}"));
}

TEST_F(TemplateLimits, OnePastEachDepth) {
  const auto blocks = [](int depth) { return times(depth, "{% if 1 %}") + "a" + times(depth, "{% endif %}"); };
  EXPECT_EQ(render(blocks(64)).text, "a");
  EXPECT_TRUE(exceeds("nest more than 64", blocks(65)));

  EXPECT_EQ(render(iterated("0", 128, "[s.x]") + "{{ s.x|length }}").text, "1");
  EXPECT_TRUE(exceeds("nest more than 128", iterated("0", 129, "[s.x]")));

  // The template's body is one level, and so is the innermost operand.
  EXPECT_EQ(render("{{ 0" + times(598, "+1") + " }}").text, "598");
  EXPECT_TRUE(exceeds("600 deep", "{{ 0" + times(599, "+1") + " }}"));
}

// What a template spends depends on the interpreter's details, so these go to the meter itself.
TEST_F(TemplateLimits, OneStepOrOneBytePastTheBudget) {
  using jinja::Budget;
  const Budget budget;
  Budget::spend(30'000'000);
  EXPECT_TRUE(throws<LimitError>([] { Budget::spend(1); }, {"30000000 steps"}));
  Budget::claim(256 << 20);
  EXPECT_TRUE(throws<LimitError>([] { Budget::claim(1); }, {"256 MiB"}));
}

TEST_F(TemplateLimits, NestingOfTheRequest) {
  Json deep = 0;
  for (int level = 0; level < 129; ++level) deep = Json::array({deep});
  const Json request = Json::object({{"a", deep}});
  EXPECT_TRUE(throws<LimitError>([&] { ChatTemplate("{{ a }}").render(request, oracle_defaults()); }, {"128 deep"}));
}

}  // namespace
}  // namespace treadle::test
