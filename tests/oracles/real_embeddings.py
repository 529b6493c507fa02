"""Regenerates tests/models/fixtures/real_embeddings.json: what sentence-transformers makes of published models.

Usage: python tests/oracles/real_embeddings.py
"""

import json
from pathlib import Path

import multilingual
from sentence_transformers import CrossEncoder, SentenceTransformer

TESTS = Path(__file__).resolve().parents[1]
EMBEDDERS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "intfloat/e5-small-v2",
]
RANKERS = ["cross-encoder/ms-marco-MiniLM-L6-v2"]
QUERY = "How does a loom raise its threads?"
TEXTS = [
    "Pressing a treadle lifts a shaft, and with it every thread that passes through its heddles.",
    "",
    "  Größere Webstühle brauchen MEHR Tritte;\tça coûte très cher, señor!  ",
    "Ткачиха нажимает на педаль, и нити основы поднимаются. Ο αργαλειός είναι παλιός.",
    "织工踩下踏板，经线就抬起来了。はたおりは楽しい。베틀로 천을 짠다.",
    "النول آلة لنسج القماش. करघे पर कपड़ा बुना जाता है। ทอผ้าด้วยกี่",
    "for (int i = 0; i < 42; ++i) x[i] *= 3.14159; // 🧶👩‍🔧 [SEP] </s> ½ ﬁne",
]


def main() -> None:
    # The last is longer than any of the models takes, and is cut.
    texts = [*TEXTS, *multilingual.generate(1, 3, most_words=30), (TESTS / "data/tom_sawyer.txt").read_text()[:2800]]
    results: dict[str, object] = {"query": QUERY, "texts": texts}
    for name in EMBEDDERS:
        results[name] = [[float(f"{x:.4g}") for x in row] for row in SentenceTransformer(name).encode(texts).tolist()]
    for name in RANKERS:
        results[name] = [round(x, 5) for x in CrossEncoder(name).predict([(QUERY, text) for text in texts]).tolist()]
    text = json.dumps(results, separators=(",", ":")).replace("],", "],\n")
    (TESTS / "models/fixtures/real_embeddings.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
