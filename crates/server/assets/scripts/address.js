// The address is the only record of what is asked: `view`, then that question's parameters in the
// API. Controls, links and requests are all derived from it, and change only by changing it.

import { parseList } from "./lists.js";
import { addDefaults, DEPENDENTS, SHARED, VIEWS } from "./views.js";

const changes = new EventTarget();

/** The address's parameters, each in the one spelling that its control uses. */
function readParameters() {
  const parameters = new URLSearchParams();
  for (const [written, value] of new URLSearchParams(location.search)) {
    const hyphenated = written.replaceAll("_", "-");
    const isKnown = Object.values(VIEWS).some((view) => view.parameters.includes(hyphenated));
    if (written === "steps") {
      for (const step of parseList(value)) parameters.append("step", step);
    } else {
      parameters.append(isKnown ? hyphenated : written, value);
    }
  }
  return parameters;
}

export function currentView() {
  const view = readParameters().get("view");
  return Object.hasOwn(VIEWS, view) ? view : "retention";
}

/**
 * The view, the query to send for it, and the names of any parameters that it does not take, such
 * as those that a mail program adds to a link.
 */
export function currentQuestion(store) {
  const view = currentView();
  const query = new URLSearchParams();
  const ignored = new Set();
  for (const [name, value] of readParameters()) {
    if (VIEWS[view].parameters.includes(name)) query.append(name, value);
    else if (name !== "view") ignored.add(name);
  }
  addDefaults(view, query, store);
  return { view, query, ignored: [...ignored] };
}

/** The address of a view, with the dates and filters of the present one. */
export function addressOf(view) {
  if (view === currentView() && location.search) return location.search;
  const shared = [...readParameters()].filter(([name]) => SHARED.includes(name));
  return `?${new URLSearchParams([["view", view], ...shared])}`;
}

/** Gives one parameter these values, and leaves the rest of the address as it is. */
export function setParameter(name, values) {
  const parameters = readParameters();
  parameters.set("view", currentView());
  for (const outdated of [name, ...(DEPENDENTS[name] ?? [])]) parameters.delete(outdated);
  for (const value of values.filter(Boolean)) parameters.append(name, value);
  navigate(`?${parameters}`);
}

export function navigate(search) {
  if (search === location.search) return;
  history.pushState(null, "", search);
  changes.dispatchEvent(new Event("change"));
}

export function onAddressChange(listener) {
  changes.addEventListener("change", listener);
  addEventListener("popstate", listener);
}
