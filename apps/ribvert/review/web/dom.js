// Making elements. Text only ever becomes a text node, so a name or a comment cannot be markup.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Record<string, any>} Attributes A function is a listener, and false or null leaves the attribute out. */

/** @type {(id: string) => any} */
export const byId = (id) => document.getElementById(id);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => any} */
export const html = (tag, attributes = {}, ...children) => built(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => any} */
export const svg = (tag, attributes = {}, ...children) =>
  built(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(parent: Element, ...children: Child[]) => void} */
export function fill(parent, ...children) {
  const shown = children.filter((child) => child || child === 0);
  parent.replaceChildren(...shown.map((child) => (child instanceof Node ? child : String(child))));
}

/** @type {(text: string) => string} */
export const capital = (text) => text[0].toUpperCase() + text.slice(1).replaceAll("_", " ");

/** @type {(text: string, isError?: boolean, ...more: Child[]) => void} */
export function say(text, isError = false, ...more) {
  byId("message").className = isError ? "error" : "";
  fill(byId("message"), text, ...more);
}

/** @type {(element: Element, attributes: Attributes, children: Child[]) => Element} */
function built(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  fill(element, ...children);
  return element;
}
