#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/progress.h"
#include "models/checkpoint.h"
#include "train/chat_turns.h"

namespace treadle::train {

struct ReadOptions {
  /// Whether a passage that is too long loses its end. If not, it is refused.
  bool truncate = false;
  bool parse_special = false;
};

struct Data {
  std::vector<Example> training;
  std::vector<Example> validation;
};

struct DataLine {
  std::string text;
  /// Its file and its number, for messages.
  std::string place;
};

using DataLines = std::vector<DataLine>;

/// In seconds since 1970, as if the local time were UTC.
std::int64_t local_time_now();

/// Reads examples for one model.
class DataReader {
 public:
  /// `longest` is the most tokens in a passage, by default the model's. Its template is shown `local_time`.
  DataReader(const Checkpoint& checkpoint, std::optional<std::int64_t> longest, const ReadOptions& options,
             std::int64_t local_time);

  const Tokenizer& tokenizer() const { return form_.tokenizer; }

  /// JSON Lines of {"text"} or {"messages"}, or standard input for "-". Each passage ends with a token that is learned.
  /// Throws an error that names the first line which is malformed, is too long or has nothing to learn.
  /// `kept`, unless it is null, gets the lines.
  std::vector<Example> read(const std::filesystem::path& path, const ProgressCallback& on_progress,
                            DataLines* kept = nullptr) const;

  /// The examples of lines that a reader for another time has kept, since a pipe cannot be read twice.
  std::vector<Example> read_again(const DataLines& lines) const;

 private:
  bool fit(Example& example, const std::string& place) const;

  TextForm form_;
  std::int64_t longest_;
  bool truncate_;
  /// The rows of the model's embedding, which a tokenizer's ids may exceed.
  std::int64_t vocabulary_;
};

/// Removes `count` examples, which the seed picks, and returns them. Both parts keep their order.
std::vector<Example> hold_out(std::vector<Example>& examples, std::int64_t count, std::uint64_t seed);

}  // namespace treadle::train
