find_package(PkgConfig REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

treadle_layer(text FOLDERS . grammar jinja stream tokenizer USES treadle_io PRIVATE PkgConfig::pcre2 PkgConfig::utf8proc)

# A template is rendered and a schema is read once for each request, and -O1 compiles that code sooner.
get_target_property(request_sources treadle_text SOURCES)
list(FILTER request_sources INCLUDE REGEX "^(api_|jinja/|chat_|stream/(reply_[fg]|reply_plan|xml_)|grammar/(alternatives|json_pointers|numbers|schema|strings))")
set_source_files_properties(${request_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
