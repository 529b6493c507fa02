"""Writes tests/ops/fixtures/FAMILY.txt from each module of op_families/, for expect_oracle() to read."""

import argparse
import importlib
from pathlib import Path

import torch
from op_families import Fixture

HERE = Path(__file__).resolve().parent
FAMILIES = sorted(path.stem for path in (HERE / "op_families").glob("[!_]*.py"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=FAMILIES, metavar="FAMILY", help="default: all")
    parser.add_argument("-o", "--output", type=Path, default=HERE.parent / "ops/fixtures")
    args = parser.parse_args()
    torch.set_default_dtype(torch.float64)
    for family in args.families:
        torch.manual_seed(1)
        fixture = Fixture()
        importlib.import_module(f"op_families.{family}").add_cases(fixture)
        (args.output / f"{family}.txt").write_text(fixture.text())


if __name__ == "__main__":
    main()
