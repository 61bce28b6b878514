// The questions, and the parameters that each takes in the API.

const DATES = ["from", "to", "as-of"];
const RETURNS = ["start-event", "return-event", "mode", "offsets"];

/** Each view's usual period, and its parameters in the order of their controls. */
export const VIEWS = {
  retention: { period: "week", parameters: ["period", "by", ...RETURNS, "where", ...DATES] },
  active: { period: "day", parameters: ["period", "by", "did", "window", "where", ...DATES] },
  lifecycle: {
    period: "week",
    parameters: ["period", "by", "did", "start-event", "where", ...DATES],
  },
  funnel: {
    period: "day",
    parameters: [
      "step",
      "within",
      "period",
      "order",
      "by",
      "per-cohort",
      "start-event",
      "where",
      ...DATES,
    ],
  },
  ab: {
    period: "day",
    parameters: ["period", "by", "control", "shares", ...RETURNS, "where", ...DATES],
  },
};

/** The parameters that stay as they are from one view to the next. */
export const SHARED = ["where", ...DATES];

/** For a parameter, the others that lose their meaning when it changes. */
export const DEPENDENTS = { period: ["window"], by: ["control", "shares"] };

const WINDOWS = { hour: "1,24", day: "1,7,30", week: "1,4", month: "1,3" };
const TEST_OFFSETS = { hour: "1,24", day: "1,7,30", week: "1,2,4", month: "1,2,3" };

const LABELS = {
  "as-of": "As of",
  by: "Segment by",
  control: "Control",
  did: "Active with",
  from: "From",
  mode: "Return counts",
  offsets: "Offsets",
  order: "Order",
  "per-cohort": "Per cohort",
  period: "Period",
  "return-event": "Returns with",
  shares: "Shares",
  "start-event": "Joins with",
  step: "Step",
  steps: "Step",
  to: "To",
  where: "Where",
  window: "Windows",
  within: "Within",
};

/** The name of a parameter's control, if it has one. */
export function labelOf(parameter, view) {
  return view === "ab" && parameter === "by" ? "Variants" : LABELS[parameter];
}

/** Gives a value that suits the store to each parameter that needs one and has none. */
export function addDefaults(view, query, store) {
  const setDefault = (name, value) => {
    if (value && !query.has(name)) query.set(name, value);
  };
  const usual = VIEWS[view].period;
  setDefault("period", store.periods.includes(usual) ? usual : store.periods[0]);
  const period = query.get("period");
  if (view === "active") setDefault("window", WINDOWS[period]);
  if (view === "ab") {
    const variants = Object.keys(store.segments).find((name) => /variant|experiment/i.test(name));
    setDefault("by", variants);
    setDefault("offsets", TEST_OFFSETS[period]);
  }
}
