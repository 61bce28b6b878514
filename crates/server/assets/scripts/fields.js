// The controls of each parameter, made from the question in the address and what the store holds.

import { setParameter } from "./address.js";
import { filterControls } from "./filters.js";
import { checkbox, dateField, picker, textField } from "./inputs.js";
import { labelOf } from "./views.js";

const MODES = [
  { value: "on", text: "In that period" },
  { value: "on-or-after", text: "Then or later" },
];

const ORDERS = [
  { value: "period", text: "By period" },
  { value: "time", text: "By time (needs a log)", disabled: true },
];

const blank = (text) => ({ value: "", text });

/** Makes the controls of one parameter. */
class Field {
  constructor(name, { view, query }) {
    this.name = name;
    this.label = labelOf(name, view);
    this.values = query.getAll(name);
  }

  /** What any single input needs. */
  get input() {
    return {
      id: `${this.name}-0`,
      label: this.label,
      value: this.values.join(","),
      onChange: (value) => setParameter(this.name, [value]),
    };
  }

  /** One picker. With nothing to choose and nothing chosen, there is none. */
  one(choices, blankText) {
    if (choices.length === 0 && this.values.length === 0) return [];
    const all = blankText ? [blank(blankText), ...choices] : choices;
    return [
      picker({ ...this.input, choices: all, value: this.input.value || (all[0].value ?? "") }),
    ];
  }

  /** A picker for each value, and one for a further value. `describe` words the one at a position. */
  several(choices, describe) {
    const slots = choices.length > 0 ? [...this.values, ""] : this.values;
    return slots.map((value, position) => {
      const { label, blankText } = describe(position);
      return picker({
        id: `${this.name}-${position}`,
        label,
        choices: [blank(blankText), ...choices],
        value,
        onChange: (choice) => setParameter(this.name, slots.with(position, choice)),
      });
    });
  }

  anyOf(events) {
    const first = { label: this.label, blankText: "Any event" };
    const further = { label: "Or with", blankText: "Nothing else" };
    return this.several(events, (position) => (position === 0 ? first : further));
  }

  text(placeholder) {
    return [textField({ ...this.input, placeholder })];
  }

  date() {
    return [dateField(this.input)];
  }
}

function variantsOf({ query }, store) {
  const column = query.get("by");
  const values = Object.hasOwn(store.segments, column) ? store.segments[column] : [];
  return values.filter((value) => value !== "(none)");
}

const FIELDS = {
  "as-of": (field) => field.date(),
  by(field, store, { view }) {
    const columns = Object.keys(store.segments);
    if (view === "ab") return field.one(columns, field.values.length > 0 ? null : "Choose");
    const label = (position) => (position === 0 ? field.label : "And by");
    return field.several(columns, (position) => ({ label: label(position), blankText: "Nothing" }));
  },
  control: (field, store, question) => field.one(variantsOf(question, store), "Automatic"),
  did: (field, store) => field.anyOf(store.events),
  from: (field) => field.date(),
  mode: (field) => field.one(MODES),
  offsets: (field) => field.text("All, or 1,7,8-14"),
  order: (field) => field.one(ORDERS),
  "per-cohort"({ name, input, values }) {
    const checked = values.some((value) => value !== "false");
    const onChange = (isChecked) => setParameter(name, isChecked ? ["true"] : []);
    return [checkbox({ ...input, checked, onChange })];
  },
  period: (field, store) => field.one(store.periods),
  "return-event": (field, store) => field.anyOf(store.events),
  shares(field, store, question) {
    const equal = variantsOf(question, store).map((variant) => `${variant}=1`);
    return field.text(equal.join(","));
  },
  "start-event": (field, store) => field.one(store.events, "Any event"),
  step: (field, store) =>
    field.several(store.events, (position) => ({
      label: `Step ${position + 1}`,
      blankText: "None",
    })),
  to: (field) => field.date(),
  where({ name, values }, store) {
    if (Object.keys(store.segments).length === 0 && values.length === 0) return [];
    return filterControls(values, store.segments, (filters) => setParameter(name, filters));
  },
  window: (field) => field.text("1"),
  within: (field) => field.text("7, or 24h"),
};

export function controlsOf(parameter, question, store) {
  return FIELDS[parameter](new Field(parameter, question), store, question);
}
