// Lists and filters, spelled as the API reads them.

/** Reads one CSV record, so that `"a, b",c` has two items. */
export function parseList(text) {
  const items = text.matchAll(/"((?:[^"]|"")*)"|[^,]+/g);
  return [...items].map(([whole, quoted]) => quoted?.replaceAll('""', '"') ?? whole.trim());
}

function formatList(items) {
  const quote = (item) => (/[,"=]/.test(item) ? `"${item.replaceAll('"', '""')}"` : item);
  return items.map(quote).join(",");
}

/** Reads `COL=A`, `COL!=A`, `COL in A,B` or `COL not in A,B`. Gives `null` for anything else. */
export function parseFilter(text) {
  const equality = /^([^="]*?)(!?)=(.*)$/s.exec(text);
  if (equality) {
    const [, column, negation, value] = equality;
    return { column: column.trim(), values: [value.trim()], isNegated: negation !== "" };
  }
  const membership = /^(.*?)( +not)? +in (.+)$/is.exec(text);
  if (!membership) return null;
  const [, column, negation, list] = membership;
  return { column: column.trim(), values: parseList(list), isNegated: negation !== undefined };
}

export function formatFilter({ column, values, isNegated }) {
  if (values.length === 1) return `${column}${isNegated ? "!=" : "="}${values[0]}`;
  return `${column} ${isNegated ? "not in" : "in"} ${formatList(values)}`;
}
