// The address is the whole state: `view`, then the parameters of that question in the API.
// Users' text is only ever set as text, or comes in fragments that the server has escaped.

const POLL_MS = 2000;
const VIEWS = {
  retention: { period: "week", fields: ["start-event", "return-event", "mode", "offsets"] },
  active: { period: "day", fields: ["did", "window"] },
  lifecycle: { period: "week", fields: ["did", "start-event"] },
  funnel: { period: "day", fields: ["step", "within"] },
  ab: { period: "day", fields: ["control", "return-event", "offsets"] },
};
// These stay as they are from one view to the next.
const SHARED = ["where", "from", "to"];

const $ = (id) => document.getElementById(id);
let store; // What /api/store last said.
let shown; // The fragment on the page, when it was computed, and what keeps it from being refreshed.
let round = new AbortController();
let timer;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function get(path, signal) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`api/${path}`, { headers, signal }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const text = await response.text();
  signal.throwIfAborted();
  if (!response.ok) {
    const isOurs = response.headers.get("content-type") === "application/json";
    const cause = isOurs ? JSON.parse(text).error : `The server answered ${response.status}.`;
    throw Object.assign(new Error(cause), { status: response.status });
  }
  const isStale = response.headers.get("cohortkit-cache") === "stale";
  return { text, isStale, computed: Date.now() - 1000 * response.headers.get("age") };
}

// The view and its parameters, with a default for those that the address leaves out.
function question() {
  const query = new URLSearchParams(location.search);
  const view = Object.hasOwn(VIEWS, query.get("view")) ? query.get("view") : "retention";
  query.delete("view");
  // Each step has its own parameter, so that a name may hold a comma. A list is one CSV record.
  const items = (list) => [...list.matchAll(/"((?:[^"]|"")*)"|[^,]+/g)].map(([whole, quoted]) => quoted?.replaceAll('""', '"') ?? whole);
  query.getAll("steps").flatMap(items).forEach((step) => query.append("step", step));
  query.delete("steps");
  const usual = (name, value) => value && !query.has(name) && query.set(name, value);
  const { period } = VIEWS[view];
  usual("period", store.periods.includes(period) ? period : store.periods[0]);
  if (view === "active" && query.get("period") === "day") usual("window", "1,7,30");
  if (view === "ab") usual("by", Object.keys(store.segments).find((name) => /variant|experiment/i.test(name)));
  return { view, query };
}

function drawControls() {
  const { view, query } = question();
  const label = (text, control) => element("label", {}, text, control);
  const input = (text, name, type, placeholder = "") =>
    label(text, element("input", { name, type, placeholder, value: query.getAll(name).join(",") }));
  const select = (text, name, values, blank, value = query.get(name) ?? "") => {
    const options = [...new Set([...(blank ? [""] : []), ...values, ...(value ? [value] : [])])];
    const option = (it) => element("option", { value: it, selected: it === value }, it || blank);
    return label(text, element("select", { name, ariaLabel: text }, ...options.map(option)));
  };
  // One picker for each value that is chosen, and one for a further value.
  const several = (name, values, describe) =>
    [...query.getAll(name), ""].map((value, at) => {
      const [text, blank] = describe(at);
      return select(text, name, values, blank, value);
    });
  const columns = Object.keys(store.segments);
  const filtersWith = (operator) => columns.flatMap((column) => store.segments[column].map((value) => column + operator + value));
  const filters = ["=", "!="].flatMap(filtersWith);
  const anyOf = (text, name) => (store.events.length ? several(name, store.events, (at) => (at ? ["Or", "Nothing else"] : [text, "Any event"])) : []);
  const event = (text, name) => (store.events.length ? select(text, name, store.events, "Any event") : []);
  const own = {
    "start-event": () => event("Joins with", "start-event"),
    "return-event": () => anyOf("Returns with", "return-event"),
    did: () => anyOf("Active with", "did"),
    mode: () => select("Counts", "mode", ["on", "on-or-after"]),
    offsets: () => input("Offsets", "offsets", "text", view === "ab" ? "1,7,30" : "All"),
    window: () => input("Windows", "window", "text", "1"),
    step: () => several("step", store.events, (at) => [`Step ${at + 1}`, "None"]),
    within: () => input("Within", "within", "text", "7, or 24h"),
    control: () => select("Control", "control", columns.includes(query.get("by")) ? store.segments[query.get("by")] : [], "Automatic"),
  };
  const segments = [
    view === "ab" ? select("Variants", "by", columns, "Choose") : select("Segment by", "by", columns, "Nothing"),
    ...several("where", filters, (at) => (at ? ["And", "Anything"] : ["Where", "Everyone"])),
  ];
  const controls = [
    select("Period", "period", store.periods),
    ...(columns.length ? segments : []),
    ...VIEWS[view].fields.flatMap((name) => own[name]()),
    input("From", "from", "date"),
    input("To", "to", "date"),
  ];
  const form = $("controls");
  const focused = [...form.elements].indexOf(document.activeElement);
  form.replaceChildren(...controls);
  form.elements[focused]?.focus();
  form.hidden = !store.first_day;
  for (const link of document.querySelectorAll("nav a")) {
    const kept = [...query].filter(([name]) => SHARED.includes(name));
    link.search = new URLSearchParams([["view", link.dataset.view], ...kept]);
    link.ariaCurrent = link.dataset.view === view ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · cohortkit`;
  }
}

function say(state, title, ...detail) {
  const message = element("p", { className: "message", role: state === "error" ? "alert" : "status" }, element("b", {}, title), ...detail);
  // Said again, it would be read out again, and lose its selection.
  if (!message.isEqualNode($("result").firstChild)) $("result").replaceChildren(message);
  $("result").dataset.state = state;
  shown = undefined;
  drawAge();
}

function drawAge() {
  const seconds = Math.max(0, Math.round((Date.now() - shown?.computed) / 1000));
  const age = seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
  $("age").textContent = shown ? `${shown.trouble ?? ""} Computed ${age} ago` : "";
  $("age").classList.toggle("stale", Boolean(shown?.trouble));
}

async function drawAnswer(signal) {
  const { view, query } = question();
  if (!store.first_day) {
    const event = JSON.stringify({ user: "ada", time: new Date().toISOString().slice(0, 10), event: "signup" });
    const token = sessionStorage.getItem("token") ? ' -H "Authorization: Bearer $COHORTKIT_TOKEN"' : "";
    const example = `curl ${new URL("api/events", location)}${token} -d '${event}'`;
    return say("empty", "No events yet", "Post one, and it will appear here.", element("code", {}, example));
  }
  if (view === "funnel" && !query.has("step")) {
    const advice = store.events.length ? "Pick its events, in order, above." : "This store has no event names to make them of.";
    return say("empty", "A funnel needs steps", advice);
  }
  if (view === "ab" && !query.has("by")) {
    const advice = Object.keys(store.segments).length ? "Pick the column that holds them, above." : "This store has no segment column to hold them.";
    return say("empty", "An A/B test needs variants", advice);
  }
  query.set("format", "html");
  const answer = await get(`${view}?${query}`, signal);
  if (answer.text !== shown?.text) {
    const tables = () => [...$("result").querySelectorAll(".scroll")];
    const places = tables().map((table) => [table.scrollLeft, table.scrollTop]);
    $("result").innerHTML = answer.text;
    tables().forEach((table, at) => table.scrollTo(...(places[at] ?? [0, 0])));
  }
  $("result").dataset.state = "ready";
  shown = { ...answer, trouble: answer.isStale ? "The store is not answering." : undefined };
  drawAge();
}

function tile(id, figure, caption) {
  $(id).querySelector("strong").textContent = figure ?? "–";
  $(id).querySelector("small").textContent = caption;
  $(id).classList.toggle("known", figure !== null);
}

const count = (users) => Math.round(users).toLocaleString("en");

async function drawOnline(signal) {
  try {
    const online = JSON.parse((await get("online", signal)).text);
    tile("online", count(online.count), `Seen in the last ${online.timeout_seconds} s`);
  } catch {
    if (!signal.aborted) tile("online", null, "Unavailable");
  }
}

async function drawActive(signal) {
  const none = (why) => [1, 7, 30].forEach((days) => tile(`active-${days}`, null, why));
  if (!store) return none("Unavailable");
  if (!store.first_day) return none("No events yet");
  if (!store.periods.includes("day")) return none("The store keeps no days");
  try {
    const answer = await get(`active?window=1,7,30&from=${store.last_day}`, signal);
    if (answer.isStale) return none("Unavailable");
    for (const { period, window: days, state, users, low, high } of JSON.parse(answer.text).rows) {
      const span = days === 1 ? period : `${days} days to ${period}`;
      const figure = users === null ? null : (low < high ? "≈" : "") + count(users);
      tile(`active-${days}`, figure, state === "complete" ? span : `${span}, ${state}`);
    }
  } catch {
    if (!signal.aborted) none("Unavailable");
  }
}

async function drawStore(signal) {
  const choices = (it) => JSON.stringify([it?.periods, it?.events, it?.segments, !it?.first_day]);
  const before = store;
  store = JSON.parse((await get("store", signal)).text);
  if (choices(before) !== choices(store)) drawControls();
  const days = store.first_day ? `${store.first_day} to ${store.last_day} · ` : "";
  $("about").textContent = `${days}${store.zone} · ${store.backend}`;
  const notes = store.notes.map((note) => note[0].toUpperCase() + note.slice(1));
  if (notes.join("") !== $("notes").textContent) {
    $("notes").replaceChildren(...notes.map((note) => element("p", { className: "warning" }, note)));
  }
}

function askForToken(isAsking) {
  $("login").hidden = !isAsking;
  document.querySelector("main").hidden = isAsking;
  $("refusal").textContent = sessionStorage.getItem("token") ? "That token is wrong." : "";
}

async function refresh() {
  clearTimeout(timer);
  round.abort();
  const { signal } = (round = new AbortController());
  const drawing = [drawOnline(signal)];
  try {
    await drawStore(signal).finally(() => drawing.push(drawActive(signal)));
    askForToken(false);
    await drawAnswer(signal);
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 401) return askForToken(true);
    // Figures that were right stay, marked as old. A question that is wrong has none.
    if (shown && error.status !== 400) shown.trouble = error.message;
    else say("error", error.status === 400 ? "This cannot be answered" : "No answer", error.message);
    drawAge();
  }
  await Promise.all(drawing);
  if (!signal.aborted) timer = setTimeout(() => document.hidden || refresh(), POLL_MS);
}

function go(search, keepsControls) {
  if (search !== undefined) history.pushState(null, "", search);
  if (store && !keepsControls) drawControls();
  say("loading", "Loading…");
  refresh();
}

$("controls").addEventListener("change", ({ target }) => {
  const fields = [...new FormData($("controls"))].filter(([name, value]) => value && !(name === "control" && target.name === "by"));
  // A date changes at each keystroke, and must not be replaced under the cursor.
  go(`?${new URLSearchParams([["view", question().view], ...fields])}`, target.tagName === "INPUT");
});
$("controls").addEventListener("submit", (event) => event.preventDefault());
$("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", event.target.elements.token.value.trim());
  go();
});
document.querySelector("nav").addEventListener("click", (event) => {
  if (!event.target.search || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(event.target.search);
});
addEventListener("popstate", () => go());
document.addEventListener("visibilitychange", () => document.hidden || refresh());
setInterval(drawAge, 1000);
refresh();
