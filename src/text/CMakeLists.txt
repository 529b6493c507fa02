find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

treadle_layer(text
  SOURCES
    stream/stop_filter.cpp
    tokenizer/utf8.cpp
  USES treadle_base nlohmann_json::nlohmann_json
  PRIVATE PkgConfig::pcre2 PkgConfig::utf8proc)
