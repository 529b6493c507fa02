#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/model_options.h"
#include "server/service.h"

namespace treadle::cli {

/// The command line of `serve`, in its own spellings and in llama-server's.
class ServeOptions {
 public:
  void declare(Options& options);

  /// Downloads and opens the models, and loads none. Throws UsageError if there is none, or an option has none to
  /// apply to.
  std::vector<server::ModelSource> open_models() const;

  /// Names each of llama-server's variables that is set and that no option reads.
  void warn_of_unread_variables() const;

  ModelOptions common;
  server::ServiceOptions service;
  server::HttpOptions http;
  int grace_seconds = 0;
  int drain_seconds = 60;

 private:
  /// As it was typed: MODEL or NAME=MODEL.
  struct ListedModel {
    std::string text;
    std::optional<Task> task;
  };

  void declare_models(Options& options);
  void declare_engine(Options& options);
  void declare_network(Options& options);
  server::ModelSource open_model(const ListedModel& listed, bool is_first) const;

  std::vector<ListedModel> models_;
  std::vector<std::string> aliases_;
  bool embeds_ = false;
  bool reranks_ = false;
  bool parse_special_ = false;
  std::string pooling_;
  std::optional<std::string> template_file_;
  BatcherOptions batcher_;
  std::vector<std::string> read_variables_;
};

}  // namespace treadle::cli
