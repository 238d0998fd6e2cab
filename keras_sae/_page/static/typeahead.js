// A box that finds a class as its name is typed, or makes a new one.

import { element, fill, setAttributes } from "./dom.js";
import { folded, project } from "./project.js";

const FEW = 10;
const MOST_MATCHES = 8;
const LONGEST_NAME = 200;

let boxes = 0;

export class Typeahead {
  /** @type {string[]} */
  #matches = [];
  #active = 0;
  #pick;
  #makesNew;
  #list = element("ul", {
    id: `matches-${++boxes}`,
    role: "listbox",
    "aria-label": "Matches",
    hidden: true,
  });

  /**
   * @param {string} title
   * @param {(name: string) => void} pick
   * @param {boolean} makesNew Whether a name that no class has may be picked.
   */
  constructor(title, pick, makesNew) {
    this.#pick = pick;
    this.#makesNew = makesNew;
    this.input = element("input", {
      type: "text",
      role: "combobox",
      placeholder: title,
      maxlength: LONGEST_NAME,
      autocomplete: "off",
      autocapitalize: "off",
      spellcheck: "false",
      "aria-label": title,
      "aria-autocomplete": "list",
      "aria-expanded": "false",
      "aria-controls": this.#list.id,
    });
    this.root = element("div", { class: "typeahead" }, this.input, this.#list);
    this.input.addEventListener("input", () => this.#open());
    this.input.addEventListener("click", () => this.#open());
    this.input.addEventListener("blur", () => this.#show([]));
    this.input.addEventListener("keydown", (event) => this.#onKey(event));
    // The box keeps the focus, or its list would close before the click.
    this.#list.addEventListener("mousedown", (event) => event.preventDefault());
  }

  clear() {
    this.input.value = "";
    this.#show([]);
  }

  #open() {
    const typed = this.input.value.trim();
    const { starting, holding } = matching(typed, project.classes);
    const isNew =
      typed && this.#makesNew && !starting.some((name) => folded(name) === folded(typed));
    const made = isNew ? [typed] : [];
    const found = [...starting, ...holding].slice(0, typed ? MOST_MATCHES : undefined);
    // Among few classes, which all have keys, whoever types "spam" does not mean "not spam".
    const meansNew =
      !starting.length && !project.overview.isClosed && project.classes.length <= FEW;
    this.#active = typed ? 0 : -1;
    this.#show(meansNew ? [...made, ...found] : [...found, ...made]);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const count = this.#matches.length;
    if (event.isComposing) {
      return;
    }
    if (event.key === "ArrowDown" && !count) {
      this.#open();
    } else if (["ArrowDown", "ArrowUp"].includes(event.key) && count) {
      this.#active =
        (Math.max(this.#active, -1) + (event.key === "ArrowDown" ? 1 : count - 1)) % count;
      this.#show(this.#matches);
    } else if (event.key === "Enter" && this.#matches[this.#active] !== undefined) {
      this.#choose(this.#matches[this.#active]);
    } else if (event.key === "Escape" && (count || this.input.value)) {
      this.clear();
    } else {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
  }

  /** @param {string} name */
  #choose(name) {
    this.clear();
    project.makeClass(name);
    this.#pick(name);
  }

  /** @param {string[]} matches */
  #show(matches) {
    this.#matches = matches;
    const known = new Set(project.classes);
    const options = matches.map((name, place) => {
      const id = `${this.#list.id}-${place}`;
      const attributes = { id, role: "option", "aria-selected": String(place === this.#active) };
      const option = element("li", attributes, known.has(name) ? name : `New: ${name}`);
      option.addEventListener("click", () => this.#choose(name));
      return option;
    });
    fill(this.#list, ...options);
    this.#list.hidden = !options.length;
    const active = options[this.#active];
    setAttributes(this.input, {
      "aria-expanded": String(options.length > 0),
      "aria-activedescendant": active?.id,
    });
    active?.scrollIntoView({ block: "nearest" });
  }
}

/**
 * The names that start so, and the others that hold each typed word.
 * @param {string} typed
 * @param {string[]} names
 */
function matching(typed, names) {
  const start = spaced(typed);
  const sorted = names.toSorted((a, b) =>
    spaced(a).localeCompare(spaced(b), "en", { numeric: true }),
  );
  const exact = sorted.filter((name) => name === typed);
  const starting = new Set([...exact, ...sorted.filter((name) => spaced(name).startsWith(start))]);
  const holding = sorted.filter((name) =>
    start.split(" ").every((word) => spaced(name).includes(word)),
  );
  return { starting: [...starting], holding: holding.filter((name) => !starting.has(name)) };
}

/** @param {string} name */
function spaced(name) {
  return folded(name.replaceAll("_", " "));
}
