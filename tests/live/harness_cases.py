"""The conformance harness's cases as NumPy arrays, through the program dump_case."""

import json
import re
from dataclasses import dataclass

import numpy as np

TYPES = {"f32": np.float32, "f16": np.float16, "i8": np.int8, "i32": np.int32, "i64": np.int64}


@dataclass(frozen=True)
class Case:
    label: str
    params: dict[str, str]
    inputs: list[np.ndarray]
    # By back end.
    results: dict[str, list[np.ndarray]]


def cases(dump_case, folder, op, pattern=""):
    """Runs, one at a time, each case of `op` whose label holds a match of `pattern`."""
    for label in dump_case.output(op).splitlines():
        if not re.search(pattern, label):
            continue
        arrays = {}
        for line in dump_case.output(label, folder).splitlines():
            role, file, dtype, shape = line.split()
            arrays.setdefault(role, []).append(np.fromfile(folder / file, TYPES[dtype]).reshape(json.loads(shape)))
        params = dict(re.findall(r"(\w+)=((?:\[.*?\]|[^,)])*)", label))
        yield Case(label, params, arrays.pop("input"), arrays)
