"""`treadle finetune`: its arithmetic against PEFT's, and that a run survives being stopped."""

import csv
import json
import os
import shutil
import signal
import struct
import subprocess
from xml.etree import ElementTree

import pytest
from faults import files_up_to
from model_folders import FIXTURES as MODELS
from model_folders import Stored, read_tensors, write_tensors
from training_cases import FIXTURES, SETTINGS, TEMPLATE, as_options, letter_chats, letter_model, write_lines

ADAPTER = "adapter_model.safetensors"
RESULTS = {ADAPTER, "adapter_config.json", "losses.csv", "losses.svg"}
DECODERS = sorted(path.parent.name for path in MODELS.glob("*/expected.safetensors"))
# Far more steps than fill the pipe that a test stops reading from, so such a run cannot finish.
LONG_RUN = ["--steps", 250, "--batch", 2, "--rank", 2, "--targets", "q_proj,down_proj", "--validate-every", 50]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return letter_model().save(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_lines(tmp_path_factory.mktemp("data") / "chats.jsonl", letter_chats())


@pytest.fixture(scope="module")
def command(model, data):
    return ["finetune", model, "-f", data, "--json"]


def lines_of(output):
    return [json.loads(line) for line in output.splitlines()]


def values_of(folder):
    tensors = read_tensors(folder / ADAPTER)
    return {name: struct.unpack(f"<{len(each.data) // 4}f", each.data) for name, each in tensors.items()}


def results_of(folder):
    return [(folder / name).read_bytes() for name in (ADAPTER, "losses.csv")]


@pytest.mark.parametrize("options", [[], ["--chunk", 50, "--checkpoint-activations", "on"]], ids=["whole", "in parts"])
def test_each_step_and_the_adapter_are_pefts(treadle, command, tmp_path, options):
    expected = json.loads((FIXTURES / "expected.json").read_text())
    validation = write_lines(tmp_path / "validation.jsonl", letter_chats(5, first=30))
    options = [*options, *as_options(SETTINGS), "--from", FIXTURES / "start", "--validation", validation]
    lines = lines_of(treadle.output(*command, "-t", 1, "-o", tmp_path / "out", *options))

    steps = [line for line in lines if "loss" in line]
    for step, wanted in zip(steps, expected["steps"], strict=True):
        assert {key: step[key] for key in wanted} == pytest.approx(wanted, rel=1e-4)
    assert lines[-1] == {"step": 20, "validation_loss": pytest.approx(expected["validation_loss"], rel=1e-4)}
    assert lines[-1]["validation_loss"] < lines[0]["validation_loss"]
    ours, theirs = values_of(tmp_path / "out"), values_of(FIXTURES / "end")
    assert ours.keys() == theirs.keys()
    for name, values in theirs.items():
        assert ours[name] == pytest.approx(values, abs=1e-4), name


@pytest.mark.parametrize("case", DECODERS)
def test_every_family_learns_the_same_bits_with_activations_recomputed(treadle, tmp_path, case):
    model = letter_model(case).save(tmp_path / "model")
    data = write_lines(tmp_path / "data.jsonl", [{"text": text} for text in ("warp and weft.", "a loom", "yarn, reed")])

    def losses(name, *options):
        common = ["-t", 1, "--json", "--steps", 3, "--learning-rate", 1e-3, "--rank", 2]
        output = treadle.output("finetune", model, "-f", data, "-o", tmp_path / name, *common, *options)
        return [line["loss"] for line in lines_of(output)]

    kept = losses("kept", "--checkpoint-activations", "off")
    losses("recomputed", "--checkpoint-activations", "on")
    assert results_of(tmp_path / "kept") == results_of(tmp_path / "recomputed")
    assert kept[-1] < kept[0]
    assert losses("apart", "--chunk", 1) == pytest.approx(kept, rel=1e-4)


def test_recomputing_runs_each_layer_but_the_last_again(treadle, command, tmp_path):
    def attentions(setting):
        options = ["--steps", 1, "--batch", 1, "--validation-split", 0, "--checkpoint-activations", setting]
        treadle.output(*command, "-o", tmp_path / setting, "--dump-plan", tmp_path / "plan", *options)
        return (tmp_path / "plan").read_text().count("\nattention(")

    assert (attentions("off"), attentions("on")) == (2, 3)


@pytest.mark.parametrize("targets", ["lm_head", "embed_tokens", "lm_head,embed_tokens,v_proj"])
def test_modules_outside_the_layers_learn(treadle, command, tmp_path, targets):
    options = ["--targets", targets, "--steps", 4, "--batch", 22, "--learning-rate", 1e-2, "--validation-split", 0]
    lines = lines_of(treadle.output(*command, "-t", 1, "-o", tmp_path, *options))
    assert lines[-1]["loss"] < lines[0]["loss"]
    assert all(any(values) for values in values_of(tmp_path).values())


def test_the_log_and_the_plot_hold_every_loss(treadle, command, tmp_path):
    done = treadle.run(*command, "-t", 1, "-o", tmp_path / "a<b", "--validation-split", 0.25, "--validate-every", 4)
    assert "6 steps over 16 examples, with 6 more for validation" in done.stderr
    assert "step 6 of 6" in done.stderr
    assert {path.name for path in (tmp_path / "a<b").iterdir()} == RESULTS
    rows = list(csv.DictReader((tmp_path / "a<b/losses.csv").read_text().splitlines()))
    plot = ElementTree.parse(tmp_path / "a<b/losses.svg")
    for column, name, steps in [("loss", "training", [1, 2, 3, 4, 5, 6]), ("validation_loss", "validation", [0, 4, 6])]:
        printed = {line["step"]: line[column] for line in lines_of(done.stdout) if column in line}
        assert list(printed) == steps
        assert {int(row["step"]): float(row[column]) for row in rows if row[column]} == printed
        assert len(plot.find(f".//*[@class='{name}']").get("points").split()) == len(steps)


def test_each_epoch_takes_every_example_in_a_new_order(treadle, model, tmp_path):
    data = write_lines(tmp_path / "data.jsonl", [{"text": "a" * length} for length in range(1, 13)])

    def lengths(seed):
        options = ["-t", 1, "--json", "--batch", 1, "--epochs", 2, "--seed", seed]
        output = treadle.output("finetune", model, "-f", data, "-o", tmp_path / str(seed), *options)
        return [line["tokens"] for line in lines_of(output)]

    first = lengths(0)
    assert sorted(first[:12]) == sorted(first[12:]) == list(range(1, 13))
    assert first[:12] != first[12:]
    assert lengths(1) != first


def stop_run(treadle, arguments, after, sent):
    """Sends a signal once step `after` has been printed, and returns the status and the log."""
    command = [str(argument) for argument in (treadle.path, *arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, pipesize=4096) as process:
        while json.loads(process.stdout.readline())["step"] < after:
            pass
        process.send_signal(sent)
        log = process.communicate()[1]
    return process.returncode, log


def test_a_run_that_is_stopped_again_and_again_ends_with_the_same_bits(treadle, command, tmp_path):
    treadle.output(*command, *LONG_RUN, "-t", 1, "-o", tmp_path / "unbroken")
    arguments = [*command, *LONG_RUN, "-t", 1, "-o", tmp_path / "broken"]
    for after, options in [(2, ["--save-every", 500]), (30, ["--save-every", 7]), (70, ["--save-every", 1])]:
        assert stop_run(treadle, [*arguments, *options], after, signal.SIGKILL)[0] == -signal.SIGKILL
    status, log = stop_run(treadle, [*arguments, "--checkpoint-activations", "on"], 150, signal.SIGINT)
    assert status == 1 and "resuming after step" in log and "The same command goes on" in log
    assert not (tmp_path / "broken" / ADAPTER).exists()

    rest = lines_of(treadle.output(*command, *LONG_RUN, "-t", 3, "--no-fuse", "-o", tmp_path / "broken"))
    assert rest[0]["step"] >= 150
    assert results_of(tmp_path / "broken") == results_of(tmp_path / "unbroken")
    assert {path.name for path in (tmp_path / "broken").iterdir()} == RESULTS


@pytest.fixture(scope="module")
def stopped(treadle, command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopped")
    assert stop_run(treadle, [*command, *LONG_RUN, "-t", 1, "-o", folder], 2, signal.SIGTERM)[0] == 1
    return folder


def test_another_run_does_not_take_up_a_checkpoint(treadle, model, data, stopped, tmp_path):
    before = (stopped / "checkpoint.safetensors").read_bytes()

    def refusal(*options, model=model, data=data, run=LONG_RUN):
        return treadle.error("finetune", model, "-f", data, "-o", stopped, *run, *options)

    assert "--learning-rate was 0.0002, and is now 0.001" in refusal("--learning-rate", 1e-3)
    for option in ["--seed=1", "--alpha=1", "--clip=2", "--chunk=9", "--warmup=1", "--quantize=f16", "--no-shuffle"]:
        assert f"{option.split('=')[0]} was" in refusal(option)
    assert "--targets" in refusal(run=LONG_RUN[:6])
    changed = tmp_path / "changed.jsonl"
    changed.write_text(data.read_text().replace("loom has", "loom had"))
    assert "data is not the same" in refusal(data=changed)
    other = letter_model()
    other.tensors["lm_head.weight"] = other.tensors["model.embed_tokens.weight"]
    assert "the model is not the same" in refusal(model=other.save(tmp_path / "other"))
    assert (stopped / "checkpoint.safetensors").read_bytes() == before


def copy_with(stopped, folder, change):
    """A copy of a stopped run, in which `change` has edited the checkpoint's JSON."""
    path = shutil.copytree(stopped, folder) / "checkpoint.safetensors"
    tensors = read_tensors(path)
    run = json.loads(tensors["run"].data)
    change(run)
    text = json.dumps(run).encode()
    write_tensors(path, tensors | {"run": Stored("I8", [len(text)], text)})
    return folder


@pytest.mark.parametrize(("option", "old", "new"), [("--device", "cuda:0", "cpu"), ("--isa", "other", "generic")])
def test_a_run_goes_on_with_other_arithmetic_and_says_so(treadle, command, stopped, tmp_path, option, old, new):
    folder = copy_with(stopped, tmp_path / "out", lambda run: run["identity"].update({option: old}))
    arguments = [*command, *LONG_RUN, "-t", 1, "-o", folder, option, new]
    first, second = (stop_run(treadle, arguments, 2, signal.SIGTERM)[1] for _ in range(2))
    assert f"{option} was {old}, and is now {new}" in first and "resuming after step" in first
    assert "unbroken run" not in second and "resuming after step" in second


def test_a_run_that_overwrites_another_has_its_own_date(treadle, data, stopped, tmp_path):
    dated = letter_model()
    dated.files["tokenizer_config.json"]["chat_template"] = "{{ strftime_now('%Y') }}" + TEMPLATE
    arguments = ["finetune", dated.save(tmp_path / "model"), "-f", "-", "--validation", data, "--steps", 2, "-t", 1]
    old = copy_with(stopped, tmp_path / "old", lambda run: run.update(started=0))
    for folder in (old, tmp_path / "new"):
        treadle.output(*arguments, "-o", folder, "--overwrite", stdin=data.read_text())
    assert results_of(old) == results_of(tmp_path / "new")


def test_a_checkpoint_that_cannot_be_read_is_refused_until_overwritten(treadle, command, stopped, tmp_path):
    folder = shutil.copytree(stopped, tmp_path / "out")
    path = folder / "checkpoint.safetensors"
    tensors = read_tensors(path)
    newer = tensors["run"].data.replace(b'"version":1', b'"version":2')
    write_tensors(path, tensors | {"run": Stored("I8", [len(newer)], newer)})
    assert "version 2" in treadle.error(*command, *LONG_RUN, "-o", folder)
    path.write_bytes(path.read_bytes()[:-10])
    assert "checkpoint.safetensors" in treadle.error(*command, *LONG_RUN, "-o", folder)
    assert lines_of(treadle.output(*command, "--steps", 1, "-o", folder, "--overwrite"))[0]["step"] == 0


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda tensors: tensors.pop("log"), "is no checkpoint of"),
        (lambda tensors: tensors.update(log=Stored("F32", [0], b"")), "has a damaged log"),
        (lambda tensors: tensors.pop(max(tensors.keys() - {"run", "log"})), "the checkpoint is damaged: it lacks"),
    ],
)
def test_a_checkpoint_that_lacks_a_part_is_refused(treadle, command, stopped, tmp_path, edit, words):
    path = shutil.copytree(stopped, tmp_path / "out") / "checkpoint.safetensors"
    tensors = read_tensors(path)
    edit(tensors)
    write_tensors(path, tensors)
    done = treadle.run(*command, *LONG_RUN, "-o", path.parent)
    assert done.returncode == 1 and words in done.stderr


def test_a_run_that_cannot_start_says_why(treadle, model, command, data, tmp_path):
    assert "cannot make the folder" in treadle.error(*command, "-o", data / "out")
    assert "runs on one device, not on 2" in treadle.error(*command, "-o", tmp_path, "--device", "cpu,reference")
    alone = ["finetune", model, "-f", "-", "-o", tmp_path, "--validation-split", 0.5]
    assert "leaves none to train on" in treadle.error(*alone, stdin='{"text": "warp"}')


def test_an_adapter_is_replaced_only_on_request(treadle, command, tmp_path):
    folder = shutil.copytree(FIXTURES / "end", tmp_path / "out")
    assert "--overwrite" in treadle.error(*command, "-o", folder)
    assert "starts from" in treadle.error(*command, "-o", folder, "--from", folder, "--overwrite")
    diverged = treadle.run(
        *command, "-t", 1, "-o", folder, "--overwrite", "--learning-rate", 1e6, "--weight-decay", 1e6
    )
    assert diverged.returncode == 1 and "not finite" in diverged.stderr
    assert values_of(folder) == values_of(FIXTURES / "end")
    treadle.output(*command, "-o", folder, "--overwrite", "--steps", 1)
    assert values_of(folder) != values_of(FIXTURES / "end")


@pytest.mark.parametrize(
    "options",
    [["--epochs=1", "--steps=1"], ["--from=x", "--rank=2"], ["--validation=x", "--validation-split=0"], ["--eager"]],
)
def test_options_that_would_be_ignored_are_refused(treadle, command, tmp_path, options):
    assert options[0].split("=")[0] in treadle.error(*command, "-o", tmp_path, *options, status=2)
    assert options[0].split("=")[0] in treadle.error(*command, "--dry-run", *options, status=2)


def test_a_run_needs_a_folder(treadle, command):
    assert "--output is required" in treadle.error(*command, status=2)


@pytest.mark.parametrize(("name", "cause"), [("bert", "only decoders"), ("qwen3", "without a head")])
def test_a_model_that_predicts_no_tokens_is_refused(treadle, data, tmp_path, name, cause):
    assert cause in treadle.error("finetune", MODELS / "embedding" / name, "-f", data, "-o", tmp_path)


def test_a_dry_run_checks_the_device(treadle, command):
    assert "no device 'nosuch'" in treadle.error(*command, "--dry-run", "--device", "nosuch")


def test_settings_that_have_no_effect_are_named(treadle, command, tmp_path):
    options = ["-t", 1, "-o", tmp_path, "--steps", 1, "--validation-split", 0, "--validate-every", 1]
    done = treadle.run(*command, *options, env={"TREADLE_LORA": FIXTURES / "start"})
    assert done.returncode == 0
    assert "TREADLE_LORA has no effect" in done.stderr and "--validate-every has no effect" in done.stderr


@pytest.mark.parametrize(("kills", "ending"), [(False, 1), (True, -signal.SIGXFSZ)], ids=["full", "killed"])
def test_a_checkpoint_that_breaks_off_leaves_the_last_one(treadle, command, stopped, tmp_path, kills, ending):
    folder = shutil.copytree(stopped, tmp_path / "broken")
    before = (folder / "checkpoint.safetensors").read_bytes()
    arguments = [*command, *LONG_RUN, "-t", 1, "-o", folder]
    line = [str(argument) for argument in (treadle.path, *arguments, "--save-every", 1)]
    done = subprocess.run(line, preexec_fn=files_up_to(len(before) // 2, kills), capture_output=True)
    assert done.returncode == ending
    assert kills or b"cannot write" in done.stderr
    assert (folder / "checkpoint.safetensors").read_bytes() == before

    assert lines_of(treadle.output(*arguments))[0]["step"] > 1
    treadle.output(*command, *LONG_RUN, "-t", 1, "-o", tmp_path / "unbroken")
    assert results_of(folder) == results_of(tmp_path / "unbroken")


def test_a_model_that_is_cut_short_while_it_loads_is_named(treadle, tmp_path):
    weights, data = letter_model().save(tmp_path / "model") / "model.safetensors", tmp_path / "data"
    whole = weights.read_bytes()
    os.mkfifo(data)
    arguments = ["finetune", weights.parent, "-o", tmp_path / "out", "-f", data]
    with subprocess.Popen([treadle.path, *arguments], stderr=subprocess.PIPE, text=True) as process:
        # The data is opened after the model is mapped, and before a weight is read.
        with data.open("w") as pipe:
            os.truncate(weights, 0)
            pipe.write('{"text": "warp"}\n')
        assert f"treadle: {weights} was cut short" in process.stderr.read()
    assert process.returncode == 1

    weights.write_bytes(whole)
    treadle.output(*arguments[:-1], "-", stdin='{"text": "warp"}')
