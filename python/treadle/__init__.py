"""Tensors, ops and gradients for transformers, and language models that generate, chat, embed and rerank."""

try:
    from treadle._native import _version
except ImportError as error:
    error.add_note(
        "treadle needs the system's fmt, spdlog, PCRE2, utf8proc, libcurl and OpenSSL, in the versions that it was "
        "built with. On Debian 12: apt-get install libfmt9 libspdlog1.10 libpcre2-8-0 libutf8proc2 libcurl4 libssl3"
    )
    raise

from treadle._arrays import from_dlpack as from_dlpack
from treadle._arrays import tensor as tensor
from treadle._errors import *  # noqa: F403
from treadle._model import Model as Model
from treadle._model import Stream as Stream
from treadle._native import *  # noqa: F403
from treadle._options import ChatOptions as ChatOptions
from treadle._options import EmbedOptions as EmbedOptions
from treadle._options import GenerateOptions as GenerateOptions
from treadle._options import LoadOptions as LoadOptions
from treadle._options import TemplateOptions as TemplateOptions
from treadle._program import Program as Program
from treadle._program import compile as compile
from treadle._records import *  # noqa: F403
from treadle._results import *  # noqa: F403

__version__ = _version()
