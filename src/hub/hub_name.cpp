#include "hub/hub_name.h"

#include <optional>
#include <system_error>

#include "base/fail.h"
#include "base/files.h"
#include "hub/cache.h"

namespace treadle::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScheme = "hf://";

std::optional<HubName> parse_hub_name(std::string_view text) {
  const std::size_t colon = text.find(':');
  const std::string_view repository = text.substr(0, colon);
  const std::size_t slash = repository.find('/');
  // The cache writes the slash as two hyphens, which is why the hub forbids those.
  if (slash == std::string_view::npos || repository.find("--") != std::string_view::npos ||
      !is_plain_name(repository.substr(0, slash)) || !is_plain_name(repository.substr(slash + 1))) {
    return std::nullopt;
  }
  if (colon == std::string_view::npos) return HubName{std::string(repository)};
  const std::string_view file = text.substr(colon + 1);
  if (!stays_inside_folder(file))
    fail<ValueError>("{} must name a file of the repository after its colon", printable(text));
  return HubName{std::string(repository), std::string(file)};
}

}  // namespace

HubName hub_name_of(std::string_view model, const fs::path& cache) {
  const bool is_explicit = model.starts_with(kScheme);
  const std::optional<HubName> name = parse_hub_name(model.substr(is_explicit ? kScheme.size() : 0));
  if (name && (is_explicit || !name->file.empty())) return *name;

  const std::string shown = display_name(model);
  const fs::path extension = fs::path(model).extension();
  if (!name || extension == ".gguf" || extension == ".safetensors" || extension == ".bin" || extension == ".json") {
    fail<FileError>(
        "cannot open {}: no such file or folder. A model on the hub is named owner/name or "
        "owner/name:FILE.gguf.",
        shown);
  }
  std::error_code error;
  if (fs::is_directory(fs::path(model).parent_path(), error) && !RepositoryCache(cache, model).latest_commit()) {
    fail<FileError>("cannot open {}: no such file or folder. For the model of that name on the hub, write {}{}.", shown,
                    kScheme, shown);
  }
  return *name;
}

}  // namespace treadle::hub
