"""Regenerates tests/models/fixtures/real_t5.json: the greedy replies of two published T5 models in float32
transformers, and its buckets of relative positions. Prints the largest key or value that each model's cache holds.

Usage: python tests/oracles/real_t5.py
"""

import json
from typing import Any

import torch
import transformers
from real_models import LIKELIEST, TESTS, rounded
from transformers.models.t5.modeling_t5 import T5Attention

MODELS = ["google/flan-t5-small", "google-t5/t5-small"]
MOST_TOKENS = 48
PROMPTS = [
    "translate English to German: The house is wonderful, but the garden behind it needs a great deal of work.",
    "translate English to French: Where is the nearest café?  I would like ２ crêpes.",
    "Answer the following question by reasoning step by step. Tom has 3 apples and buys 4 more. How many has he?",
    # Flan-T5's tokenizer.json makes a token of a space before an added token, where AutoTokenizer and GGUF drop it.
    "The<extra_id_0> walks in<extra_id_1> park",
    "summarize: " + " ".join((TESTS / "data/tom_sawyer.txt").read_text().split()[1000:1420]),
]
# Counts of buckets, each with its largest distance.
BUCKETINGS = [(32, 128), (64, 256), (128, 1024), (8, 20), (10, 54), (7, 27)]


def describe(model: Any, tokenizer: Any, text: str) -> dict[str, Any]:
    prompt = tokenizer.encode(text)
    output = model.generate(
        torch.tensor([prompt]),
        max_new_tokens=MOST_TOKENS,
        do_sample=False,
        num_beams=1,
        output_logits=True,
        return_dict_in_generate=True,
    )
    steps = torch.cat(output.logits).log_softmax(-1).topk(LIKELIEST)
    assert (steps.values[:, 0] - steps.values[:, 1]).min() > 2e-3, "a near tie makes the greedy token arbitrary"
    caches = output.past_key_values.self_attention_cache, output.past_key_values.cross_attention_cache
    largest = max(part.abs().max() for cache in caches for layer in cache.layers for part in (layer.keys, layer.values))
    print(f"{model.name_or_path}, {len(prompt)} tokens: the cache holds up to {largest:.1f}")
    return {
        "text": text,
        "prompt": prompt,
        "reply": tokenizer.decode(output.sequences[0], skip_special_tokens=True, clean_up_tokenization_spaces=False),
        "likeliest": steps.indices.flatten().tolist(),
        "likeliest_logprobs": rounded(steps.values),
    }


def bucketing(buckets: int, distance: int, both_ways: bool) -> dict[str, Any]:
    """The offsets of a key from its query at which the bucket changes, and the bucket from each on."""
    offsets = torch.arange(-2 * distance, 2 * distance + 1)
    found, runs = T5Attention._relative_position_bucket(offsets, both_ways, buckets, distance).unique_consecutive(
        return_counts=True
    )
    starts = offsets[runs.cumsum(0) - runs].tolist()
    return {"count": buckets, "distance": distance, "both_ways": both_ways, "starts": starts, "buckets": found.tolist()}


def main() -> None:
    torch.set_grad_enabled(False)
    results = {"bucketings": [bucketing(*sizes, both_ways) for sizes in BUCKETINGS for both_ways in (False, True)]}
    for name in MODELS:
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager"
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        results[name] = [describe(model.eval(), tokenizer, text) for text in PROMPTS]
    text = json.dumps(results, separators=(",", ":")).replace('],"', '],\n"').replace("},{", "},\n{")
    (TESTS / "models/fixtures/real_t5.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
