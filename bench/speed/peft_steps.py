"""The peer of bench/finetune. For each line of standard input it takes one step with PEFT, and prints a JSON object.

Its arguments are a model, an adapter to start from, a file of token ids, the threads, and whether to recompute.
"""

import json
import sys
import time
from pathlib import Path

import peft
import torch
import transformers


def main(folder: str, adapter: str, ids: str, threads: str, recompute: str) -> None:
    torch.set_num_threads(int(threads))
    base = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="sdpa")
    if recompute == "on":
        base.gradient_checkpointing_enable({"use_reentrant": False})
    model = peft.PeftModel.from_pretrained(base, adapter, is_trainable=True).train()
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, lr=2e-4, weight_decay=0, fused=True)
    # The rows are of one length, so there is no padding and no mask, and the last token is only predicted.
    tokens = torch.tensor(json.loads(Path(ids).read_text()))
    inputs, targets = tokens[:, :-1].contiguous(), tokens[:, 1:].flatten()
    for _ in sys.stdin:
        started = time.perf_counter()
        loss = torch.nn.functional.cross_entropy(model(inputs, use_cache=False).logits.flatten(0, 1), targets)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        print(json.dumps({"loss": loss.item(), "seconds": time.perf_counter() - started}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
