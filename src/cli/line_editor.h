#pragma once

#include <csignal>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>

struct editline;
struct history;

namespace treadle::cli {

/// Reads what is typed at the terminal on standard input, with libedit's keys and a history that is kept in memory.
/// While it lasts, Ctrl-C does not end the program. Only one may exist at a time.
class LineEditor {
 public:
  LineEditor();
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  ~LineEditor();

  /// The next entry without its final line end, or nothing after Ctrl-D. An entry has several lines if they were
  /// pasted, or end with a backslash. Ctrl-C starts the entry again.
  std::optional<std::string> read();

  /// Whether Ctrl-C has been pressed since read() returned.
  static bool is_interrupted();

 private:
  /// Without its end. Nothing if reading was ended or broken off.
  std::optional<std::string> read_line(bool continues);
  void set_mode(const char* sequence) const;

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> screen_;
  std::unique_ptr<struct history, void (*)(struct history*)> history_;
  std::unique_ptr<editline, void (*)(editline*)> editor_;
  struct sigaction earlier_action_{};
};

}  // namespace treadle::cli
