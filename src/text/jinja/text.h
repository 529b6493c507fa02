#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "text/marked_text.h"

namespace treadle::jinja {

enum class Origin : char { trusted, user };

/// A string of valid UTF-8 that knows the origin of each of its bytes. Offsets count bytes.
///
/// It is a window on a shared buffer, so copies and slices are free. Appending to the window that ends the buffer
/// uses the spare room behind it, which no other window sees: `ns.text = ns.text + more` is linear over a loop.
/// A newly constructed text has no spare room, so threads may share it.
class Text {
 public:
  static constexpr std::size_t kAbsent = std::string_view::npos;

  Text() = default;
  explicit Text(std::string_view bytes, Origin origin = Origin::trusted);

  /// Valid for as long as this text is neither changed nor destroyed.
  std::string_view view() const;
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Origin origin_at(std::size_t offset) const;

  /// The number of characters.
  std::size_t length() const;
  /// Where the character with this index starts, or size() if there is none.
  std::size_t offset_of(std::size_t index) const;

  Text slice(std::size_t begin, std::size_t end = kAbsent) const;

  /// The first match that starts at or after `begin`, or kAbsent.
  std::size_t find(std::string_view needle, std::size_t begin = 0) const;
  /// The last match that ends at or before `end`, or kAbsent.
  std::size_t find_last(std::string_view needle, std::size_t end = kAbsent) const;

  Text& append(const Text& other);
  Text& append(std::string_view bytes, Origin origin = Origin::trusted);

  MarkedText to_marked_text() const;

 private:
  class Buffer;

  /// Makes this window the end of a buffer with room for `extra` more bytes, and grows it over them.
  void extend(std::size_t extra);
  bool matches_at(std::size_t offset, std::string_view needle) const;

  std::shared_ptr<Buffer> buffer_;
  std::uint32_t begin_ = 0;
  std::uint32_t size_ = 0;
};

/// Throws a LimitError unless a string may be this long.
void check_string_size(std::size_t bytes);

}  // namespace treadle::jinja
