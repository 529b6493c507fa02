find_package(PkgConfig REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

treadle_layer(text
  SOURCES
    api_chat.cpp
    api_messages.cpp
    chat_request.cpp
    chat_template.cpp
    grammar/alternatives.cpp
    grammar/automaton.cpp
    grammar/constraint.cpp
    grammar/grammar.cpp
    grammar/json_pointers.cpp
    grammar/numbers.cpp
    grammar/rules.cpp
    grammar/schema.cpp
    grammar/schema_rules.cpp
    grammar/strings.cpp
    grammar/token_trie.cpp
    jinja/access.cpp
    jinja/arguments.cpp
    jinja/budget.cpp
    jinja/dict.cpp
    jinja/evaluate_expressions.cpp
    jinja/evaluate_statements.cpp
    jinja/filters.cpp
    jinja/formatting.cpp
    jinja/globals.cpp
    jinja/lexer.cpp
    jinja/loop.cpp
    jinja/methods.cpp
    jinja/numbers.cpp
    jinja/objects.cpp
    jinja/operators.cpp
    jinja/parse_expressions.cpp
    jinja/parse_statements.cpp
    jinja/parser.cpp
    jinja/printing.cpp
    jinja/sequence_filters.cpp
    jinja/string_methods.cpp
    jinja/strings.cpp
    jinja/template.cpp
    jinja/tests.cpp
    jinja/text.cpp
    jinja/unicode.cpp
    jinja/value.cpp
    stream/call_reader.cpp
    stream/json_scanner.cpp
    stream/reply_form.cpp
    stream/reply_grammar.cpp
    stream/reply_parser.cpp
    stream/reply_plan.cpp
    stream/stop_filter.cpp
    stream/stream_decoder.cpp
    stream/xml_parameters.cpp
    tokenizer/added_tokens.cpp
    tokenizer/bert_steps.cpp
    tokenizer/bpe.cpp
    tokenizer/byte_spelling.cpp
    tokenizer/character_map.cpp
    tokenizer/encoder_input.cpp
    tokenizer/gguf_dialect.cpp
    tokenizer/json_models.cpp
    tokenizer/json_steps.cpp
    tokenizer/load_folder.cpp
    tokenizer/load_gguf.cpp
    tokenizer/load_gguf_models.cpp
    tokenizer/normal_form.cpp
    tokenizer/pattern.cpp
    tokenizer/prefix_tree.cpp
    tokenizer/save_gguf.cpp
    tokenizer/save_gguf_models.cpp
    tokenizer/spec.cpp
    tokenizer/steps.cpp
    tokenizer/tokenizer.cpp
    tokenizer/unigram.cpp
    tokenizer/utf8.cpp
    tokenizer/vocabulary.cpp
    tokenizer/word_piece.cpp
  USES treadle_io
  PRIVATE PkgConfig::pcre2 PkgConfig::utf8proc)

# A template is rendered and a schema is read once for each request, and -O1 compiles that code sooner.
get_target_property(request_sources treadle_text SOURCES)
list(FILTER request_sources INCLUDE REGEX "^(api_|jinja/|chat_|stream/(reply_[fg]|reply_plan|xml_)|grammar/(alternatives|json_pointers|numbers|schema|strings))")
set_source_files_properties(${request_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
