// write_adapter MODEL FOLDER [TARGET...] saves a fresh adapter with random values, for tests/live/test_adapters.py.

#include <span>

#include "models/adapter.h"

int main(int argc, char** argv) {
  using namespace treadle;
  const std::span arguments(argv, argc);
  if (arguments.size() < 3) return 2;
  const AdapterSettings settings{.rank = 4, .alpha = 6, .targets = {arguments.begin() + 3, arguments.end()}};
  const Adapter adapter = Adapter::fresh(Checkpoint(arguments[1]), settings, cpu());
  std::uint64_t seed = 0;
  for (const Tensor& factor : adapter.trainable()) copy(factor + random_normal(factor.shape(), ++seed) * 0.03, factor);
  adapter.save(arguments[2]);
}
