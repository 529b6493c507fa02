#include "text/jinja/text.h"

#include <algorithm>
#include <cstring>

#include "base/fail.h"
#include "text/jinja/budget.h"
#include "text/tokenizer/utf8.h"

namespace treadle::jinja {
namespace {

bool starts_character(char byte) { return !utf8::is_continuation(byte); }

}  // namespace

/// Bytes that never move or change once written, and an Origin for each.
class Text::Buffer {
 public:
  explicit Buffer(std::size_t capacity) : capacity_(capacity), memory_(Metered<char>().allocate(2 * capacity)) {}
  ~Buffer() { Metered<char>().deallocate(memory_, 2 * capacity_); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  const char* bytes() const { return memory_; }
  const char* origins() const { return memory_ + capacity_; }
  bool is_ascii() const { return ascii_; }
  bool can_append(std::size_t offset, std::size_t size) const { return offset == used_ && size <= capacity_ - used_; }

  void append(std::string_view bytes, Origin origin) {
    std::memset(memory_ + capacity_ + used_, static_cast<int>(origin), bytes.size());
    append_bytes(bytes);
  }

  void append(const Text& text) {
    std::memcpy(memory_ + capacity_ + used_, text.buffer_->origins() + text.begin_, text.size_);
    append_bytes(text.view());
  }

 private:
  void append_bytes(std::string_view bytes) {
    Budget::spend_on_bytes(bytes.size());
    std::memcpy(memory_ + used_, bytes.data(), bytes.size());
    used_ += bytes.size();
    ascii_ = ascii_ && std::all_of(bytes.begin(), bytes.end(), [](char byte) { return (byte & 0x80) == 0; });
  }

  std::size_t capacity_;
  char* memory_;
  std::size_t used_ = 0;
  bool ascii_ = true;
};

void check_string_size(std::size_t bytes) {
  if (bytes > kMaxStringBytes) {
    fail<LimitError>("a string or the prompt is longer than {} MiB", kMaxStringBytes >> 20);
  }
}

Text::Text(std::string_view bytes, Origin origin) : size_(static_cast<std::uint32_t>(bytes.size())) {
  if (bytes.empty()) return;
  check_string_size(bytes.size());
  buffer_ = make_metered<Buffer>(bytes.size());
  buffer_->append(bytes, origin);
}

std::string_view Text::view() const { return empty() ? "" : std::string_view(buffer_->bytes() + begin_, size_); }

Origin Text::origin_at(std::size_t offset) const { return static_cast<Origin>(buffer_->origins()[begin_ + offset]); }

std::size_t Text::length() const {
  if (empty() || buffer_->is_ascii()) return size_;
  Budget::spend_on_bytes(size_);
  const std::string_view bytes = view();
  return static_cast<std::size_t>(std::count_if(bytes.begin(), bytes.end(), starts_character));
}

std::size_t Text::offset_of(std::size_t index) const {
  if (empty() || buffer_->is_ascii()) return std::min(index, size());
  const std::string_view bytes = view();
  std::size_t offset = 0;
  for (; offset < size_; ++offset) {
    if (starts_character(bytes[offset]) && index-- == 0) break;
  }
  Budget::spend_on_bytes(offset);
  return offset;
}

Text Text::slice(std::size_t begin, std::size_t end) const {
  end = std::min(end, size());
  Text part;
  if (begin >= end) return part;
  part.buffer_ = buffer_;
  part.begin_ = begin_ + static_cast<std::uint32_t>(begin);
  part.size_ = static_cast<std::uint32_t>(end - begin);
  return part;
}

// Each candidate is paid for, so that a search made to be quadratic runs out of steps.
bool Text::matches_at(std::size_t offset, std::string_view needle) const {
  Budget::spend_on_bytes(needle.size());
  return view().substr(offset).starts_with(needle);
}

std::size_t Text::find(std::string_view needle, std::size_t begin) const {
  if (needle.empty()) return begin <= size_ ? begin : kAbsent;
  std::size_t offset = view().find(needle.front(), begin);
  while (offset != kAbsent && !matches_at(offset, needle)) offset = view().find(needle.front(), offset + 1);
  Budget::spend_on_bytes(std::min(offset, size()) - std::min(begin, size()));
  return offset;
}

std::size_t Text::find_last(std::string_view needle, std::size_t end) const {
  end = std::min(end, size());
  if (needle.empty()) return end;
  if (needle.size() > end) return kAbsent;
  std::size_t offset = view().rfind(needle.front(), end - needle.size());
  while (offset != kAbsent && !matches_at(offset, needle)) {
    offset = offset == 0 ? kAbsent : view().rfind(needle.front(), offset - 1);
  }
  Budget::spend_on_bytes(offset == kAbsent ? end : end - offset);
  return offset;
}

void Text::extend(std::size_t extra) {
  const std::size_t total = size_ + extra;
  check_string_size(total);
  if (!buffer_ || !buffer_->can_append(begin_ + size_, extra)) {
    auto larger = make_metered<Buffer>(std::clamp<std::size_t>(2 * total, 32, kMaxStringBytes));
    if (!empty()) larger->append(*this);
    buffer_ = std::move(larger);
    begin_ = 0;
  }
  size_ = static_cast<std::uint32_t>(total);
}

Text& Text::append(const Text& other) {
  if (other.empty()) return *this;
  if (empty()) return *this = other;
  const Text tail = other;  // NOLINT(performance-unnecessary-copy-initialization): `other` may be this text.
  extend(tail.size());
  buffer_->append(tail);
  return *this;
}

Text& Text::append(std::string_view bytes, Origin origin) {
  if (bytes.empty()) return *this;
  extend(bytes.size());
  buffer_->append(bytes, origin);
  return *this;
}

MarkedText Text::to_marked_text() const {
  MarkedText marked{.text = std::string(view())};
  for (std::size_t offset = 0; offset < size_; ++offset) {
    if (origin_at(offset) != Origin::user) continue;
    if (marked.user_ranges.empty() || marked.user_ranges.back().end != offset) marked.user_ranges.push_back({offset});
    marked.user_ranges.back().end = offset + 1;
  }
  return marked;
}

}  // namespace treadle::jinja
