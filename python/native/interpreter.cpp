#include "interpreter.h"

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "treadle/engine/control.h"
#include "treadle/error.h"

namespace treadle::python {
namespace {

/// Set while this thread is without the GIL.
thread_local PyThreadState* released = nullptr;
/// The threads that are so.
std::atomic<int> working = 0;

[[noreturn]] void sleep_for_good() {
  for (;;) pause();
}

void release_gil() {
  ++working;
  released = PyEval_SaveThread();
}

void take_gil() {
  --working;
  try {
    PyEval_RestoreThread(std::exchange(released, nullptr));
  } catch (...) {
    sleep_for_good();
  }
}

/// Static objects must outlast the ops and steps that daemon threads are in. None can begin another.
void wait_for_work() {
  while (working > 0) usleep(1000);
}

/// Messages can quote file names, which need not be UTF-8.
nb::object decoded(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
}

/// Lines wait here for a thread that has the GIL: a handler may run any code, and they are logged under locks.
struct Log {
  std::mutex mutex;
  std::vector<std::pair<engine::LogLevel, std::string>> lines;
};

Log& waiting_log() {
  static auto* const log = new Log;
  return *log;
}

void keep_line(engine::LogLevel level, std::string_view message) {
  const std::scoped_lock lock(waiting_log().mutex);
  waiting_log().lines.emplace_back(level, message);
}

void pass_on_log() {
  decltype(Log::lines) lines;
  {
    const std::scoped_lock lock(waiting_log().mutex);
    lines.swap(waiting_log().lines);
  }
  if (lines.empty()) return;
  const nb::object logger = call(find("logging.getLogger"), nb::make_tuple("treadle"));
  for (const auto& [level, message] : lines) {
    const char* method = level == engine::LogLevel::debug  ? "debug"
                         : level == engine::LogLevel::info ? "info"
                                                           : "warning";
    call(nb::getattr(logger, method), nb::make_tuple(decoded(message)));
  }
}

template <class Kind>
bool is(const Error& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

std::string_view kind_of(const Error& error) {
  if (is<ShapeError>(error)) return "ShapeError";
  if (is<TypeError>(error)) return "TypeError";
  if (is<IndexError>(error)) return "IndexError";
  if (is<ValueError>(error)) return "ValueError";
  if (is<LimitError>(error)) return "LimitError";
  if (is<UnsupportedError>(error)) return "UnsupportedError";
  if (is<DeviceError>(error)) return "DeviceError";
  if (is<MemoryError>(error)) return "MemoryError";
  if (is<FileError>(error)) return "FileError";
  if (is<FormatError>(error)) return "FormatError";
  if (is<NetworkError>(error)) return "NetworkError";
  return "Error";
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetObject(find(fmt::format("treadle._errors.{}", kind_of(error))).ptr(), decoded(error.what()).ptr());
  }
}

}  // namespace

WithoutGil::WithoutGil() { release_gil(); }

// NOLINTNEXTLINE(bugprone-unsafe-to-allow-exceptions): see the header.
WithoutGil::~WithoutGil() noexcept(false) {
  take_gil();
  try {
    pass_on_log();
  } catch (nb::python_error& error) {
    if (std::uncaught_exceptions() == 0) throw;
    error.discard_as_unraisable("treadle's log");
  }
}

WithGil::WithGil() : was_released_(released != nullptr) {
  if (was_released_) take_gil();
}

WithGil::~WithGil() {
  if (was_released_) release_gil();
}

nb::object call(nb::handle function, const nb::tuple& arguments) {
  PyObject* result = nullptr;
  try {
    result = PyObject_Call(function.ptr(), arguments.ptr(), nullptr);
  } catch (...) {
    sleep_for_good();
  }
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::object find(std::string_view dotted_name) {
  const std::size_t dot = dotted_name.rfind('.');
  const std::string module(dotted_name.substr(0, dot));
  const std::string name(dotted_name.substr(dot + 1));
  return nb::getattr(nb::module_::import_(module.c_str()), name.c_str());
}

void attend_to_python() {
  pass_on_log();
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void join_interpreter() {
  nb::register_exception_translator(translate);
  engine::set_log_callback(keep_line, engine::LogLevel::debug);
  Py_AtExit(wait_for_work);
  pthread_atfork([] { waiting_log().mutex.lock(); }, [] { waiting_log().mutex.unlock(); },
                 [] {
                   waiting_log().mutex.unlock();
                   working = released != nullptr ? 1 : 0;
                 });
  // Other libraries and daemon threads leave objects behind too, so only `python -X dev` hears of them.
  nb::set_leak_warnings(nb::cast<bool>(find("sys.flags").attr("dev_mode")));
}

}  // namespace treadle::python
