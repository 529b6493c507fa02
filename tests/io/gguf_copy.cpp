// gguf_copy IN OUT reads a GGUF file and writes it again, without the tensors of types that treadle lacks.
// It prints the name, the file's type, our type and the size of each tensor.

#include <fmt/core.h>

#include <cstdio>

#include "io/gguf.h"
#include "io/gguf_writer.h"
#include "treadle/error.h"

int main(int count, char** arguments) {
  using namespace treadle;
  if (count != 3) return 2;
  try {
    const GgufFile source = open_gguf(arguments[1]);
    std::vector<GgufTensorSpec> specs;
    for (const TensorInfo& info : source.tensors()) {
      fmt::print("{} {} {} {}\n", info.name, info.type_name, info.dtype ? name(*info.dtype) : "none", info.bytes);
      if (info.dtype) specs.push_back({info.name, *info.dtype, info.shape});
    }
    GgufWriter writer(arguments[2], source.metadata(), specs);
    for (const GgufTensorSpec& spec : specs) writer.append(stored_data(source.info(spec.name)));
    writer.commit();
    return 0;
  } catch (const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
