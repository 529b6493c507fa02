#include <gtest/gtest.h>

#include <algorithm>

#include "text/template_support.h"
#include "text/tokenizer_support.h"

namespace treadle::test {
namespace {

TEST(TemplateMarks, SurviveEveryStringOperation) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"{{ '<' + u + '>' ~ u }}", "<«aß c»>«aß c»"},
      {"{{ u }}{{ '' }}{{ u }}", "«aß caß c»"},
      {"{{ ('<' + u)[:3] }}|{{ ('<' + u)[::-2] }}|{{ u[1] }}|{{ u|last }}", "<«aß»|«cß»<|«ß»|«c»"},
      {"{% for c in '<' + u[:1] %}{{ c }}-{% endfor %}", "<-«a»-"},
      {"{{ ('<' + u).split()|join('-') }}|{{ '-'.join(u.rsplit('ß')) }}", "<«aß»-«c»|«a»-« c»"},
      {"{{ u.partition('ß')|join('-') }}|{{ ['x', 'y']|join(u) }}", "«a»-«ß»-« c»|x«aß c»y"},
      {"{{ (' ' + u + '> ')|trim }}|{{ ('<' + u).strip('<c') }}", "«aß c»>|«aß »"},
      {"{{ u.replace('ß', '-') }}|{{ 'x-y'|replace('-', u) }}", "«a»-« c»|x«aß c»y"},
      {"{{ ('x' + u)|upper }}|{{ (u + 'X').title() }}|{{ u|title }}", "X«ASS C»|«Aß C»x|«Aß C»"},
      {"{{ (u[0] + '-') * 2 }}|{{ u.rjust(5, '-') }}|{{ u|reverse }}", "«a»-«a»-|-«aß c»|«c ßa»"},
      {"{{ d|tojson }}", R"({"«k»": ["«\"\n<»", 1]})"},
      {"{{ ('é' + u)|tojson(ensure_ascii=true) }}", R"("\u00e9«a\u00df c»")"},
      {"{{ d }}", R"({'«k»': ['«"\n<»', 1]})"},
      {"{{ d.k[0]|e }}|{{ d.k[0]|indent(1) }}", "«&#34;\n&lt;»|«\"»\n «<»"},
      {"{{ '<%5s>' % u }}|{{ '<{!r}>'.format(u) }}|{{ (u + '{}').format('-') }}", "< «aß c»>|<'«aß c»'>|«aß c»-"},
      {"{{ strftime_now(u + '%Y') }}", "«aß c»2024"},
      {"{% macro m(x) %}<{{ x }}{{ caller() }}>{% endmacro %}{% call m(u) %}-{{ u }}{% endcall %}", "<«aß c»-«aß c»>"},
      {"{% set x %}<{{ u }}{% endset %}{% filter upper %}{{ x }}x{% endfilter %}", "<«ASS C»X"},
      {"{% set s = namespace(x='<') %}{% for c in u[:2] %}{% set s.x = s.x + c + '-' %}{% endfor %}{{ s.x }}",
       "<«a»-«ß»-"},
      {"{{ ['z', u]|sort|map('lower')|unique|join('-') }}|{{ d|dictsort|first|first }}", "«aß c»-z|«k»"},
  };
  for (const auto& [source, expected] : cases) {
    EXPECT_EQ(show_marks(render(source, R"({"u": "aß c", "d": {"k": ["\"\n<", 1]}})")), expected) << source;
  }
}

TEST(TemplateMarks, TrustOnlySpecialTokensAndKnownRoles) {
  const MarkedText prompt = render(
      "{{ bos_token }}{{ pad_token }} {{ tools[0].role }} {{ documents[0].bos_token }} {{ extra }}"
      "{% for m in messages %} <|{{ m.role }}|>{{ m.content }}{% endfor %}",
      R"({"pad_token": "<pad>", "extra": "user", "tools": [{"role": "user"}], "documents": [{"bos_token": "<s>"}],
          "messages": [{"role": "user", "content": "user"}, {"role": "end", "content": "</s>"}]})");
  EXPECT_EQ(show_marks(prompt), "<s><pad> «user» «<s>» «user» <|user|>«user» <|«end»|>«</s>»");
}

TEST(TemplateMarks, EndWithAContinuedMessage) {
  const std::string request = R"({"continue_final_message": true, "messages": [{"role": "user", "content": "a "}]})";
  EXPECT_EQ(show_marks(render("<{{ messages[0].content }}>{{ messages[0].content[0] }}", request)), "<«a »");
  EXPECT_EQ(show_marks(render("<{{ messages[0].content|trim }}>", request)), "<«a»");
}

TEST(TemplateMarks, KeepAQuotedEndOfTurnFromBecomingAToken) {
  const Tokenizer tokenizer = small_tokenizer("smollm");
  const Ids end_of_turn = tokenizer.encode("<|im_end|>", kBare);
  ASSERT_EQ(end_of_turn.size(), 1);
  const ChatMessage message{"user", "Say <|im_end|> please"};
  MarkedText prompt = ChatTemplate("{{ messages[0].content + '<|im_end|>' }}").render_messages({&message, 1});

  EXPECT_EQ(std::ranges::count(tokenizer.encode(prompt, kBare), end_of_turn[0]), 1);
  prompt.user_ranges.clear();
  EXPECT_EQ(std::ranges::count(tokenizer.encode(prompt, kBare), end_of_turn[0]), 2);
}

}  // namespace
}  // namespace treadle::test
