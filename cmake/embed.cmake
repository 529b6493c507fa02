# A script that writes OUTPUT, which defines HEADER's NAMESPACE::embedded_files() to hold FILES, named from ROOT.

set(entries "")
foreach(file IN LISTS FILES)
  file(READ ${file} text)
  file(RELATIVE_PATH path ${ROOT} ${file})
  string(APPEND entries "{\"${path}\", R\"embedded(${text})embedded\"},\n")
endforeach()

file(WRITE ${OUTPUT} "#include \"${HEADER}\"

std::span<const ${NAMESPACE}::EmbeddedFile> ${NAMESPACE}::embedded_files() {
  static constexpr EmbeddedFile kFiles[] = {\n${entries}};
  return kFiles;
}
")
