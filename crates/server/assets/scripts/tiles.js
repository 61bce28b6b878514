// The tiles above the question. They count everyone, whatever the question's filters are.

import { get, QUICK_MS, RequestError } from "./api.js";
import { byId } from "./dom.js";

const WINDOWS = [1, 7, 30];

const count = (users) => Math.round(users).toLocaleString("en");

function drawTile(id, figure, caption) {
  const tile = byId(id);
  tile.querySelector("strong").textContent = figure ?? "–";
  tile.querySelector("small").textContent = caption;
  tile.classList.toggle("known", figure !== null);
}

export function clearActive(reason) {
  for (const days of WINDOWS) drawTile(`active-${days}`, null, reason);
}

export function clearOnline(reason) {
  drawTile("online", null, reason);
}

/**
 * Draws the users online, and returns whether the store answered. This request is never cached, and
 * a server on Redis asks Redis, so it is the first to notice that Redis has frozen.
 */
export async function refreshOnline(signal) {
  try {
    const online = JSON.parse((await get("online", QUICK_MS, signal)).text);
    const caption = `Everyone, in the last ${online.timeout_seconds} seconds`;
    drawTile("online", count(online.count), caption);
    return true;
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    // A refusal, as from a read-only server on a file, is still an answer.
    const isRefusal = error.status >= 400 && error.status < 500;
    clearOnline(isRefusal ? "Not known to this server" : "Unavailable");
    return isRefusal;
  }
}

export async function refreshActive(store, signal) {
  if (!store.first_day) return clearActive("No events yet");
  if (!store.periods.includes("day")) return clearActive("The store keeps no days");
  try {
    const answer = await get(`active?window=${WINDOWS}&from=${store.last_day}`, QUICK_MS, signal);
    if (answer.isStale) return clearActive("Unavailable");
    for (const row of JSON.parse(answer.text).rows) drawActive(row);
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    clearActive("Unavailable");
  }
}

function drawActive({ period, window: days, state, users, low, high }) {
  const caption = ["Everyone", days === 1 ? period : `${days} days to ${period}`];
  if (state !== "complete") caption.push(state);
  if (low < high) caption.push(`between ${count(low)} and ${count(high)}`);
  const figure = users === null ? null : `${low < high ? "≈" : ""}${count(users)}`;
  drawTile(`active-${days}`, figure, caption.join(", "));
}
