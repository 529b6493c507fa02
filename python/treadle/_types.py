"""Types that the stubs of the native module name."""

from types import EllipsisType
from typing import SupportsIndex, TypeAlias

from treadle._native import Tensor

Subscript: TypeAlias = SupportsIndex | slice | EllipsisType | Tensor | None
Index: TypeAlias = Subscript | tuple[Subscript, ...]
