"""Regenerates tests/models/fixtures/embedding: small random models that embed or rank, and what sentence-transformers
makes of them in float32. It fails if turning off any one feature of a model would go unnoticed.

TREADLE_LLAMA_CPP must name llama.cpp's source tree, whose converter writes the GGUF files.

Usage: python tests/oracles/embedding_models.py
"""

import json
import shutil
import string
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from small_model import NOTICED, PLAIN_ROPE, VOCABULARY, Case, randomize, write_gguf
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

FIXTURES = Path(__file__).resolve().parents[1] / "models/fixtures/embedding"
TEXTS = [
    "the loom",
    "",
    "a",
    "Threads cross, in the Shed.",
    "is it warp or weft?",
    "the weaver treads and the shuttle flies",
]
TOO_LONG = "one more thread, and one more row, until the cloth is as long as the room"
QUERY = "a loom?"
WIDTH = 18
SIZES = {"vocab_size": VOCABULARY, "max_position_embeddings": 56, "num_hidden_layers": 2, "num_attention_heads": 3}
BERT = {**SIZES, "hidden_size": WIDTH, "intermediate_size": 29, "layer_norm_eps": 0.03}
DISTILBERT = {**SIZES, "dim": WIDTH, "hidden_dim": 29}
ROBERTA = {**BERT, "type_vocab_size": 1}
QWEN3: dict[str, Any] = {
    **SIZES,
    "hidden_size": WIDTH,
    "intermediate_size": 29,
    "num_key_value_heads": 1,
    "head_dim": 10,
}
QWEN3 |= {"rope_parameters": PLAIN_ROPE, "tie_word_embeddings": False}
T5 = {"vocab_size": VOCABULARY, "num_layers": 2, "num_heads": 3, "d_model": WIDTH, "d_kv": 4, "d_ff": 29}
ENCODER_ABLATIONS: list[dict[str, Any]] = [{"layer_norm_eps": 1e-12}, {"hidden_act": "relu"}, {"is_decoder": True}]


def tokenizer_for(config: Any) -> Any:
    """Mostly letters. A capital is unknown. Only BERT is given the segments of a pair."""
    pieces = [
        "<s>",
        "</s>",
        "<unk>",
        "the",
        *".,?:",
        *string.ascii_lowercase,
        *(f"##{c}" for c in "etaoinsrhldumwfpvc"),
    ]
    pieces.insert(config.pad_token_id or 0, "<pad>")
    assert len(pieces) == VOCABULARY
    made = Tokenizer(models.WordPiece({piece: index for index, piece in enumerate(pieces)}, unk_token="<unk>"))
    made.normalizer = normalizers.BertNormalizer(lowercase=False)
    made.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    made.post_processor = processors.BertProcessing(*((token, pieces.index(token)) for token in ("</s>", "<s>")))
    roles = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>", "unk_token": "<unk>"}
    inputs = ["input_ids", "attention_mask", *(["token_type_ids"] if config.model_type == "bert" else [])]
    return transformers.PreTrainedTokenizerFast(tokenizer_object=made, model_input_names=inputs, **roles)


def write_json(path: Path, content: object) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(content) + "\n")


def save_by_hand(folder: Path) -> None:
    """With the names and keys of version 2 of sentence-transformers, in which most published models were saved."""
    later = [
        modules.Dense(WIDTH, 11),
        modules.LayerNorm(11),
        modules.Dropout(),
        modules.Dense(11, 7, bias=False, activation_function=torch.nn.Identity()),
    ]
    kinds = ["Transformer", "Pooling", *(type(module).__name__ for module in later), "Normalize"]
    paths = [f"{index}_{kind}" if index else "" for index, kind in enumerate(kinds)]
    for module, path in zip(later, paths[2:], strict=False):
        for parameter in module.parameters():
            parameter.normal_(std=0.5)
        (folder / path).mkdir()
        module.save(str(folder / path))
    entries = [
        {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for index, (kind, path) in enumerate(zip(kinds, paths, strict=True))
    ]
    write_json(folder / "modules.json", entries)
    pooling = {"word_embedding_dimension": WIDTH, "pooling_mode_mean_tokens": True, "include_prompt": False}
    write_json(folder / "1_Pooling/config.json", pooling)
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": 44, "do_lower_case": True})
    prompts = {"prompts": {"query": "ask: ", "passage": "text: "}, "default_prompt_name": "passage"}
    write_json(folder / "config_sentence_transformers.json", prompts)


def saved_with(pooling: Any, *later: Any, **settings: Any) -> Callable[[Path], None]:
    def save(folder: Path) -> None:
        first = modules.Transformer(str(folder), max_seq_length=46)
        model = SentenceTransformer(modules=[first, modules.Pooling(WIDTH, pooling), *later], **settings)
        model.save(str(folder), create_model_card=False)

    return save


def save_cross_encoder(folder: Path) -> None:
    CrossEncoder(str(folder), activation_fn=torch.nn.Identity()).save(str(folder), create_model_card=False)


@dataclass(frozen=True)
class Embedding:
    kind: str
    config: dict[str, Any]
    ablations: list[dict[str, Any]]
    add_modules: Callable[[Path], None] = lambda folder: None


CASES = {
    "bert": Embedding("BertModel", BERT, ENCODER_ABLATIONS, save_by_hand),
    "bert-ranker": Embedding("BertForSequenceClassification", {**BERT, "num_labels": 1}, [], save_cross_encoder),
    "distilbert": Embedding(
        "DistilBertModel",
        DISTILBERT,
        [{"activation": "relu"}],
        saved_with(("lasttoken", "max", "mean_sqrt_len_tokens", "cls", "weightedmean", "mean"), truncate_dim=100),
    ),
    "distilbert-classifier": Embedding("DistilBertForSequenceClassification", {**DISTILBERT, "num_labels": 3}, []),
    "roberta-ranker": Embedding("RobertaForSequenceClassification", {**ROBERTA, "num_labels": 1}, ENCODER_ABLATIONS),
    "xlm-roberta": Embedding("XLMRobertaModel", {**ROBERTA, "pad_token_id": 3}, ENCODER_ABLATIONS, saved_with("cls")),
    "t5": Embedding("T5EncoderModel", T5, [{"relative_attention_max_distance": 20}], saved_with("mean")),
    "qwen3": Embedding(
        "Qwen3Model", QWEN3, [], saved_with("lasttoken", modules.Normalize(), prompts={"query": "ask: "})
    ),
}


def build(case: Embedding, changes: dict[str, Any]) -> Any:
    kind = getattr(transformers, case.kind)
    return kind(kind.config_class(**{**case.config, **changes}, attn_implementation="eager")).eval()


def check_sensitivity(case: Embedding, model: Any, inputs: Any) -> None:
    def outputs(of: Any) -> torch.Tensor:
        states = of.base_model(**inputs).last_hidden_state.flatten()
        return torch.cat([states, of(**inputs).logits[0]]) if "Classification" in case.kind else states

    expected = outputs(model)

    def require_change(what: object, other: Any) -> None:
        change = (outputs(other) - expected).abs().max().item()
        assert change > NOTICED, f"{case.kind}: {what} moves the outputs by only {change}"

    for changes in case.ablations:
        other = build(case, changes)
        other.load_state_dict(model.state_dict())
        require_change(changes, other)
    # A bias of the keys adds the same to all of a query's scores.
    unused = ("key.bias", "k_lin.bias", *(() if "Classification" in case.kind else ("pooler",)))
    for name, parameter in model.named_parameters():
        if not any(part in name for part in unused):
            kept = parameter.clone()
            parameter.fill_(float(parameter.ndim == 1 and name.endswith("weight")))
            require_change(name, model)
            parameter.copy_(kept)


def rounded(values: Any) -> Any:
    return torch.as_tensor(values).double().round(decimals=6).tolist()


def expectations(folder: Path, case: Embedding) -> dict[str, Any]:
    """The last text is too long, and is cut."""
    texts = [*TEXTS, TOO_LONG]
    if "Classification" in case.kind:
        ranker = CrossEncoder(str(folder))
        expected = {"query": QUERY, "scores": rounded(ranker.predict([(QUERY, text) for text in texts]))}
        alone = ranker.tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        expected["labels"] = rounded(ranker.activation_fn(ranker.model(**alone).logits))
    else:
        model = SentenceTransformer(str(folder))
        expected = {"embeddings": rounded(model.encode(texts))}
        if model.prompts["query"]:
            expected["query_embeddings"] = rounded(model.encode(texts, prompt_name="query"))
    return {"texts": texts, **expected}


def write_case(folder: Path, case: Embedding) -> None:
    torch.manual_seed(sum(folder.name.encode()))
    model = build(case, {})
    conversion = Case(
        case.kind,
        {},
        torch.float32,
        converter_settings={"architectures": ["Qwen3ForCausalLM"]} if case.kind == "Qwen3Model" else {},
        amend_gguf=lambda writer: writer.add_token_type_count(case.config.get("type_vocab_size", 2)),
    )
    randomize(conversion, model)
    text = tokenizer_for(model.config)
    # RoBERTa has two positions fewer than its configuration says.
    text.model_max_length = 52
    inputs = text(QUERY, TEXTS[-1], return_tensors="pt")
    check_sensitivity(case, model, inputs)

    shutil.rmtree(folder, ignore_errors=True)
    model.save_pretrained(folder)
    text.save_pretrained(folder)
    write_gguf(folder, conversion)
    case.add_modules(folder)
    states = {
        "tokens": inputs["input_ids"][0].tolist(),
        "segments": inputs.get("token_type_ids", torch.zeros_like(inputs["input_ids"]))[0].tolist(),
        "states": rounded(model.base_model(**inputs).last_hidden_state.flatten()),
    }
    write_json(folder / "expected.json", states | expectations(folder, case))


def main() -> None:
    torch.set_grad_enabled(False)
    for name, case in CASES.items():
        write_case(FIXTURES / name, case)


if __name__ == "__main__":
    main()
