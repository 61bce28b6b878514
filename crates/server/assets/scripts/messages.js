// What the dashboard says in place of an answer, and how it rewords what the server says.

import { token } from "./api.js";
import { element } from "./dom.js";
import { labelOf } from "./views.js";

/** The example's time is fixed, so that the command does not change while it is being copied. */
const OPENED_AT = new Date().toISOString().replace(/\.\d+/, "");

const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const command = (text) => element("code", {}, text);
const shellQuote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** The API spells a parameter as its flag. This names the control instead. */
export function inOwnWords(message, view) {
  const control = (name) => `“${labelOf(name, view)}”`;
  const invalid = /^invalid value '(.*)' for '--([a-z-]+)[^']*': (.*)$/s.exec(message);
  if (invalid) {
    const [, value, name, cause] = invalid;
    return `${control(name)} cannot be ${value || "blank"}: ${cause}`;
  }
  // Text in double quotes is the user's own, and is matched only so that it is passed over.
  const quotedOrFlag = /"(?:[^"\\]|\\.)*"| \(--max-cells\)|'?--([a-z-]+)(?: <[^>]*>)?'?/g;
  const reword = (whole, name) => {
    if (whole.startsWith('"')) return whole;
    if (name === undefined) return "";
    return labelOf(name, view) ? control(name) : whole;
  };
  return capitalize(message.replace(quotedOrFlag, reword));
}

/** A note on the store, with each command in it set apart so that it can be copied. */
export function storeNote(note) {
  const parts = capitalize(note).split("`");
  const marked = parts.map((part, index) => (index % 2 === 1 ? command(part) : part));
  return element("p", { class: "warning" }, ...marked);
}

/** Says what is needed before the question can be asked, if anything is. */
export function whatIsLacking({ view, query }, store) {
  if (!store.first_day) return { title: "No events yet", detail: firstSteps(store) };
  if (view === "funnel" && !query.has("step")) {
    const advice =
      store.events.length > 0
        ? "Pick its events, in order, above."
        : "This store has no event names to make them of.";
    return { title: "A funnel needs steps", detail: [advice] };
  }
  if (view === "ab" && !query.has("by")) {
    const advice =
      Object.keys(store.segments).length > 0
        ? "Pick the column that holds them, above."
        : "This store has no segment column to hold them.";
    return { title: "An A/B test needs variants", detail: [advice] };
  }
  return null;
}

function firstSteps(store) {
  const demo = [
    "To look around an invented shop first, start a second server:",
    command("cohortkit serve --demo --listen 0"),
  ];
  if (store.read_only) return ["This server only reads, so events must come by another. ", ...demo];

  const event = JSON.stringify({ user: "ada", time: OPENED_AT, event: "signup" });
  const url = shellQuote(new URL("api/events", location).href);
  const header = token.get() ? ' -H "Authorization: Bearer $COHORTKIT_TOKEN"' : "";
  const setUp = token.get() ? ", with the token in COHORTKIT_TOKEN" : "";
  return [
    `Post one${setUp}, and it will appear here:`,
    command(`curl ${url}${header} -d ${shellQuote(event)}`),
    ...demo,
  ];
}
