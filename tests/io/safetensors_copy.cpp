// safetensors_copy IN OUT [KEY VALUE]... saves the tensors of IN with that metadata. Each that has two axes or more is
// also saved as NAME.T, from a view with its last two swapped.

#include <fmt/core.h>

#include <cstdio>

#include "treadle/error.h"
#include "treadle/files.h"
#include "treadle/ops/shape.h"

int main(int count, char** arguments) {
  using namespace treadle;
  if (count < 3 || count % 2 == 0) return 2;
  try {
    std::map<std::string, Tensor> tensors;
    for (const auto& [name, tensor] : load_safetensors(arguments[1])) {
      tensors[name] = tensor;
      if (tensor.rank() >= 2) tensors[name + ".T"] = transpose(tensor);
    }
    std::map<std::string, std::string> metadata;
    for (int i = 3; i < count; i += 2) metadata[arguments[i]] = arguments[i + 1];
    save_safetensors(arguments[2], tensors, metadata);
    return 0;
  } catch (const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
