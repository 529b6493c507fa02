"""`treadle finetune` on a real model, against PEFT."""

import json

import pytest
from training_cases import WORDS, as_options, chat, write_lines

torch = pytest.importorskip("torch")
peft = pytest.importorskip("peft")
transformers = pytest.importorskip("transformers")

from oracles.peft_training import new_model, save_adapter, train  # noqa: E402

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SETTINGS = {
    "steps": 20,
    "batch": 2,
    "learning-rate": 5e-4,
    "warmup": 2,
    "schedule": "linear",
    "weight-decay": 0.01,
    "clip": 1,
}
# The model's own template for these chats, with the tags by which transformers finds the replies.
MARKED_TEMPLATE = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' }}{% if m.role == 'assistant' %}{% generation %}"
    "{{ m.content + '<|im_end|>' }}{% endgeneration %}{% else %}{{ m.content + '<|im_end|>' }}{% endif %}"
    "{{ '\n' }}{% endfor %}"
)


def stock_chat(number):
    word = WORDS[number % len(WORDS)]
    texts = [f"Where is {word} {number}?", f"Aisle {word[0].upper()}, bin {number}. Mind the step!"]
    if number % 5 == 0:
        texts += ["Thanks.", "Ring if you need the ladder."]
    return {"messages": [{"role": "system", "content": "You keep a store."}, *chat(*texts)["messages"]]}


CHATS = [stock_chat(number) for number in range(40)]
HELD_OUT = [stock_chat(number) for number in range(50, 54)]


@pytest.fixture(scope="module")
def folder(hub_folder):
    return hub_folder(MODEL)


@pytest.fixture(scope="module")
def finetune(treadle, folder, tmp_path_factory):
    files = tmp_path_factory.mktemp("data")
    data = ["-f", write_lines(files / "train", CHATS), "--validation", write_lines(files / "validation", HELD_OUT)]

    def run(adapter, *options):
        output = treadle.output("finetune", folder, *data, "-o", adapter, "--json", "--validate-every", 20, *options)
        return [json.loads(line) for line in output.splitlines()]

    return run


def test_twenty_losses_are_pefts_and_the_validation_loss_falls(finetune, folder, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    conversations = [each["messages"] for each in CHATS]
    prompts = tokenizer.apply_chat_template(conversations, tokenize=False)
    tokenizer.chat_template = MARKED_TEMPLATE
    assert tokenizer.apply_chat_template(conversations, tokenize=False) == prompts

    model = new_model(folder, rank=8)
    start = save_adapter(model, tmp_path / "start")
    expected = train(model, tokenizer, CHATS, SETTINGS)
    lines = finetune(tmp_path / "out", "--from", start, "--chunk", 96, *as_options(SETTINGS))

    steps = [line for line in lines if "loss" in line]
    worst = max(abs(ours["loss"] / theirs["loss"] - 1) for ours, theirs in zip(steps, expected, strict=True))
    print(f"the losses differ by at most {worst:.1e} of PEFT's; validation: {lines[0]}, {lines[-1]}")
    assert worst < 0.01
    assert [step["learned_tokens"] for step in steps] == [step["learned_tokens"] for step in expected]
    assert lines[-1]["validation_loss"] < lines[0]["validation_loss"] / 2


def test_peft_loads_a_new_adapter_and_gives_our_logits(treadle, finetune, folder, tmp_path):
    finetune(tmp_path, "--steps", 4, "--batch", 2, "--learning-rate", 1e-3)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokens = tokenizer.apply_chat_template(HELD_OUT[1]["messages"][:2], add_generation_prompt=True)["input_ids"]
    base = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    model = peft.PeftModel.from_pretrained(base, tmp_path)
    with torch.no_grad():
        theirs = model(torch.tensor([tokens])).logits[0, -1].log_softmax(-1)
        with model.disable_adapter():
            unadapted = model(torch.tensor([tokens])).logits[0, -1].log_softmax(-1)

    options = ["--lora", tmp_path, "-n", 1, "--kv-type", "f32", "--logprobs", len(theirs), "--json"]
    (step,) = treadle.json("run", folder, "--tokens", ",".join(map(str, tokens)), *options)["logprobs"]
    ours = torch.tensor([entry["logprob"] for entry in sorted(step, key=lambda entry: entry["id"])])
    print(f"the log-probabilities differ by at most {(ours - theirs).abs().max():.1e}")
    assert (ours - theirs).abs().max() < 1e-3
    assert (ours - unadapted).abs().max() > 1


def test_a_quantised_model_learns_with_the_same_bits_on_any_threads(finetune, tmp_path):
    options = ["--quantize", "q4_0", "--steps", 4, "--batch", 2, "--learning-rate", 1e-3]
    lines = finetune(tmp_path / "one", *options, "-t", 1)
    assert lines[-1]["validation_loss"] < 0.8 * lines[0]["validation_loss"]
    finetune(tmp_path / "three", *options, "-t", 3, "--checkpoint-activations", "on")
    adapters = [(tmp_path / name / "adapter_model.safetensors").read_bytes() for name in ("one", "three")]
    assert adapters[0] == adapters[1]
