"""The chat page in Chromium. Its files always come from `treadle serve`; most replies come from a mock."""

import re
import shutil
import threading

import pytest
from mock_completions import MockCompletions, delta, usage
from model_folders import scripted_model
from servers import PATIENCE, Server

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=PATIENCE * 1000)

MARKUP = '<img src="x" onerror="document.title = 1"><script>document.title = 2</script></div><b>bold</b> &amp;'


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or pytest.skip("chromium is not installed")
    offline = ["--disable-background-networking", "--no-proxy-server"]
    offline.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=offline, timeout=PATIENCE * 1000)


@pytest.fixture
def page(browser):
    """Whatever a test does, no script may fail."""
    page = browser.new_page()
    page.set_default_timeout(PATIENCE * 1000)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    yield page
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return scripted_model().save(tmp_path_factory.mktemp("page") / "model")


@pytest.fixture(scope="module")
def server(treadle, folder):
    with Server(treadle, f"first={folder}", f"<b>second={folder}") as started:
        yield started


@pytest.fixture
def mock(server):
    """Passes each GET on to the server."""

    def relay(get):
        answer = server.ask(get.path)
        get.reply(answer.status, dict(answer.headers), answer.body)

    with MockCompletions() as made:
        made.on_get = relay
        made.on_post = reply_of(delta(content="Hello."))
        yield made


@pytest.fixture
def chat(page, mock):
    page.goto(mock.url)
    expect(page.locator("#model-name")).to_have_text("first")
    return page


def reply_of(*chunks, finish_reason="stop"):
    return lambda post: post.stream(*chunks, delta(finish_reason), usage(3, 7), "[DONE]")


def say(page, text):
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


def await_replies(page, count):
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    assert page.locator(".reply[aria-busy=false]").count() == count, page.locator("#error").text_content()


def turns(post):
    return [(message["role"], message["content"]) for message in post.body["messages"]]


def test_a_reply_streams_with_its_reasoning_apart(chat, mock):
    go_on = threading.Event()

    def answer(post):
        # The first write ends inside a character.
        event = 'data: {"choices": [{"delta": {"content": "🧵"}}]}\n\n'.encode()
        cut = event.index("🧵".encode()) + 2
        post.stream(delta(reasoning_content="Let me see."), delta(content="One "), event[:cut])
        go_on.wait(PATIENCE)
        reply_of(event[cut:], finish_reason="length")(post)

    mock.on_post = answer
    say(chat, "Hi")
    expect(chat.locator(".content")).to_have_text("One")
    expect(chat.get_by_role("button", name="Stop")).to_be_visible()
    go_on.set()
    await_replies(chat, 1)
    assert chat.locator(".content").inner_text() == "One 🧵"
    assert chat.locator(".reasoning").inner_text() == "Let me see."
    assert re.fullmatch(r"7 tokens · [\d.]+ tokens/s · Cut off at the token limit", chat.locator("footer").inner_text())


def test_markup_stays_text(chat, mock):
    mock.on_post = lambda post: post.stream(
        delta(reasoning_content=MARKUP), delta(content=MARKUP), {"error": {"message": MARKUP}}
    )
    say(chat, MARKUP)
    await_replies(chat, 1)
    for place in (".question", ".reasoning", ".content", "#error"):
        assert chat.locator(place).text_content() == MARKUP
    assert chat.locator("body :is(img, script, b)").count() == 0
    assert chat.title() == "treadle"


def test_the_page_loads_only_its_own_files_and_its_policy_holds(page, mock):
    asked, messages = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    policy = page.goto(mock.url).headers["content-security-policy"]
    say(page, "Hi")
    await_replies(page, 1)
    assert asked and all(url.startswith(f"{mock.url}/") for url in asked)
    assert not messages
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy

    with pytest.raises(playwright.Error, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>'")
    with MockCompletions() as other, pytest.raises(playwright.Error, match="Failed to fetch"):
        page.evaluate("url => fetch(url, {mode: 'no-cors'})", other.url)


@pytest.mark.parametrize("by_key", [False, True])
def test_stopping_closes_the_connection_and_keeps_the_text(chat, mock, by_key):
    left = threading.Event()
    mock.on_post = lambda post: (post.stream(delta(content="Part")), post.wait_for_client_to_leave(), left.set())
    say(chat, "Hi")
    expect(chat.locator(".content")).to_have_text("Part")
    chat.keyboard.press("Escape") if by_key else chat.get_by_role("button", name="Stop").click()
    expect(chat.locator("footer")).to_have_text("Stopped")
    assert left.wait(PATIENCE)

    mock.on_post = reply_of()
    say(chat, "More")
    await_replies(chat, 2)
    assert turns(mock.posts[1]) == [("user", "Hi"), ("assistant", "Part"), ("user", "More")]


def test_a_new_chat_drops_the_reply_in_progress(chat, mock):
    mock.on_post = lambda post: (post.stream(delta(content="Part")), post.wait_for_client_to_leave())
    say(chat, "Hi")
    expect(chat.locator(".content")).to_have_text("Part")
    chat.get_by_role("button", name="New chat").click()
    expect(chat.get_by_role("button", name="Send")).to_be_visible()
    mock.on_post = reply_of()
    say(chat, "Again")
    await_replies(chat, 1)
    assert turns(mock.posts[1]) == [("user", "Again")]


def test_settings_are_checked_sent_and_remembered(chat, mock):
    chat.get_by_role("button", name="Settings").click()
    chat.get_by_label("Model").select_option("<b>second")
    for label, value in {"System prompt": "Be brief.", "Temperature": "0", "Max tokens": "0", "API key": "k3y"}.items():
        chat.get_by_label(label).fill(value)
    say(chat, "Hi")
    expect(chat.get_by_label("Max tokens")).to_be_focused()
    chat.get_by_label("Max tokens").fill("9")

    chat.reload()
    expect(chat.locator("#model-name")).to_have_text("<b>second")
    say(chat, "Hi")
    await_replies(chat, 1)
    (post,) = mock.posts
    assert turns(post) == [("system", "Be brief."), ("user", "Hi")]
    assert (post.body["model"], post.body["temperature"], post.body["max_tokens"]) == ("<b>second", 0, 9)
    assert post.headers["Authorization"] == "Bearer k3y"
    assert "k3y" not in chat.evaluate("JSON.stringify(localStorage)")


def test_errors_are_shown_and_lose_no_text(chat, mock):
    mock.on_post = lambda post: post.refuse(400, "the prompt is too long")
    say(chat, "Hi")
    expect(chat.get_by_role("alert")).to_have_text("the prompt is too long")
    expect(chat.get_by_label("Message")).to_have_value("Hi")

    mock.on_post = lambda post: post.stream(delta(content="Part"))
    chat.keyboard.press("Enter")
    expect(chat.get_by_role("alert")).to_contain_text("closed before the reply was complete")
    assert chat.locator("footer").inner_text() == "Incomplete"
    assert turns(mock.posts[1]) == [("user", "Hi")]


def test_the_keyboard_is_enough(chat, mock):
    expect(chat.get_by_label("Message")).to_be_focused()
    for key in ("a", "Shift+Enter", "b", "Tab", "Enter"):
        chat.keyboard.press(key)
    await_replies(chat, 1)
    assert turns(mock.posts[0]) == [("user", "a\nb")]
    for key in ("Shift+Tab", "Shift+Tab", "Shift+Tab", "Enter", "Tab"):
        chat.keyboard.press(key)
    expect(chat.get_by_label("Model")).to_be_focused()


def test_it_fits_a_phone_in_light_and_dark(chat, mock):
    chat.set_viewport_size({"width": 320, "height": 568})
    mock.on_post = reply_of(delta(content="w" * 3000))
    chat.get_by_role("button", name="Settings").click()
    say(chat, "Hi")
    await_replies(chat, 1)
    for place in ("footer", "#send", "#show-settings", "[name=key]"):
        expect(chat.locator(place)).to_be_in_viewport(ratio=0.95)
    for place in ("html", "main"):
        assert chat.locator(place).evaluate("element => element.scrollWidth") <= 320

    for scheme in ("light", "dark"):
        chat.emulate_media(color_scheme=scheme)
        colours = chat.evaluate("['backgroundColor', 'color'].map(name => getComputedStyle(document.body)[name])")
        paper, ink = (sum(map(int, re.findall(r"\d+", colour))) for colour in colours)
        assert (paper - ink if scheme == "light" else ink - paper) > 500


def test_a_real_model_answers_once_the_key_is_given(treadle, hub_folder, page):
    with Server(treadle, hub_folder("HuggingFaceTB/SmolLM2-135M-Instruct"), "-c", 256, "--api-key", "key") as server:
        page.goto(server.url)
        expect(page.get_by_role("alert")).to_contain_text("key")
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type("key")
        page.get_by_label("Temperature").fill("0")
        page.get_by_label("Max tokens").fill("12")
        expect(page.get_by_role("alert")).to_be_hidden()
        say(page, "What is the capital of France?")
        await_replies(page, 1)
        assert "Paris" in page.locator(".content").inner_text()
        assert "tokens/s" in page.locator("footer").inner_text()
