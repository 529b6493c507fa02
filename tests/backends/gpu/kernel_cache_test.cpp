#include "backends/gpu/kernel_cache.h"

#include <cstdlib>

#include "backends/gpu/source.h"
#include "backends/gpu/strict_device.h"
#include "base/environment.h"
#include "base/files.h"
#include "support/scratch_folder.h"
#include "support/tensors.h"

namespace treadle::test {
namespace {

using gpu::KernelCache;

const std::vector<std::byte> kBinary = {std::byte{1}, std::byte{0}, std::byte{255}};

/// Sets a variable until it goes.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name), before_(environment(name)) {
    ::setenv(name, value.c_str(), 1);
  }
  ~ScopedVariable() { before_ ? ::setenv(name_, before_->c_str(), 1) : ::unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

TEST(KernelCache, IsKeyedBySourceAndDriver) {
  const ScratchFolder folder;
  KernelCache(folder / "new", "driver 1").store("source", kBinary);
  EXPECT_EQ(KernelCache(folder / "new", "driver 1").find("source"), kBinary);
  EXPECT_FALSE(KernelCache(folder / "new", "driver 2").find("source"));
  EXPECT_FALSE(KernelCache(folder / "new", "driver 1").find("source "));
}

TEST(KernelCache, IgnoresAnEntryThatIsCutOrChangedAnywhere) {
  const ScratchFolder folder;
  const KernelCache cache(folder.path(), "driver");
  cache.store("source", kBinary);
  const std::string name = folder.names().at(0);
  const std::string whole = read_file(folder / name);
  for (std::size_t offset = 0; offset < whole.size(); ++offset) {
    folder.write(name, whole.substr(0, offset));
    EXPECT_FALSE(cache.find("source")) << "cut at " << offset;
    std::string changed = whole;
    changed[offset] ^= 1;
    folder.write(name, changed);
    EXPECT_FALSE(cache.find("source")) << "changed at " << offset;
  }
  cache.store("source", kBinary);
  EXPECT_EQ(cache.find("source"), kBinary);
}

TEST(KernelCache, LiesWhereTheXdgSpecificationSays) {
  const ScopedVariable home("HOME", "/home/user");
  const auto folder_for = [](const std::string& caches) {
    const ScopedVariable variable("XDG_CACHE_HOME", caches);
    return KernelCache::default_folder().value().string();
  };
  EXPECT_EQ(folder_for("/caches"), "/caches/treadle/kernels");
  EXPECT_EQ(folder_for(""), "/home/user/.cache/treadle/kernels");
  EXPECT_EQ(folder_for("relative"), "/home/user/.cache/treadle/kernels");
}

class CachedKernels : public NeedsOpenCl {
 protected:
  /// Runs a kernel on a new device, and says where it came from.
  std::string origin(const gpu::Settings& settings = {.kernel_cache = true}) const {
    const ScopedVariable caches("XDG_CACHE_HOME", folder.path());
    const StrictDevice device({}, settings);
    EXPECT_EQ(to_floats(contiguous(transpose(counting({2, 2}, *device)))), (Floats{0, 2, 1, 3}));
    const StrictState::Calls& calls = device.state().calls;
    EXPECT_EQ(calls.compilations + calls.loads, 1);
    return calls.loads > 0 ? "loaded" : "compiled";
  }

  void SetUp() override {
    NeedsOpenCl::SetUp();
    // So that OpenCL has found its own cache before the variable changes.
    if (!IsSkipped()) BareDriver();
  }

  const ScratchFolder folder;
};

TEST_F(CachedKernels, SpareTheNextDeviceItsCompiling) {
  EXPECT_EQ(origin(), "compiled");
  EXPECT_EQ(origin(), "loaded");
  EXPECT_EQ(origin({.kernel_cache = false}), "compiled");
}

TEST_F(CachedKernels, AreLeftToADriverThatCachesThemItself) {
  EXPECT_EQ(origin({}), "compiled");
  EXPECT_TRUE(folder.names().empty());
}

TEST_F(CachedKernels, ThatTheDriverRefusesAreReplaced) {
  const BareDriver driver;
  const KernelCache cache(folder / "treadle/kernels", driver->info().identity);
  const std::string source = gpu::assemble({"copy.cl"}, driver->info().target);
  const std::vector<std::byte> nonsense(64, std::byte{7});
  cache.store(source, nonsense);
  EXPECT_EQ(origin(), "compiled");
  EXPECT_NE(cache.find(source), nonsense);
}

TEST_F(CachedKernels, ThatCannotBeWrittenAreCompiledEachTime) {
  // Unlike a folder's permissions, this stops root too.
  folder.write("treadle", "a file where the folder should be");
  EXPECT_EQ(origin(), "compiled");
  EXPECT_EQ(origin(), "compiled");
}

}  // namespace
}  // namespace treadle::test
