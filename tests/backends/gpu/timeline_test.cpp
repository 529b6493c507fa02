#include "core/timeline.h"

#include <array>
#include <cstdio>
#include <sstream>

#include "backends/gpu/strict_device.h"
#include "base/files.h"
#include "support/errors.h"
#include "support/scratch_folder.h"
#include "support/tensors.h"
#include "treadle/program.h"

namespace treadle::test {
namespace {

class Timeline : public NeedsOpenCl {};

/// Such as "1 copy": each span's track and name. The spans must follow each other.
std::vector<std::string> spans_in(const std::string& text) {
  std::vector<std::string> spans;
  std::istringstream lines(text);
  double end = 0;
  for (std::string line; std::getline(lines, line);) {
    char track[16];
    char name[64];
    double start = 0;
    double length = 0;
    const char* const pattern = R"({"ph":"X","pid":1,"tid":%15[0-9],"name":"%63[^"]","ts":%lf,"dur":%lf)";
    if (std::sscanf(line.c_str(), pattern, track, name, &start, &length) != 4) continue;
    EXPECT_GE(start, end);
    EXPECT_GT(length, 0);
    end = start + length;
    spans.push_back(std::string(track) + " " + name);
  }
  return spans;
}

TEST_F(Timeline, HoldsEachKernelOfEachDeviceWhileItIsKept) {
  const ScratchFolder folder;
  const StrictDevice device;
  const std::array inputs = {counting({2, 2}, *device)};
  const std::array outputs = {empty({2, 2}, DType::f32, *device)};
  Program program = compile([](const Tensor& x) { return clone(contiguous(transpose(x))); }, inputs[0]);

  start_timeline(folder / "trace.json");
  EXPECT_TRUE(throws<ValueError>([&] { start_timeline(folder / "second.json"); }));
  program.run_into(inputs, outputs);
  relu(counting({2}));
  finish_timeline();
  EXPECT_EQ(device.state().calls.replays, 0);
  EXPECT_EQ(to_floats(outputs[0]), (Floats{0, 2, 1, 3}));
  program.run_into(inputs, outputs);
  EXPECT_EQ(device.state().calls.replays, 1);

  const std::string text = read_file(folder / "trace.json");
  EXPECT_EQ(spans_in(text), (std::vector<std::string>{"1 copy_elements", "1 copy", "2 activate"}));
  EXPECT_NE(text.find(R"("tid":1,"name":"thread_name","args":{"name":"strict:0"})"), text.npos) << text;
}

TEST_F(Timeline, ThatCannotBeWrittenIsRefusedAtTheStart) {
  const ScratchFolder folder;
  EXPECT_TRUE(throws<FileError>([&] { start_timeline(folder / "missing/trace.json"); }, {"missing"}));
  EXPECT_FALSE(is_timeline_kept());
}

}  // namespace
}  // namespace treadle::test
