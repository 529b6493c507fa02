#pragma once

#include <stdexcept>

namespace treadle {

/// The base of all that treadle throws. The message is one line that names the cause, and the next call works.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Sizes or axes that do not fit an op.
class ShapeError : public Error {
  using Error::Error;
};

/// An element type that an op does not take.
class TypeError : public Error {
  using Error::Error;
};

/// An index or token id out of range.
class IndexError : public Error {
  using Error::Error;
};

/// Any other argument or call that makes no sense.
class ValueError : public Error {
  using Error::Error;
};

/// Input past a stated limit of size or nesting, such as a prompt longer than the context.
class LimitError : public Error {
  using Error::Error;
};

/// Valid input that asks for something treadle cannot do.
class UnsupportedError : public Error {
  using Error::Error;
};

/// An unknown or failed device, or operands on different devices.
class DeviceError : public Error {
  using Error::Error;
};

/// Host or device memory that is not to be had.
class MemoryError : public Error {
  using Error::Error;
};

/// A file that cannot be opened, read or written.
class FileError : public Error {
  using Error::Error;
};

/// A file or text whose content is damaged or of the wrong kind.
class FormatError : public Error {
  using Error::Error;
};

/// A download that failed or was refused.
class NetworkError : public Error {
  using Error::Error;
};

}  // namespace treadle
