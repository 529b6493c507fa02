#include "backends/cpu/row_values.h"

namespace treadle::cpu_backend {
namespace {

template <class Stored>
void read_as(const Rows& rows, const std::byte* base, Span span, std::int64_t* values) {
  std::array<Stored, kPiece> buffer;
  for (std::int64_t done = 0; done < span.count; done += kPiece) {
    const Span piece{span.row, span.first + done, std::min(kPiece, span.count - done)};
    const std::byte* stored = rows.read_stored(base, piece, reinterpret_cast<std::byte*>(buffer.data()));
    std::copy_n(reinterpret_cast<const Stored*>(stored), piece.count, values + done);
  }
}

template <class Stored>
void write_as(const Rows& rows, std::byte* base, Span span, const std::int64_t* values) {
  std::array<Stored, kPiece> buffer;
  for (std::int64_t done = 0; done < span.count; done += kPiece) {
    const Span piece{span.row, span.first + done, std::min(kPiece, span.count - done)};
    for (std::int64_t i = 0; i < piece.count; ++i) buffer[i] = static_cast<Stored>(values[done + i]);
    rows.write_stored(base, piece, reinterpret_cast<const std::byte*>(buffer.data()));
  }
}

}  // namespace

const std::int64_t* read_values(const Rows& rows, const std::byte* base, Span span, std::int64_t* buffer) {
  if (rows.layout().dtype == DType::i64) {
    return reinterpret_cast<const std::int64_t*>(rows.read_stored(base, span, reinterpret_cast<std::byte*>(buffer)));
  }
  (rows.layout().dtype == DType::i8 ? read_as<std::int8_t> : read_as<std::int32_t>)(rows, base, span, buffer);
  return buffer;
}

void write_values(const Rows& rows, std::byte* base, Span span, const std::int64_t* values) {
  if (rows.layout().dtype == DType::i64) {
    rows.write_stored(base, span, reinterpret_cast<const std::byte*>(values));
  } else {
    (rows.layout().dtype == DType::i8 ? write_as<std::int8_t> : write_as<std::int32_t>)(rows, base, span, values);
  }
}

}  // namespace treadle::cpu_backend
