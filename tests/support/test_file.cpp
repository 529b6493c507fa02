#include "support/test_file.h"

namespace treadle::test {

std::filesystem::path test_file(const std::filesystem::path& relative) { return TREADLE_TESTS_DIR / relative; }

}  // namespace treadle::test
