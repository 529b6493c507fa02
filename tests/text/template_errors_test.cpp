#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "support/errors.h"
#include "text/api_chat.h"
#include "text/api_messages.h"
#include "text/jinja/value.h"
#include "text/template_support.h"

namespace treadle::test {
namespace {

struct Fault {
  std::string_view input;
  std::string_view cause;
};

template <class Kind>
void expect_template_errors(std::initializer_list<Fault> faults) {
  for (const Fault& fault : faults) {
    const auto run = [&] { render(fault.input, R"({"huge": 18446744073709551615})"); };
    EXPECT_TRUE(throws<Kind>(run, {"line 1", fault.cause})) << fault.input;
  }
}

TEST(TemplateFaults, InSyntax) {
  expect_template_errors<FormatError>({
      {"{% raw +%}{% endraw %}", "'raw' cannot end with a plus"},
      {R"({{ '\x4' }})", "needs 2 hexadecimal digits"},
      {R"({{ '\u12g4' }})", "needs 4 hexadecimal digits"},
      {R"({{ '\U1234' }})", "needs 8 hexadecimal digits"},
      {"{% call m %}{% endcall %}", "'call' must be followed by a call"},
      {"{% macro 1() %}{% endmacro %}", "but found '1'"},
      {"{% continue %}", "'continue' is outside a loop"},
      {"{% elif 1 %}", "'elif' is out of place"},
      {"{{ dict(**{}, a=1) }}", "expected ')' after the ** argument"},
  });
}

TEST(TemplateFaults, InAskingAStringForItsItems) {
  EXPECT_TRUE(throws<ValueError>([] { jinja::Value(jinja::Text()).items(); }, {"expected a list"}));
}

TEST(TemplateFaults, InValues) {
  expect_template_errors<ValueError>({
      {R"({{ '\ud800' }})", "is not a character"},
      {R"({{ '\U00110000' }})", "is not a character"},
      {"{{ 'a' - 1 }}", "cannot apply '-' to str and int"},
      {"{{ dict(a=1, **{'a': 2}) }}", "the argument 'a' is given twice"},
      {"{{ dict([[1, 2, 3]]) }}", "pairs, not of 3 values"},
      {"{{ namespace()() }}", "cannot call a namespace"},
      {"{% for a in 'a' %}{{ loop.cycle() }}{% endfor %}", "loop.cycle needs something"},
      {"{{ {}|dictsort(by='size') }}", "sorts by 'key' or 'value'"},
      {"{{ [1]|batch(0)|list }}", "at least one item"},
      {"{{ 'abc'|truncate(2) }}", "room for its ending"},
      {"{{ 'abc'|truncate(leeway=-1) }}", "room for its ending"},
      {"{{ 1|tojson(separators=[',']) }}", "two separators"},
      {"{{ 1.5|round(method='up') }}", "common, ceil or floor"},
      {"{{ '%d' % ('inf'|float) }}", "cannot make an integer of inf"},
      {"{{ '%x' % 1.5 }}", "expected an integer, but got float"},
      {"{{ '%(a)s' % {} }}", "needs the key 'a'"},
      {"{{ '%(a' % {} }}", "lacks a ')'"},
      {"{{ '{0'.format(1) }}", "lacks a '}'"},
      {"{{ '{0[0'.format([1]) }}", "lacks a ']'"},
      {"{{ 'a}'.format() }}", "has a single '}'"},
  });
}

TEST(TemplateFaults, InWhatIsNotSupported) {
  expect_template_errors<UnsupportedError>({
      {R"({{ '\N{BULLET}' }})", R"(the escape \N)"},
      {"{{ [1]|map('absent')|list }}", "unknown filter 'absent'"},
      {"{{ [1]|select('absent')|list }}", "unknown test 'absent'"},
      {"{% if true %}{{ 1|absent }}{% endif %}", "unknown filter 'absent'"},
      {"{{ 1.5|round(-1) }}", "between 0 and 100 places"},
      {"{{ 1.5|round(101) }}", "between 0 and 100 places"},
      {"{{ ('%s'|safe) % 1 }}", "marked safe cannot be used as a format"},
      {"{{ '%q' % 1 }}", "unknown conversion in a % format, before 'q'"},
      {"{{ '%.2d' % 1 }}", "unknown conversion in a % format"},
      {"{{ '{:q}'.format(1) }}", "unknown format 'q'"},
      {"{{ '{!a}'.format(1) }}", "only with !r or !s"},
      {"{{ '{:.2}'.format(1.5) }}", "needs a type"},
      {"{{ '{:.101f}'.format(1.5) }}", "a precision of at most 100"},
      {"{{ '{:_x}'.format(1) }}", "grouped only in decimal"},
      {"{{ '{:08,d}'.format(1) }}", "without leading zeros"},
      {"{{ strftime_now('%Q') }}", "unknown field in the time format '%Q'"},
  });
}

TEST(TemplateFaults, InTheRangeOfNumbers) {
  expect_template_errors<LimitError>({
      {"{{ 1e999 }}", "1e999 does not fit a float"},
      {"{{ range(huge) }}", "cannot compute with an integer that needs more than 64 bits"},
  });
}

TEST(TemplateFaults, InTheNameOfATemplate) {
  EXPECT_TRUE(throws<ValueError>([] { render("", R"({"chat_template": 1})"); }, {"the name of a template"}));
}

/// Each input holds the fields that replace those of a request with one message.
template <class Kind>
void expect_request_errors(std::string_view source, std::initializer_list<Fault> faults) {
  const ChatTemplate chat(source);
  for (const Fault& fault : faults) {
    Json request = parse_json(R"({"messages": [{"role": "user", "content": "a"}]})", "request");
    request.update(parse_json(fault.input, "fields"));
    const auto run = [&] { ApiChat(JsonValue(request, "request"), chat, {}).plan(std::nullopt); };
    EXPECT_TRUE(throws<Kind>(run, {fault.cause})) << fault.input;
  }
}

TEST(ApiChatFaults, InTheShapeOfAMessage) {
  expect_request_errors<FormatError>(
      "", {
              {R"({"messages": [{"role": "user", "content": 1}]})", "content must be a string or an array of parts"},
              {R"({"messages": [{"role": "assistant", "tool_calls": [{"function": {"arguments": "[]"}}]}]})",
               "arguments must be the text of a JSON object"},
          });
}

TEST(ApiChatFaults, InFieldsThatCannotBeHonoured) {
  expect_request_errors<FieldError>(
      "", {
              {R"({"messages": [{"role": "user", "content": [{"type": "image"}]}]})", "'image', but only text"},
              {R"({"messages": [{"role": "assistant", "audio": {}}]})", "audio is not supported"},
              {R"({"tool_choice": {"function": {"name": "f"}}, "tools": [{"function": {"name": "g"}}]})",
               "names 'f', which is not in tools"},
              {R"({"tool_choice": {"type": "custom"}})", R"(tool_choice.type must be "function")"},
              {R"({"tool_choice": "any"})", R"(tool_choice must be "none", "auto", "required")"},
              {R"({"tool_choice": "required"})", "requires a call, but there are no tools"},
              {R"({"reasoning_effort": "high"})", "reasoning_effort has a value that this model's chat template"},
              {R"({"chat_template_kwargs": {"bos_token": ""}})", "bos_token is a variable that cannot be set"},
              {R"({"chat_template_kwargs": {"tools": []}})", "tools is a variable that cannot be set"},
          });
}

TEST(ApiChatFaults, InMessagesThatTheTemplateRefuses) {
  expect_request_errors<ValueError>("{{ raise_exception('roles must alternate') }}",
                                    {
                                        {"{}", "request: messages do not suit the chat template"},
                                        {"{}", "roles must alternate"},
                                    });
}

TEST(ApiChatFaults, InFieldsThatThePlanWouldIgnore) {
  expect_request_errors<FieldError>(
      R"({{ tools|length }}<tool_call>{"name": "", "arguments": {}}</tool_call>{{ messages[0].content }})",
      {
          {R"({"tools": [{"function": {"name": "f", "strict": true}}]})", "strict can be enforced only if"},
      });
}

}  // namespace
}  // namespace treadle::test
