"""What PyTorch makes of seeded inputs in float64: results and gradients. Each module has an add_cases(fixture)."""

from collections.abc import Callable, Collection, Sequence

import torch

TYPE_NAMES = {torch.float64: "f32", torch.bool: "i8", torch.int8: "i8", torch.int32: "i32", torch.int64: "i64"}


def draw(*shape: int, spread: float = 1.0, mean: float = 0.0) -> torch.Tensor:
    """Values that float32 holds exactly, and that print briefly."""
    return torch.round((torch.randn(shape, dtype=torch.float64) * spread + mean) * 64) / 64


class Fixture:
    """Each line is a case, a role, a type, a rank, the sizes, then the values in row-major order."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def add(
        self,
        case: str,
        function: Callable[..., torch.Tensor | Sequence[torch.Tensor]],
        *inputs: torch.Tensor,
        constant: Collection[int] = (),
    ) -> None:
        """Also differentiates with respect to each float input whose position is not in `constant`."""
        leaves = [x.detach().requires_grad_(x.is_floating_point() and i not in constant) for i, x in enumerate(inputs)]
        returned = function(*leaves)
        results = [returned] if isinstance(returned, torch.Tensor) else list(returned)
        seeds = {i: draw(*result.shape) for i, result in enumerate(results) if result.requires_grad}
        if seeds:
            torch.autograd.backward([results[i] for i in seeds], list(seeds.values()))
        gradients = {i: leaf.grad for i, leaf in enumerate(leaves) if leaf.grad is not None}
        roles = {
            "input": dict(enumerate(inputs)),
            "result": dict(enumerate(results)),
            "seed": seeds,
            "gradient": gradients,
        }
        for role, tensors in roles.items():
            for index, tensor in tensors.items():
                head = [case, f"{role}{index}", TYPE_NAMES[tensor.dtype], tensor.dim(), *tensor.shape]
                values = (f"{value:.10g}" for value in tensor.flatten().tolist())
                self.lines.append(" ".join([*map(str, head), *values]) + "\n")

    def text(self) -> str:
        return "".join(self.lines)
