"""Regenerates the small random decoders of tests/models/fixtures, from the CASES of each file in model_families.

The tests take every folder that lies directly in fixtures and has an expected.safetensors. TREADLE_LLAMA_CPP must name
llama.cpp's source tree, whose converter writes the GGUF files.

Usage: python tests/oracles/small_models.py [CASE...]
"""

import runpy
import sys
from pathlib import Path

import torch
from small_model import Case, write_case

HERE = Path(__file__).resolve().parent


def main() -> None:
    torch.set_grad_enabled(False)
    cases: dict[str, Case] = {}
    for family in sorted((HERE / "model_families").glob("*.py")):
        cases |= runpy.run_path(str(family))["CASES"]
    for name in sys.argv[1:] or cases:
        write_case(HERE.parent / "models/fixtures" / name, cases[name])


if __name__ == "__main__":
    main()
