// Making elements. Text always becomes a text node, so a user's cell is never markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes One that is false or undefined is left out.
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  setAttributes(made, attributes);
  fill(made, ...children);
  return made;
}

/**
 * @param {Element} target
 * @param {Attributes} attributes
 */
export function setAttributes(target, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === undefined) {
      target.removeAttribute(name);
    } else {
      target.setAttribute(name, value === true ? "" : String(value));
    }
  }
}

/**
 * @param {Element} target
 * @param {Child[]} children
 */
export function fill(target, ...children) {
  const present = children.filter((child) => typeof child === "string" || child instanceof Node);
  target.replaceChildren(...present);
}

/** @param {string} selector Of something that index.html has. */
export function part(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * @param {Child | Child[]} content
 * @param {() => void} action
 * @param {Attributes} attributes
 */
export function button(content, action, attributes = {}) {
  const made = element("button", { type: "button", ...attributes }, ...[content].flat());
  made.addEventListener("click", action);
  return made;
}

/**
 * @param {() => void} action
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function form(action, attributes, ...children) {
  const made = element("form", attributes, ...children);
  made.addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
  return made;
}

/**
 * @param {string} title
 * @param {HTMLElement} control
 */
export function field(title, control) {
  return element("label", { class: "field" }, element("span", {}, title), control);
}

/** @param {string} name Of a key, for the eye alone. */
export function key(name) {
  return element("kbd", { "aria-hidden": "true" }, name);
}

/** @param {string} name Of a class. A long one breaks at its underscores. */
export function className(name) {
  const pieces = name.split(/(?<=_)/).flatMap((piece) => [piece, element("wbr")]);
  return element("span", { dir: "auto" }, ...pieces);
}

/** @param {Child[]} children */
export function hint(...children) {
  return element("p", { class: "quiet" }, ...children);
}

/** @param {string} text For a screen reader. */
export function announce(text) {
  part("#spoken").textContent = text;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} share */
export function percent(share) {
  return `${(100 * share).toFixed(1)}%`;
}

/** @param {KeyboardEvent} event */
export function isTyping(event) {
  return event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
}
