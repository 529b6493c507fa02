"""The errors of treadle/error.h. Each is also the built-in exception that fits it, if one does."""

import builtins

__all__ = [
    "DeviceError",
    "Error",
    "FileError",
    "FormatError",
    "IndexError",
    "LimitError",
    "MemoryError",
    "NetworkError",
    "ShapeError",
    "SharingError",
    "TypeError",
    "UnsupportedError",
    "ValueError",
]


class Error(Exception):
    """The base of treadle's errors. The message names the cause, and the next call works."""


class ShapeError(Error, builtins.ValueError):
    """Sizes or axes that do not fit an op."""


class TypeError(Error, builtins.TypeError):
    """An element type that an op does not take, or an option of the wrong type or name."""


class IndexError(Error, builtins.IndexError):
    """An index or token id out of range."""


class ValueError(Error, builtins.ValueError):
    """Any other argument or call that makes no sense."""


class LimitError(Error, builtins.ValueError):
    """Input past a stated limit of size or nesting, such as a prompt longer than the context."""


class UnsupportedError(Error, NotImplementedError):
    """Valid input that asks for something treadle cannot do."""


class DeviceError(Error, RuntimeError):
    """An unknown or failed device, or operands on different devices."""


class MemoryError(Error, builtins.MemoryError):
    """Host or device memory that is not to be had."""


class FileError(Error, OSError):
    """A file that cannot be opened, read or written."""


class FormatError(Error, builtins.ValueError):
    """A file or text whose content is damaged or of the wrong kind."""


class NetworkError(Error, OSError):
    """A download that failed or was refused."""


class SharingError(Error, BufferError):
    """Memory that DLPack cannot share."""


# Tracebacks should show the names that callers catch.
for _name in __all__:
    globals()[_name].__module__ = "treadle"
