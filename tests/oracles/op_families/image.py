"""Convolutions, unfold and fold, pooling and resizing."""

from functools import partial

import torch
from torch.nn import functional

from op_families import Fixture, draw


def add_convolutions(fixture: Fixture) -> None:
    fixture.add("conv2d", functional.conv2d, draw(2, 2, 4, 5), draw(3, 2, 2, 3), draw(3))
    fixture.add(
        "conv2d_options",
        partial(functional.conv2d, stride=(2, 3), padding=(1, 2), dilation=(2, 1), groups=2),
        draw(1, 4, 6, 7),
        draw(6, 2, 2, 3),
    )
    fixture.add("conv2d_depthwise", partial(functional.conv2d, padding=1, groups=2), draw(2, 2, 4, 5), draw(2, 1, 3, 3))
    fixture.add("conv1d", partial(functional.conv1d, stride=2, padding=3, dilation=2), draw(2, 2, 9), draw(3, 2, 3))
    fixture.add(
        "conv_transpose2d",
        partial(functional.conv_transpose2d, stride=(2, 3), padding=(1, 0), output_padding=(1, 2), groups=2),
        draw(1, 4, 3, 2),
        draw(4, 3, 3, 2),
    )
    fixture.add(
        "conv_transpose1d",
        partial(functional.conv_transpose1d, padding=1, output_padding=2, dilation=3),
        draw(2, 2, 5),
        draw(2, 3, 3),
    )


def add_windows(fixture: Fixture) -> None:
    fixture.add("unfold", lambda x: functional.unfold(x, (2, 3), (2, 1), (1, 0), (1, 2)), draw(2, 2, 3, 5))
    fixture.add("fold", lambda x: functional.fold(x, (3, 5), (2, 3), (2, 1), (1, 0), (1, 2)), draw(2, 12, 6))
    fixture.add("max_pool", lambda x: functional.max_pool2d(x, (2, 3)), draw(2, 2, 5, 7))
    fixture.add("max_pool_options", lambda x: functional.max_pool2d(x, 3, (1, 2), 1, (2, 1)), draw(1, 2, 6, 7, mean=-3))
    fixture.add("max_pool_ties", lambda x: functional.max_pool2d(x, 2, 1), torch.round(draw(1, 1, 5, 6, spread=0.6)))
    fixture.add("avg_pool", lambda x: functional.avg_pool2d(x, (2, 3)), draw(2, 2, 5, 7))
    fixture.add("avg_pool_options", lambda x: functional.avg_pool2d(x, 3, (1, 2), 1), draw(1, 2, 4, 7))


def add_cases(fixture: Fixture) -> None:
    add_convolutions(fixture)
    add_windows(fixture)
    modes = {"nearest": ("nearest", None), "bilinear": ("bilinear", False), "corners": ("bilinear", True)}
    for name, (mode, corners) in modes.items():
        resize = partial(functional.interpolate, mode=mode, align_corners=corners)
        fixture.add(f"{name}_up", partial(resize, size=(7, 8)), draw(1, 2, 3, 4))
        fixture.add(f"{name}_down", partial(resize, size=(1, 3)), draw(2, 1, 4, 7))
