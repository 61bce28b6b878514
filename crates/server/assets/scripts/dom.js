// Users' text is only ever set as text or as an attribute, or comes in fragments that the server
// has escaped.

export const byId = (id) => document.getElementById(id);

/** Makes an element. An attribute that is `true` is set with no value, and one that is `false` is left out. */
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) made.setAttribute(name, value === true ? "" : value);
  }
  made.append(...children);
  return made;
}

/**
 * Gives an element these children, unless it has the same already. Replacing them needlessly would
 * clear the reader's selection, and make a screen reader announce them again.
 */
export function setChildren(parent, ...children) {
  const wanted = parent.cloneNode(false);
  wanted.append(...children.filter((child) => child !== ""));
  if (!wanted.isEqualNode(parent)) parent.replaceChildren(...wanted.childNodes);
}
