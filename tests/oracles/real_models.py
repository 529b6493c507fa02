"""Regenerates tests/models/fixtures/real_models.json: what float32 transformers makes of two published models.

Usage: python tests/oracles/real_models.py
"""

import json
from pathlib import Path
from typing import Any

import torch
import transformers

TESTS = Path(__file__).resolve().parents[1]
MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
GREEDY_TOKENS = 64
LIKELIEST = 3


def rounded(values: torch.Tensor) -> list[float]:
    return [round(value, 5) for value in values.flatten().tolist()]


def prompts(tokenizer: Any) -> list[list[int]]:
    question = "Explain in a few sentences why the sky is blue."
    if tokenizer.chat_template:
        messages = [{"role": "user", "content": question}]
        question = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    code = 'def is_prime(n):\n    """Über naïve, 素数 🙂"""\n'
    story = (TESTS / "data/tom_sawyer.txt").read_text()[:4000]
    return [tokenizer.encode(question), tokenizer.encode(code), tokenizer.encode(story)[:530]]


def describe(model: Any, prompt: list[int]) -> dict[str, Any]:
    """The log-probability of each token of the prompt but the first, and the likeliest at each greedy step."""
    output = model(torch.tensor([prompt]))
    of_prompt = output.logits[0, :-1].log_softmax(-1)[range(len(prompt) - 1), prompt[1:]]
    steps = []
    for _ in range(GREEDY_TOKENS):
        steps.append(output.logits[0, -1].log_softmax(-1).topk(LIKELIEST))
        assert steps[-1].values[0] - steps[-1].values[1] > 2e-3, "a near tie makes the greedy token arbitrary"
        output = model(steps[-1].indices[None, :1], past_key_values=output.past_key_values)
    return {
        "prompt": prompt,
        "prompt_logprobs": rounded(of_prompt),
        "likeliest": torch.cat([step.indices for step in steps]).tolist(),
        "likeliest_logprobs": rounded(torch.cat([step.values for step in steps])),
    }


def main() -> None:
    torch.set_grad_enabled(False)
    results = {}
    for name in MODELS:
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager"
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        results[name] = [describe(model.eval(), prompt) for prompt in prompts(tokenizer)]
    text = json.dumps(results, separators=(",", ":")).replace('],"', '],\n"').replace("},{", "},\n{")
    (TESTS / "models/fixtures/real_models.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
