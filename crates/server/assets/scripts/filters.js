// The controls of `where`: a group for each filter, and a picker that starts another.

import { element } from "./dom.js";
import { picker } from "./inputs.js";
import { formatFilter, parseFilter } from "./lists.js";

const MATCHES = [
  { value: "is", text: "Any of these" },
  { value: "is not", text: "None of these" },
];

/** `onChange` is given every filter, with a blank in place of one that was removed. */
export function filterControls(filters, segments, onChange) {
  return [...filters, ""].map((text, index, all) => {
    const setText = (changed) => onChange(all.with(index, changed));
    return element("div", { class: "filter" }, ...oneFilter(text, index, segments, setText));
  });
}

function oneFilter(text, index, segments, setText) {
  const parsed = parseFilter(text);
  const filter = parsed && Object.hasOwn(segments, parsed.column) ? parsed : null;
  const setFilter = (changes) => setText(formatFilter({ ...filter, ...changes }));

  const first = picker({
    id: `where-${index}`,
    label: index === 0 ? "Where" : "And where",
    choices: [
      { value: "", text: index === 0 ? "Everyone" : "Anything" },
      ...firstValues(segments, filter?.isNegated),
    ],
    value: filter ? `${filter.column}=${filter.values[0]}` : text,
    onChange(choice) {
      const chosen = parseFilter(choice);
      if (!filter || !chosen) return setText(choice);
      const others = chosen.column === filter.column ? filter.values.slice(1) : [];
      setFilter({ column: chosen.column, values: [...chosen.values, ...others] });
    },
  });
  if (!filter) return [first];

  const further = [...filter.values.slice(1), ""].map((value, position, all) =>
    picker({
      id: `where-${index}-or-${position}`,
      label: filter.isNegated ? "Nor" : "Or",
      choices: [{ value: "", text: "Nothing else" }, ...segments[filter.column]],
      value,
      onChange(choice) {
        setFilter({ values: [filter.values[0], ...all.with(position, choice).filter(Boolean)] });
      },
    }),
  );
  const match = picker({
    id: `where-${index}-match`,
    label: "Match",
    choices: MATCHES,
    value: filter.isNegated ? "is not" : "is",
    onChange: (choice) => setFilter({ isNegated: choice === "is not" }),
  });
  return [first, ...further, match];
}

/** Every value of every column. */
function firstValues(segments, isNegated) {
  const sign = isNegated ? "≠" : "=";
  return Object.entries(segments).flatMap(([column, values]) =>
    values.map((value) => ({ value: `${column}=${value}`, text: `${column} ${sign} ${value}` })),
  );
}
