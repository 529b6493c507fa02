// Whatever a user, a model or the server wrote enters the page as a text node, and never as markup.

import { ServerError, chatModels, streamChat } from "./api.js";

const byId = (id) => document.getElementById(id);
const settings = byId("settings").elements;
const message = byId("message");

/** The turns so far, without the system prompt. */
let turns = [];
/** Stops the reply in progress, if there is one. */
let stopper = null;

/** The key is forgotten with the tab. A browser may also refuse to store anything. */
function useStorage(field, action) {
  try {
    action(field === settings.key ? sessionStorage : localStorage, `treadle.${field.name}`);
  } catch {}
}

const save = (field) => useStorage(field, (storage, name) => storage.setItem(name, field.value));
const restore = (field) => useStorage(field, (storage, name) => (field.value = storage.getItem(name) ?? field.value));

function showSettings(shown) {
  byId("settings").hidden = !shown;
  byId("show-settings").setAttribute("aria-expanded", shown);
}

function showError(error) {
  byId("error").textContent = error instanceof ServerError ? error.message : `The request failed: ${error.message}`;
  if (error.status !== 401) return;
  showSettings(true);
  settings.key.focus();
}

function showModel() {
  byId("model-name").textContent = settings.model.value;
}

async function listModels() {
  try {
    const names = await chatModels(settings.key.value);
    settings.model.replaceChildren(...names.map((name) => new Option(name, name)));
    restore(settings.model);
    settings.model.selectedIndex = Math.max(settings.model.selectedIndex, 0);
    showModel();
    byId("error").textContent = names.length ? "" : "This server has no model that writes text.";
  } catch (error) {
    showError(error);
  }
}

function addToLog(template) {
  return byId("log").appendChild(byId(template).content.firstElementChild.cloneNode(true));
}

/** Keeps the end of the conversation in view through a change, unless the reader has scrolled away from it. */
function following(change) {
  const scroller = byId("scroller");
  const wasAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  change();
  if (wasAtEnd) scroller.scrollTop = scroller.scrollHeight;
}

/** One reply in the conversation, from its first chunk to its last. */
class Reply {
  element = addToLog("reply");
  content = this.element.querySelector(".content").appendChild(new Text());
  reasoning = this.element.querySelector(".reasoning").appendChild(new Text());
  footer = this.element.querySelector("footer");
  finishReason = null;
  firstTokenAt = null;

  get isEmpty() {
    return this.content.length + this.reasoning.length === 0;
  }

  get turn() {
    return { role: "assistant", content: this.content.data, reasoning_content: this.reasoning.data || undefined };
  }

  add({ choices: [choice], usage }) {
    this.content.appendData(choice?.delta.content ?? "");
    this.reasoning.appendData(choice?.delta.reasoning_content ?? "");
    this.element.querySelector("details").hidden = this.reasoning.length === 0;
    this.finishReason ??= choice?.finish_reason;
    if (!this.isEmpty) this.firstTokenAt ??= performance.now();
    if (usage) this.showSpeed(usage.completion_tokens);
  }

  /** The server counts the tokens, since a chunk may hold several. The first one's wait is the prompt's. */
  showSpeed(tokens) {
    this.note(tokens === 1 ? "1 token" : `${tokens} tokens`);
    const seconds = this.isEmpty ? 0 : (performance.now() - this.firstTokenAt) / 1000;
    if (tokens > 1 && seconds > 0) this.note(`${((tokens - 1) / seconds).toFixed(1)} tokens/s`);
    if (this.finishReason === "length") this.note("Cut off at the token limit");
  }

  note(text) {
    this.footer.append(this.footer.hasChildNodes() ? ` · ${text}` : text);
  }
}

function requestFor(conversation) {
  const numberIn = (field) => (field.value === "" ? undefined : field.valueAsNumber);
  const system = settings.system.value.trim() ? [{ role: "system", content: settings.system.value }] : [];
  return {
    model: settings.model.value || undefined,
    messages: [...system, ...conversation],
    temperature: numberIn(settings.temperature),
    max_tokens: numberIn(settings.max_tokens),
  };
}

async function ask(text) {
  // "New chat" replaces the array, so that a reply which it stops cannot join the new conversation.
  const conversation = turns;
  const turn = { role: "user", content: text };
  const question = addToLog("question");
  question.textContent = text;
  const reply = new Reply();
  reply.element.scrollIntoView();
  byId("error").textContent = "";
  byId("send").textContent = "Stop";
  stopper = new AbortController();
  let completed = false;
  try {
    for await (const chunk of streamChat(requestFor([...conversation, turn]), settings.key.value, stopper.signal)) {
      following(() => reply.add(chunk));
    }
    completed = true;
  } catch (error) {
    following(() => reply.note(stopper.signal.aborted ? "Stopped" : "Incomplete"));
    if (!stopper.signal.aborted) showError(error);
    stopper.abort();
  }
  stopper = null;
  byId("send").textContent = "Send";
  reply.element.setAttribute("aria-busy", false);

  if (completed || !reply.isEmpty) {
    conversation.push(turn, reply.turn);
  } else if (conversation === turns) {
    // Nothing came of the message, so it goes back to be sent again.
    question.remove();
    reply.element.remove();
    message.value = message.value ? `${text}\n${message.value}` : text;
  }
}

function send() {
  if (stopper || !message.value.trim()) return;
  if (!byId("settings").checkValidity()) {
    showSettings(true);
    byId("settings").reportValidity();
    return;
  }
  const text = message.value;
  message.value = "";
  ask(text);
}

byId("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  if (stopper) stopper.abort();
  else send();
});

message.addEventListener("keydown", (event) => {
  // An input method takes Enter to choose a word.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  send();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.isComposing) stopper?.abort();
});

byId("new-chat").addEventListener("click", () => {
  stopper?.abort();
  turns = [];
  byId("log").replaceChildren();
  byId("error").textContent = "";
  message.focus();
});

byId("show-settings").addEventListener("click", () => showSettings(byId("settings").hidden));
byId("settings").addEventListener("input", (event) => save(event.target));
settings.model.addEventListener("change", showModel);
settings.key.addEventListener("change", listModels);

for (const field of settings) restore(field);
listModels();
