// The answer to the question in the address: its fragment, its age, and its CSV.

import { currentQuestion } from "./address.js";
import { get, QUESTION_MS, RequestError } from "./api.js";
import { byId, element, setChildren } from "./dom.js";
import { inOwnWords, whatIsLacking } from "./messages.js";

/** An answer that is this much older than the server's refresh interval is marked as old. */
const GRACE_SECONDS = 10;

/** The fragment on the page, if there is one, with what `get` said of it. */
let shown = null;

/** Why the server or the store cannot be relied on just now, if it cannot. */
let outage = null;

/** Shows a message in place of an answer. The state is `loading`, `empty` or `error`. */
export function showMessage(state, title, ...detail) {
  const role = state === "error" ? "alert" : "status";
  const message = element("p", { class: "message", role }, element("b", {}, title), ...detail);
  setChildren(byId("result"), message);
  byId("result").dataset.state = state;
  shown = null;
  drawStatus();
}

export function setOutage(message) {
  outage = message;
  drawStatus();
}

export async function refreshAnswer(store, signal) {
  const question = currentQuestion(store);
  const lack = whatIsLacking(question, store);
  if (lack) return showMessage("empty", lack.title, ...lack.detail);

  const path = `${question.view}?${question.query}`;
  try {
    const answer = await get(`${path}&format=html`, QUESTION_MS, signal);
    if (answer.text !== shown?.text) showFragment(answer.text);
    shown = { ...answer, dueAfter: store.refresh_seconds + GRACE_SECONDS };
    if (answer.isStale) shown.trouble = "The store is not answering.";
    byId("download").href = `api/${path}&format=csv`;
    byId("download").download = `${question.view}.csv`;
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    const cause = inOwnWords(error.message, question.view);
    // Figures that were right stay, marked as old. A question that is wrong has none.
    if (error.status === 400) showMessage("error", "This cannot be answered", cause);
    else if (shown) shown.trouble = cause;
    else showMessage("error", "No answer", cause);
  }
  drawStatus();
}

/** Replaces the fragment, and keeps the reader's place and focus in its tables. */
function showFragment(html) {
  const result = byId("result");
  const tables = () => [...result.querySelectorAll(".scroll")];
  const places = tables().map((table) => ({ left: table.scrollLeft, top: table.scrollTop }));
  const focused = tables().indexOf(document.activeElement);
  result.innerHTML = html;
  result.dataset.state = "ready";
  for (const [index, table] of tables().entries()) table.scrollTo(places[index] ?? {});
  tables()[focused]?.focus({ preventScroll: true });
}

/** Shows the answer's age, and whatever keeps it from being current. */
export function drawStatus() {
  const seconds = shown ? Math.max(0, Math.round((Date.now() - shown.computedAt) / 1000)) : 0;
  const overdue =
    shown && seconds > shown.dueAfter ? "The server is behind with this answer." : null;
  const trouble = outage ?? shown?.trouble ?? overdue;
  const consequence = shown ? " What is shown may be out of date." : "";
  setChildren(byId("trouble"), trouble ? `${trouble}${consequence}` : "");
  byId("trouble").classList.toggle("warning", Boolean(trouble));

  const age = seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
  byId("age").textContent = shown ? `Computed ${age} ago` : "";
  byId("age").classList.toggle("stale", Boolean(trouble));
  byId("download").hidden = !shown;
}

/** Fetches the CSV and then saves it, since a plain link could not carry the token. */
export async function download(link) {
  const name = link.download;
  try {
    const { text } = await get(link.getAttribute("href").slice("api/".length), QUESTION_MS);
    const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), QUESTION_MS);
    setChildren(byId("download-failure"));
  } catch (error) {
    setChildren(byId("download-failure"), `The download failed. ${error.message}`);
  }
}
