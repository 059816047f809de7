const refreshMillis = 2000;

/**
 * Makes a node like another in place, which keeps the focus, typed text and open payloads.
 * @param {ChildNode} shown
 * @param {ChildNode} fresh
 */
function patch(shown, fresh) {
  if (shown.nodeName !== fresh.nodeName) return shown.replaceWith(fresh);
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const old = [...shown.childNodes];
  const wanted = [...fresh.childNodes];
  wanted.forEach((node, i) => (old[i] ? patch(old[i], node) : shown.append(node)));
  old.slice(wanted.length).forEach((node) => node.remove());
}

/** @param {Element} live */
async function refresh(live) {
  if (!document.hidden) {
    const html = await fetch(location.href, { signal: AbortSignal.timeout(10_000) })
      .then((reply) => reply.text())
      .catch(() => "");
    const fresh = new DOMParser().parseFromString(html, "text/html").querySelector("[data-live]");
    if (fresh) patch(live, fresh);
    document.querySelector("#stale")?.toggleAttribute("hidden", Boolean(fresh));
  }
  setTimeout(refresh, refreshMillis, live);
}

/** A link carries the token after its #, which no server sees. */
function logInFromLink() {
  const form = /** @type {HTMLFormElement | null} */ (document.querySelector("#login"));
  if (!form || !location.hash) return;
  form.token.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  form.submit();
}

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
addEventListener("hashchange", logInFromLink);
logInFromLink();

const live = document.querySelector("[data-live]");
if (live) setTimeout(refresh, refreshMillis, live);
