// Starts the dashboard. Three loops run apart, so that a slow question cannot hide an outage: one
// watches the server and its store, one refreshes the answer, and one the tiles of active users.

import { navigate, onAddressChange } from "./address.js";
import { download, drawStatus, refreshAnswer, setOutage, showMessage } from "./answer.js";
import { get, QUICK_MS, RequestError, token } from "./api.js";
import { clearControls, drawControls, drawTabs } from "./controls.js";
import { byId, setChildren } from "./dom.js";
import { storeNote } from "./messages.js";
import { Poller } from "./poller.js";
import { clearActive, clearOnline, refreshActive, refreshOnline } from "./tiles.js";

/** What `/api/store` last said, unless it has said nothing since signing in. */
let store = null;

const storePoller = new Poller(watchStore);
const answerPoller = new Poller((signal) => refreshAnswer(store, signal));
const tilePoller = new Poller((signal) => refreshActive(store, signal));

async function watchStore(signal) {
  try {
    const [description, isAnswering] = await Promise.all([
      refreshStore(signal),
      refreshOnline(signal),
    ]);
    reportOutage(isAnswering && !description.isStale ? null : "The store is not answering.");
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    if (error.status === 401) return signOut(token.get() ? "That token is wrong." : "");
    if (!store) showMessage("error", "No answer", "The dashboard will keep trying.");
    reportOutage(error.message);
  }
}

async function refreshStore(signal) {
  const description = await get("store", QUICK_MS, signal);
  const isFirst = store === null;
  store = JSON.parse(description.text);
  const days = store.first_day ? `${store.first_day} to ${store.last_day} · ` : "";
  setChildren(byId("about"), `${days}${store.zone} · ${store.backend}`);
  setChildren(byId("notes"), ...store.notes.map(storeNote));
  drawControls(store, { sparesFocus: true });
  if (isFirst) {
    byId("sign-out").hidden = !token.get();
    answerPoller.restart();
    tilePoller.restart();
  }
  return description;
}

/** Says what is wrong, or with `null`, that nothing is. Tiles have no age, so an outage blanks them. */
function reportOutage(message) {
  setOutage(message);
  if (message) {
    tilePoller.stop();
    clearActive("Unavailable");
  } else if (!tilePoller.isRunning) {
    tilePoller.restart();
  }
}

/** Forgets the token and everything that it showed, and asks for another. */
function signOut(reason) {
  for (const poller of [storePoller, answerPoller, tilePoller]) poller.stop();
  token.clear();
  store = null;
  setOutage(null);
  showMessage("loading", "Loading…");
  clearControls();
  clearActive("");
  clearOnline("");
  for (const id of ["about", "notes", "download-failure"]) byId(id).replaceChildren();
  byId("refusal").textContent = reason;
  showLogin(true);
  byId("token").focus();
}

function showLogin(isShown) {
  byId("login").hidden = !isShown;
  byId("dashboard").hidden = isShown;
  byId("sign-out").hidden = true;
}

onAddressChange(() => {
  drawTabs();
  if (!store) return;
  drawControls(store);
  byId("download-failure").replaceChildren();
  showMessage("loading", "Loading…");
  answerPoller.restart();
});

document.querySelector("nav").addEventListener("click", (event) => {
  const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
  if (!event.target.search || opensElsewhere) return;
  event.preventDefault();
  navigate(event.target.search);
});

byId("controls").addEventListener("submit", (event) => event.preventDefault());

byId("download").addEventListener("click", (event) => {
  event.preventDefault();
  download(event.currentTarget);
});

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(byId("token").value.trim());
  event.target.reset();
  showLogin(false);
  storePoller.restart();
});

byId("sign-out").addEventListener("click", () => signOut(""));

document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  for (const poller of [storePoller, answerPoller, tilePoller]) {
    if (poller.isRunning) poller.restart();
  }
});

setInterval(drawStatus, 1000);
drawTabs();
storePoller.restart();
