// Writes a harness case's inputs and results to files, so that tests/live can hold them against another library.

#include <fmt/core.h>

#include <cstdio>
#include <exception>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "base/fail.h"
#include "conformance/elements.h"
#include "conformance/operands.h"
#include "conformance/selection.h"

namespace {

using namespace treadle;
using namespace treadle::conformance;

/// Prints a line for each: the role, the file of its row-major bytes, the type and the sizes.
void write_all(const std::string& folder, const std::string& role, const std::vector<Tensor>& tensors) {
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const std::string file_name = role + std::to_string(index);
    const std::vector<std::byte> bytes = bytes_of(tensors[index]);
    std::ofstream file(std::filesystem::path(folder) / file_name, std::ios::binary);
    file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
    if (!file.flush()) fail<ValueError>("cannot write {} in {}", file_name, folder);
    fmt::print("{} {} {} {}\n", role, file_name, name(tensors[index].dtype()), text(tensors[index].shape()));
  }
}

void dump(const Case& test_case, const std::string& folder) {
  const Operands operands = draw_operands(test_case, 1);
  write_all(folder, "input", place(operands, reference()));
  write_all(folder, "reference", test_case.function(place(operands, reference())));
  write_all(folder, "cpu", test_case.function(place(operands, cpu())));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) {
    fmt::print(stderr, "usage: dump_case OPS            lists their cases\n       dump_case LABEL FOLDER\n");
    return 2;
  }
  try {
    const Cases cases = select(all_cases(), {.ops = argv[1]});
    if (argc == 3) {
      dump(cases.front(), argv[2]);
    } else {
      for (const Case& test_case : cases) fmt::print("{}\n", test_case.label());
    }
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
