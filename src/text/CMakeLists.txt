find_package(PkgConfig REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

treadle_layer(text
  SOURCES
    stream/stop_filter.cpp
    stream/stream_decoder.cpp
    tokenizer/added_tokens.cpp
    tokenizer/bpe.cpp
    tokenizer/byte_spelling.cpp
    tokenizer/gguf_dialect.cpp
    tokenizer/json_steps.cpp
    tokenizer/load_folder.cpp
    tokenizer/load_gguf.cpp
    tokenizer/normal_form.cpp
    tokenizer/pattern.cpp
    tokenizer/save_gguf.cpp
    tokenizer/spec.cpp
    tokenizer/steps.cpp
    tokenizer/tokenizer.cpp
    tokenizer/utf8.cpp
    tokenizer/vocabulary.cpp
  USES treadle_io
  PRIVATE PkgConfig::pcre2 PkgConfig::utf8proc)
