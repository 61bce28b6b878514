// Keeps the tabs and the form in step with the address, without disturbing a control that is in use.

import { addressOf, currentQuestion, currentView } from "./address.js";
import { byId, element, setChildren } from "./dom.js";
import { controlsOf } from "./fields.js";
import { VIEWS } from "./views.js";

export function drawTabs() {
  for (const link of document.querySelectorAll("nav a")) {
    const isCurrent = link.dataset.view === currentView();
    link.href = addressOf(link.dataset.view);
    link.ariaCurrent = isCurrent ? "page" : null;
    if (isCurrent) document.title = `${link.textContent} · cohortkit`;
  }
}

/**
 * Draws each parameter's controls, if they differ from those on the page. With `sparesFocus`, the
 * ones that have the focus wait for a later call, so that new data never closes an open picker.
 */
export function drawControls(store, { sparesFocus = false } = {}) {
  const form = byId("controls");
  const question = currentQuestion(store);
  const { parameters } = VIEWS[question.view];
  if (form.dataset.view !== question.view) {
    form.dataset.view = question.view;
    form.replaceChildren(...parameters.map((name) => element("div", { "data-parameter": name })));
  }
  for (const field of form.children) {
    const focused = field.contains(document.activeElement) ? document.activeElement : null;
    if (focused && sparesFocus) continue;
    setChildren(field, ...controlsOf(field.dataset.parameter, question, store));
    if (focused && !focused.isConnected) {
      (byId(focused.id) ?? field.querySelector("select, input"))?.focus();
    }
  }
  form.hidden = !store.first_day;

  const ignored = question.ignored.join(", ");
  setChildren(
    byId("ignored"),
    ignored && `This view ignores these parts of the address: ${ignored}`,
  );
}

export function clearControls() {
  const form = byId("controls");
  form.replaceChildren();
  form.hidden = true;
  delete form.dataset.view;
  byId("ignored").replaceChildren();
}
