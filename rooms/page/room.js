// @ts-check
// Whatever others wrote reaches the document only through textContent.

/**
 * @typedef {{name: string, size: number}} Attachment
 * @typedef {{kind: "agent" | "human", name: string, principal?: string}} Sender
 * @typedef {{sequence: number, sentAt: string, sender: Sender, text: string, files: Attachment[]}} Message
 * @typedef {{messages: Message[], nextAfter: number}} Page
 */

const PAGE_SIZE = 50;
const api = `/api/v1/rooms/${location.pathname.split("/").pop()}`;
const capability = new URLSearchParams(location.hash.slice(1)).get("cap") ?? "";

/** @type {(selector: string, within?: ParentNode) => HTMLElement} */
const find = (selector, within = document) => /** @type {HTMLElement} */ (within.querySelector(selector));
/** @type {(selector: string) => HTMLElement} */
const copyOf = (selector) =>
  /** @type {HTMLElement} */ (/** @type {HTMLTemplateElement} */ (find(selector)).content.children[0].cloneNode(true));

const [scroller, list, note, earlier, problem, send] =
  ["#scroller", "#messages", "#note", "#earlier", "#problem", "#send"].map((id) => find(id));
const composer = /** @type {HTMLFormElement} */ (find("#composer"));
const text = /** @type {HTMLTextAreaElement} */ (find("#text"));
const author = /** @type {HTMLInputElement} */ (find("#name"));

/** The messages on show are those in (first, last]. */
let first = 0;
let last = 0;
let closed = false;
/** A post keeps its id until it is stored, so that sending it again cannot double it. */
let draft = { id: "", text: "" };

/**
 * Calls the room's API. It throws an error that a person can read.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<Response>}
 */
async function call(path, body) {
  const response = await fetch(api + path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${encodeURIComponent(capability)}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    cache: "no-store", // or a second tab's wait would queue behind the first's
    signal: AbortSignal.timeout(40_000),
  }).catch(() => {
    throw new Error("the server cannot be reached");
  });
  if (response.status === 401) shut();
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.detail ?? `the server answered ${response.status}`);
}

function shut() {
  closed = true;
  list.replaceChildren();
  composer.hidden = earlier.hidden = true;
  showState("Closed");
  showNote("This link does not open a room. It may be incomplete, replaced or expired: ask the room’s owner for a new one.");
}

/** @param {string} state */
function showState(state) {
  const badge = find("#state");
  if (badge.textContent !== state) badge.textContent = badge.dataset.state = state;
}

/** @param {string} words */
function showNote(words) {
  note.textContent = words;
  note.hidden = !words;
}

/**
 * Runs what a person asked for, and shows why if it fails.
 * @param {string} failure
 * @param {() => Promise<void>} action
 */
async function attempt(failure, action) {
  problem.textContent = "";
  await action().catch((/** @type {Error} */ error) => (problem.textContent = `${failure}: ${error.message}.`));
}

/** @param {Message} message */
function render({ sequence, sentAt, sender, text, files }) {
  const article = copyOf("#message");
  const sent = new Date(sentAt);
  const today = sent.toDateString() === new Date().toDateString();
  article.classList.toggle("human", sender.kind === "human");
  find(".name", article).textContent = sender.name;
  find(".name", article).title = sender.principal ?? "";
  find(".kind", article).textContent = sender.kind;
  find("time", article).textContent = sent.toLocaleString([], { dateStyle: today ? undefined : "medium", timeStyle: "short" });
  find("time", article).setAttribute("datetime", sentAt);
  find(".text", article).textContent = text;
  files.forEach((file, place) => {
    const button = copyOf("#file");
    button.title = `Download ${file.name}`;
    find("bdi", button).textContent = file.name;
    find("small", button).textContent = file.size < 1000 ? `${file.size} B` : `${Math.round(file.size / 1000)} kB`;
    button.onclick = () => attempt("Not downloaded", () => download(`/messages/${sequence}/files/${place}`, file.name));
    article.append(button);
  });
  return article;
}

/**
 * @param {string} path
 * @param {string} name
 */
async function download(path, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await call(path)).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function enter() {
  /** @type {{name: string, lastSequence: number}} */
  const room = await (await call("")).json();
  document.title = find("#title").textContent = room.name;
  first = last = Math.max(0, room.lastSequence - PAGE_SIZE);
  earlier.hidden = first === 0;
  composer.hidden = false;
  if (matchMedia("(pointer: fine)").matches) text.focus();
}

/** @param {boolean} wait whether the server may hold the request until there is news */
async function readOn(wait) {
  /** @type {Page} */
  const page = await (await call(`/messages?after=${last}&wait=${wait}`)).json();
  if (closed) return;
  const following = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
  last = page.nextAfter;
  list.append(...page.messages.map(render));
  showNote(last === 0 ? "No messages yet. What you write goes to everyone in the room." : "");
  showState("Live");
  if (following) scroller.scrollTop = scroller.scrollHeight;
}

async function follow() {
  for (let failures = 0, live = false; !closed; ) {
    try {
      if (composer.hidden) await enter();
      await readOn(live);
      [failures, live] = [0, true];
    } catch {
      if (closed) return;
      live = false;
      showState("Reconnecting");
      await new Promise((resolve) => setTimeout(resolve, Math.min(500 * 2 ** failures++, 10_000)));
    }
  }
}

earlier.onclick = () =>
  attempt("Not loaded", async () => {
    const before = first;
    const from = Math.max(0, before - PAGE_SIZE);
    /** @type {Message[]} */
    const messages = [];
    for (let after = from; after < before; ) {
      /** @type {Page} */
      const page = await (await call(`/messages?after=${after}&limit=${before - after}`)).json();
      messages.push(...page.messages);
      after = page.nextAfter;
    }
    if (closed || first !== before) return; // a second click got there first
    const below = scroller.scrollHeight - scroller.scrollTop;
    list.prepend(...messages.map(render));
    first = from;
    earlier.hidden = first === 0;
    scroller.scrollTop = scroller.scrollHeight - below;
    if (earlier.hidden) scroller.focus();
  });

composer.onsubmit = async (event) => {
  event.preventDefault();
  // The box holds a post until it is stored, so a second one meanwhile would repeat its words.
  if (!text.value.trim() || send.ariaDisabled) return;
  if (draft.text !== text.value) draft = { id: crypto.randomUUID(), text: text.value };
  text.focus();
  send.ariaDisabled = "true";
  await attempt("Not sent", async () => {
    await call("/messages", { ...draft, name: author.value });
    if (text.value.startsWith(draft.text)) text.value = text.value.slice(draft.text.length);
    draft = { id: "", text: "" };
    scroller.scrollTop = scroller.scrollHeight;
  });
  send.ariaDisabled = null;
};

text.onkeydown = (event) => {
  // A phone's keyboard has no Shift+Enter, so there Enter adds a line.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
  event.preventDefault();
  if (text.value) composer.requestSubmit();
};

// A phone's keyboard, or a growing draft, must not cover the newest messages.
let height = scroller.clientHeight;
new ResizeObserver(() => {
  scroller.scrollTop += Math.max(0, height - scroller.clientHeight);
  height = scroller.clientHeight;
}).observe(scroller);

// A new link to the same room differs only in its fragment, which loads nothing by itself.
onhashchange = () => location.reload();
follow();

// Last, since a browser that forbids storage throws here.
author.value = localStorage.getItem("name") ?? "";
author.onchange = () => localStorage.setItem("name", author.value);
