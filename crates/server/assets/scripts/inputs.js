// Labelled inputs of each kind. Each has its value in an attribute, so that two of them are equal
// nodes exactly when they show the same thing.

import { element } from "./dom.js";

/** How long after its last keystroke a whole date is taken as meant. */
const TYPING_PAUSE_MS = 1500;

function labelled(id, label, input) {
  return element("div", { class: "control" }, element("label", { for: id }, label), input);
}

/**
 * A picker. A choice is a string, or has a `value`, a `text` and perhaps `disabled`. A value that is
 * not among the choices is added to them, so that the picker never hides what the address says.
 */
export function picker({ id, label, choices, value, onChange }) {
  const options = choices.map((it) => (typeof it === "string" ? { value: it, text: it } : it));
  if (!options.some((option) => option.value === value)) options.push({ value, text: value });
  const select = element("select", { id, title: value || false });
  for (const option of options) {
    const selected = option.value === value;
    const disabled = option.disabled ?? false;
    select.append(element("option", { value: option.value, selected, disabled }, option.text));
  }
  select.addEventListener("change", () => onChange(select.value));
  return labelled(id, label, select);
}

export function checkbox({ id, label, checked, onChange }) {
  const input = element("input", { id, type: "checkbox", checked });
  input.addEventListener("change", () => onChange(input.checked));
  return labelled(id, label, input);
}

/** A text field, which takes effect on Enter or on leaving it. */
export function textField({ id, label, value, placeholder, onChange }) {
  const input = element("input", { id, type: "text", value, placeholder, autocomplete: "off" });
  input.addEventListener("change", () => {
    input.defaultValue = input.value.trim();
    onChange(input.defaultValue);
  });
  return labelled(id, label, input);
}

/**
 * A date field. A browser reports a change at every keystroke, with years such as 0002 on the way,
 * so a typed date takes effect only on Enter, on leaving the field, or after a pause.
 */
export function dateField({ id, label, value, onChange }) {
  const input = element("input", { id, type: "date", value, min: "1900-01-01", max: "9999-12-31" });
  let isTyping = false;
  let pause;
  const apply = () => {
    clearTimeout(pause);
    isTyping = false;
    if (!input.validity.valid || input.value === input.defaultValue) return;
    input.defaultValue = input.value;
    onChange(input.value);
  };
  input.addEventListener("keydown", ({ key }) => {
    if (key === "Enter") return apply();
    isTyping = true;
    clearTimeout(pause);
    pause = setTimeout(apply, TYPING_PAUSE_MS);
  });
  input.addEventListener("change", () => isTyping || apply());
  input.addEventListener("blur", () => {
    // Half a date is not in force, so it must not stay on show.
    if (!input.validity.valid) input.value = input.defaultValue;
    apply();
  });
  return labelled(id, label, input);
}
