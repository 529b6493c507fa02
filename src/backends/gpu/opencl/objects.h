#pragma once

#include <memory>
#include <string>

#include "backends/gpu/opencl/api.h"

namespace treadle::gpu::opencl {

template <auto kRelease>
struct Releaser {
  void operator()(Object object) const { (api().*kRelease)(object); }
};

/// One reference to an object.
template <auto kRelease>
using Owned = std::unique_ptr<void, Releaser<kRelease>>;

/// Calls a function whose last parameter takes its status.
template <class Create, class... Arguments>
Object create(const char* action, Create function, Arguments... arguments) {
  Status status = kSuccess;
  Object object = function(arguments..., &status);
  check(status, action);
  return object;
}

/// The answer of a query whose last parameters are a size, a place and a place for the size.
template <class Query, class... Arguments>
std::string text_of(Query query, Arguments... arguments) {
  Size size = 0;
  check(query(arguments..., 0, nullptr, &size), "answer a query");
  std::string text(size, '\0');
  check(query(arguments..., size, text.data(), nullptr), "answer a query");
  return text.substr(0, text.find('\0'));
}

template <class Value>
Value device_value(Object device, Count name) {
  Value value{};
  check(api().device_info(device, name, sizeof value, &value, nullptr), "describe a device");
  return value;
}

}  // namespace treadle::gpu::opencl
