#pragma once

// Leaving the interpreter for long work, and coming back to it.
//
// Python ends a daemon thread that wants the GIL during shutdown by unwinding its stack, which C++ frames do not
// survive. Everything here puts such a thread to sleep for good instead.

#include <nanobind/nanobind.h>

#include <string_view>

namespace treadle::python {

namespace nb = nanobind;

/// Lets other threads run while it lives. Afterwards it passes on what was logged.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  /// Throws what a log handler raises, such as KeyboardInterrupt.
  ~WithoutGil() noexcept(false);
};

/// Undoes a WithoutGil of its thread while it lives, if there is one.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil();

 private:
  bool was_released_;
};

/// The way to run Python code.
nb::object call(nb::handle function, const nb::tuple& arguments);

/// Something of the package's Python half, such as "treadle._errors.ShapeError".
nb::object find(std::string_view dotted_name);

/// Passes on what was logged, and runs the handlers of signals that have arrived. Throws what either raises.
void attend_to_python();

/// Sends the log to `logging`, and errors to the classes of `treadle._errors`.
void join_interpreter();

}  // namespace treadle::python
