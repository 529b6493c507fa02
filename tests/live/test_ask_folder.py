"""examples/ask_folder with its three real models. The facts are made up, so that no model can know them."""

import re
from pathlib import Path

import pytest

STORY = Path(__file__).resolve().parents[1] / "data/tom_sawyer.txt"
MODELS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
NOTES = {
    "boiler.txt": "The boiler in the dye house is serviced every October. Its pressure must stay below 3 bar.",
    "gate.txt": "The north gate of the mill is locked at dusk. The code of its keypad is 4172.",
    "looms.md": "# Looms\n\nThe weaving shed holds 23 looms. The oldest was built in 1911, and weaves only linen.",
    "lunch.md": "On Fridays the canteen serves pumpkin soup. It is closed at weekends.",
    "wool/orders.txt": "Wool is ordered from a farm in Iceland, and arrives on the first Monday of each month.",
}
QUESTIONS = [
    ("What is the code of the north gate?", "4172", "gate.txt"),
    ("How many looms are in the weaving shed?", "23", "looms.md"),
    ("Which country is the wool ordered from?", "Iceland", "wool/orders.txt"),
]


def test_it_answers_from_the_right_file(program, treadle, tmp_path):
    for name in MODELS:
        if (done := treadle.run("inspect", name)).returncode != 0:
            pytest.skip(f"{name} cannot be downloaded: {done.stderr}")
    for name, text in NOTES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    # More passages than the reranker is shown, so that the embedder has to choose.
    (tmp_path / "story.txt").write_text(STORY.read_text()[:8000])

    output = program("ask_folder").output(tmp_path, stdin="".join(f"{question}\n" for question, _, _ in QUESTIONS))
    replies = re.findall(r"(.*?)\n  from (.*?):\d+\n  from [^\n]*\n", output, re.DOTALL)
    for (question, fact, file), (answer, source) in zip(QUESTIONS, replies, strict=True):
        assert source == str(tmp_path / file), question
        assert fact in answer, question
