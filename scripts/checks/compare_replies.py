"""Compares two outputs of `treadle run --logprobs K --json`: the expected in a file, the other on standard input."""

import json
import math
import sys
from pathlib import Path

LIKELIEST = 5
# Leaves room for activations that round to other 8-bit codes. `treadle perplexity` is the finer measure.
MEAN_LIMIT = 0.25


def main() -> int:
    expected, got = json.loads(Path(sys.argv[1]).read_text()), json.load(sys.stdin)
    differences = []
    steps = 0
    for wanted, listed in zip(expected["logprobs"], got["logprobs"], strict=True):
        found = {entry["id"]: entry["logprob"] for entry in listed}
        differences += [abs(entry["logprob"] - found.get(entry["id"], -math.inf)) for entry in wanted[:LIKELIEST]]
        steps += 1
        # After a near tie, the two continue different texts.
        if wanted[0]["id"] != listed[0]["id"]:
            break
    mean = sum(differences) / len(differences)
    print(f"over {steps} steps, log-probabilities differ by {mean:.2g} on average and {max(differences):.2g} at most")
    return 0 if mean <= MEAN_LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
