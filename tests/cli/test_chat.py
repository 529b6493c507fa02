"""`treadle chat`, at a pseudo-terminal and from a pipe."""

import json
import signal
import subprocess

import pytest
from model_folders import END, START, scripted_model, small_model
from terminal import Terminal

CTRL_A, CTRL_C, CTRL_D, CTRL_R = "\x01", "\x03", "\x04", "\x12"
UP, LEFT, DELETE, BACKSPACE = "\x1b[A", "\x1b[D", "\x1b[3~", "\x7f"
# The editor turns the marking of pastes on and off around each line that it reads.
EDITING, DONE_EDITING = "\x1b[?2004h", "\x1b[?2004l"


class Chat(Terminal):
    def __init__(self, treadle, *args, **options):
        super().__init__(treadle.path, "chat", *args, **options)
        self.expect(EDITING)

    def send(self, keys):
        self.type(keys + "\r")
        self.expect(DONE_EDITING)

    def ask(self, keys):
        """All that is shown between the end of the line and the next prompt."""
        self.send(keys)
        return self.expect(EDITING)

    def ask_json(self, keys):
        return json.loads(self.ask(keys))


def prompt_of(*texts, system=None):
    """What the scripted model's template makes of messages and replies in turn."""
    turns = [f"system:{system}"] if system else []
    turns += [f"{('user', 'assistant')[index % 2]}:{text}" for index, text in enumerate(texts)]
    return [START, *(token for turn in turns for token in [*turn.encode(), END]), *b">"]


def with_template(folder, template):
    folder.files["tokenizer_config.json"] = {**folder.files.get("tokenizer_config.json", {}), "chat_template": template}
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = scripted_model()
    folder.config["max_position_embeddings"] = 1_000_000
    return folder.save(tmp_path_factory.mktemp("scripted"))


@pytest.fixture
def piped(treadle, model):
    """The replies to some lines."""

    def replies(stdin, *args):
        return [json.loads(line) for line in treadle.output("chat", model, "--json", *args, stdin=stdin).splitlines()]

    return replies


def test_a_conversation_until_ctrl_d(treadle, model):
    with Chat(treadle, model) as chat:
        assert chat.ask("Hi") == chat.ask("Again") == "ABENDZ\r\n"
        assert chat.ask("") == ""
        assert "/forget" in chat.ask("/help")
        chat.type(CTRL_D)
        assert chat.finish() == 0
        assert chat.settings() == chat.settings_at_start


def test_only_replies_go_to_standard_output(treadle, model):
    with Chat(treadle, model, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as chat:
        assert chat.ask("Hi") == ""
        chat.type(f"no{CTRL_C}/exit\r")
        assert chat.finish() == 0
        assert chat.settings() == chat.settings_at_start
        assert chat.process.communicate()[0] == b"ABENDZ\n"


def test_editing_and_history(treadle, model):
    with Chat(treadle, model, "--json") as chat:
        for keys, message in [
            (f"ü🙂{BACKSPACE}ße{CTRL_A}Gr", "Grüße"),
            (f"one two{LEFT * 3}{DELETE}", "one wo"),
            (f"{UP * 4}!", "Grüße!"),
            (f"{CTRL_R}ne w", "one wo"),
            (f"never mind{CTRL_C}this", "this"),
            ("a\\\rb", "a\nb"),
            (f"never\\\rmind{CTRL_C}that", "that"),
            ("<\x1b[200~a\r\tb\r\nc\n\nd\x1b[201~>", "<a\n\tb\nc\n\nd>"),
        ]:
            chat.type(keys + "\r")
            chat.expect('"prompt_tokens": ')
            assert json.loads(chat.expect(', "tokens"')) == prompt_of(message)
            chat.expect(EDITING)
            chat.ask("/clear")


def test_ctrl_c_stops_a_reply_and_keeps_what_was_written(treadle, model):
    # Past its end token the model writes NUL for ever.
    with Chat(treadle, model, "--ignore-eos", "--json", env={"TREADLE_LOG": "debug"}) as chat:

        def interrupt():
            chat.type(CTRL_C)
            chat.expect("{")
            reply = json.loads("{" + chat.expect("\r\n"))
            chat.expect(EDITING)
            return reply

        chat.send("Hi")
        chat.expect("plan for 1 tokens")
        first = interrupt()
        assert (first["finish_reason"], first["text"][0]) == ("interrupted", "A")
        chat.send("Go on")
        assert interrupt()["prompt_tokens"] == prompt_of("Hi", first["text"], "Go on")


def test_ctrl_c_stops_a_streaming_reply_each_time(treadle, model):
    with Chat(treadle, model, "--ignore-eos") as chat:
        for _ in range(2):
            chat.send("Hi")
            chat.expect("ABENDZ?")
            chat.type(CTRL_C)
            chat.expect(EDITING)
            assert "0 of 1 exchanges kept" in chat.ask("/undo")
        chat.type(CTRL_D)
        assert chat.finish() == 0


def test_what_is_typed_during_a_reply_counts_after_it(treadle, model):
    with Chat(treadle, model, "--ignore-eos") as chat:
        chat.send("\0Hi")  # Ctrl-Space looks like a Ctrl-D that was typed ahead, but does not leave
        chat.expect("ABENDZ?")
        chat.type(f"/clear\r{CTRL_D}")
        chat.expect("/")
        chat.process.send_signal(signal.SIGINT)  # the key would throw away what is waiting
        chat.expect("0 of 1 exchanges kept")
        assert chat.finish() == 0


def test_a_full_context_has_a_way_on(treadle, model):
    context = len(prompt_of("one", "ABENDZ", "two", "ABENDZ", "six")) + 3
    with Chat(treadle, model, "-c", context, "--json") as chat:
        assert "Shorten it" in chat.ask("x" * context)
        chat.ask("one")
        chat.ask("two")
        reply, warning = chat.ask("six").splitlines()
        assert json.loads(reply)["text"] == "ABE"
        assert f"context of {context} tokens is full" in warning

        refusal = chat.ask("ten")
        needed = len(prompt_of("one", "ABENDZ", "two", "ABENDZ", "six", "ABE", "ten"))
        assert all(phrase in refusal for phrase in [f"{needed} tokens", f"context of {context}", "/forget"]), refusal
        assert "1 of 3 exchanges kept" in chat.ask("/forget")
        reply = chat.ask_json(UP * 2)
        assert (reply["prompt_tokens"], reply["text"]) == (prompt_of("six", "ABE", "ten"), "ABENDZ")


def test_a_model_cannot_drive_the_terminal(treadle, tmp_path):
    # An escape, a bell, a return, a delete, and the one-character form of ESC [.
    script = ">\x1b]\x07\r\x7f\u009b\t\n."
    folder = scripted_model(scripts=[[*script.encode(), END]]).save(tmp_path)
    shown = r"\x1B]\x07\x0D\x7F\xC2\x9B" + "\t\n.\n"
    with Chat(treadle, folder) as chat:
        assert chat.ask("Hi") == shown.replace("\n", "\r\n")
    with Terminal(treadle.path, "run", folder, "-p", "Hi") as run:
        assert run.expect("treadle: info") == shown.replace("\n", "\r\n")
    assert treadle.output("chat", folder, stdin="Hi") == shown
    assert treadle.output("run", folder, "-p", "Hi") == script[1:] + "\n"

    line = treadle.output("chat", folder, "--json", stdin="Hi")
    assert line.rstrip("\n").isprintable()
    assert json.loads(line)["text"] == script[1:]


def test_nor_can_its_template(treadle, tmp_path):
    folder = with_template(scripted_model(), "{{ raise_exception('\x1b[2J\u009b2J') }}").save(tmp_path)
    assert treadle.error("chat", folder).isprintable()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_line_of_a_pipe_is_a_message(piped, encoding):
    replies = piped("é\r\n\r\nb\\".encode(encoding), "--system", "s")
    assert [reply["prompt_tokens"] for reply in replies] == [
        prompt_of("é", system="s"),
        prompt_of("é", "ABENDZ", "b\\", system="s"),
    ]


def test_commands(piped):
    def last_prompt(*lines):
        return piped("\n".join(lines), "--system", "s")[-1]["prompt_tokens"]

    assert last_prompt("a", "b", "/undo", "c") == prompt_of("a", "ABENDZ", "c", system="s")
    assert last_prompt("a", "b", "/forget", "c") == prompt_of("b", "ABENDZ", "c", system="s")
    assert last_prompt("a", "b", "/clear", "/undo", "/forget", "/usr", "/exit", "c") == prompt_of("/usr", system="s")


def test_the_options_of_run_apply_to_each_reply(piped):
    assert [reply["text"] for reply in piped("a\nb", "--stop", "END")] == ["AB", "AB"]
    assert [reply["text"] for reply in piped("a\nb", "-n", 3)] == ["ABE", "ABE"]
    assert piped("</s>")[0]["prompt_tokens"] == prompt_of("</s>")
    assert piped("</s>", "--parse-special")[0]["prompt_tokens"].count(END) == 2
    first, second = piped("a\n/undo\na", "--temperature", 10, "-n", 20, "--ignore-eos")
    assert first["tokens"] != second["tokens"]


def test_a_pipe_is_answered_line_by_line_and_ctrl_c_ends_it(treadle, model):
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    # A shell's background jobs ignore the signal, and so would their children.
    with subprocess.Popen(
        [treadle.path, "chat", model],
        **pipes,
        bufsize=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"a\n")
        assert process.stdout.readline() == b"ABENDZ\n"
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT


def test_what_is_refused(treadle, model, tmp_path):
    assert "line 2 is not valid UTF-8" in treadle.error("chat", model, stdin=b"a\n\xff\n")
    message = treadle.error("chat", model, "-c", 30, stdin="a\n\nb\n")
    assert all(phrase in message for phrase in ["line 3", "33 tokens", "context of 30"]), message
    assert "holds 30" in treadle.error("chat", model, "-c", 30, "--system", "s" * 30)
    assert "--json" in treadle.error("chat", model, "--logprobs", 1, status=2)
    assert "no chat template" in treadle.error("chat", with_template(scripted_model(), None).save(tmp_path))
    strict = with_template(scripted_model(), "{{ raise_exception('No system role') if messages[0].role == 'system' }}>")
    assert "No system role" in treadle.error("chat", strict.save(tmp_path), "--system", "s")


def letters(*ids):
    return "".join(chr(0x100 + token) for token in ids)


def lettered_model(name, turn):
    """A random model whose tokens are letters, so that any reply reads back as the same tokens."""
    folder = small_model(name)
    size = folder.config.get("text_config", folder.config)["vocab_size"]
    vocabulary = {letters(token): token for token in range(size)}
    folder.files["tokenizer.json"] = {
        "decoder": {"type": "Fuse"},
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }
    mark = letters(0)
    return with_template(folder, "{% for m in messages %}" + mark + turn + "{% endfor %}" + mark)


SAMPLING = ["-n", 20, "--ignore-eos", "--seed", 5, "--repetition-penalty", 1.2, "--json", "--logprobs", 3]
FIRST, SECOND = letters(*range(1, 15)), letters(7, 3, 9)


def two_turns(treadle, folder, *options):
    """Two replies at a terminal, of which the second has every bit of a cold run."""
    with Chat(treadle, folder, *SAMPLING, *options) as chat:
        first, second = chat.ask_json(FIRST), chat.ask_json(SECOND)
        chat.type(CTRL_D)
        assert chat.finish() == 0
    turns = [("user", FIRST), ("assistant", first["text"]), ("user", SECOND)]
    request = {"messages": [{"role": role, "content": content} for role, content in turns]}
    prompt = treadle.output("template", folder, "-f", "-", stdin=json.dumps(request))
    assert second | {"cached_tokens": 0} == treadle.json("run", folder, "--raw", "-p", prompt, *SAMPLING)
    return first, second


@pytest.mark.parametrize("name", ["llama", "gemma3", "mamba", "qwen3_5"])
def test_a_second_turn_computes_only_its_new_tokens(treadle, tmp_path, name):
    folder = lettered_model(name, "{{ m.content }}").save(tmp_path)
    first, second = two_turns(treadle, folder, "--chunk", 1, "--trace", tmp_path / "trace.json")
    # The last token of a reply is chosen, but not computed.
    assert second["cached_tokens"] == len(first["prompt_tokens"]) + len(first["tokens"]) - 1

    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    # Each step looks up the embedding of its one token.
    steps = sum(event["name"] == "take_rows" for event in events)
    assert steps == len(second["prompt_tokens"]) + len(second["tokens"]) - 1


def test_a_template_that_rewrites_a_reply_keeps_the_cache_up_to_there(treadle, tmp_path):
    turn = "{{ m.content[:5] if m.role == 'assistant' else m.content }}"
    first, second = two_turns(treadle, lettered_model("llama", turn).save(tmp_path))
    assert first["tokens"][5] != 0
    assert second["cached_tokens"] == len(first["prompt_tokens"]) + 5
