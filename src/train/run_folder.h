#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/file_lock.h"
#include "models/adapter.h"
#include "train/identity.h"

namespace treadle::train {

inline constexpr const char* kLogName = "losses.csv";
inline constexpr const char* kPlotName = "losses.svg";

/// NaN stands for what was not measured.
struct LogRow {
  static constexpr float kAbsent = std::numeric_limits<float>::quiet_NaN();

  float loss = kAbsent;
  float validation_loss = kAbsent;
  float learning_rate = kAbsent;
  float gradient_norm = kAbsent;
};

/// Row n is that of step n, counted from 1. Row 0 has only the validation loss from before the first.
using Log = std::vector<LogRow>;

/// All that a run needs to go on.
struct SavedRun {
  Identity identity;
  /// See local_time_now().
  std::int64_t started = 0;
  std::int64_t steps = 0;
  Log log = Log(1);
  std::map<std::string, Tensor> state;

  std::int64_t steps_done() const { return std::ssize(log) - 1; }
};

/// The folder of an adapter, which holds its checkpoint until it is done. One process has it at a time.
class RunFolder {
 public:
  /// Makes the folder if need be, and removes it again if nothing is saved. Without `overwrite`, throws FileError if
  /// finishing a run there would replace an earlier result, and FormatError for a checkpoint that cannot be used.
  RunFolder(std::filesystem::path path, bool overwrite);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  /// The checkpoint that was there, which is handed over once.
  std::optional<SavedRun> take_saved() { return std::exchange(saved_, std::nullopt); }

  /// Replaces the checkpoint in one step, and then the log.
  void save(const SavedRun& run) const;

  /// Writes the adapter, and then removes the checkpoint.
  void finish(const Adapter& adapter) const;

 private:
  void require_no_result() const;
  void release() const noexcept;

  std::filesystem::path path_;
  bool is_new_;
  FileLock lock_;
  std::optional<SavedRun> saved_;
};

}  // namespace treadle::train
