// Labeling in bulk: a grid of rows, in which the exceptions are struck and the rest accepted.

import { numberInputs } from "./answers.js";
import {
  announce,
  button,
  counted,
  element,
  field,
  fill,
  form,
  hint,
  isTyping,
  key,
  setAttributes,
} from "./dom.js";
import { outbox } from "./outbox.js";
import { project } from "./project.js";
import { answerText, rowContent } from "./rows.js";
import { Typeahead } from "./typeahead.js";

/** @import { Answer, Card } from "./types.js" */

/**
 * @typedef {object} Options
 * @property {string} [name] The class to give. Without it the user chooses.
 * @property {(struck: Card[], receipt: string | null) => void} whenAccepted
 */

export class Grid {
  #cards;
  #options;
  #tiles;
  /** @type {Set<Card>} */
  #struck = new Set();
  /** @type {string[]} */
  #names;
  #inputs = project.task === "regression" ? numberInputs(null) : [];
  #accept = element("button", { class: "primary" });
  #box = new Typeahead(
    project.task === "multilabel" ? "Add or remove a tag" : "Choose a class",
    (name) => this.#choose(name),
    project.hasClasses,
  );

  /**
   * @param {Card[]} cards
   * @param {Options} options
   */
  constructor(cards, options) {
    this.#cards = cards;
    this.#options = options;
    this.#names = options.name ? [options.name] : [];
    this.#tiles = cards.map((card, place) => this.#tile(card, place));
    const list = element(
      "div",
      { class: "tiles", role: "group", "aria-label": "Rows to label" },
      ...this.#tiles,
    );
    list.addEventListener("keydown", (event) => this.#onKey(event));
    const whole = element("input", { type: "checkbox" });
    whole.addEventListener("change", () => list.classList.toggle("whole", whole.checked));
    const head = element(
      "div",
      { class: "line spread" },
      hint("Click a row to strike it, or use the arrows and ", element("kbd", {}, "Space"), "."),
      cards.some((card) => card.cells.length) &&
        element("label", { class: "quiet" }, whole, " Whole rows"),
    );
    this.root = element("div", { class: "grid" }, head, list, this.#bar());
    this.#update();
  }

  focus() {
    this.#tiles[0]?.focus({ preventScroll: true });
  }

  get #kept() {
    return this.#cards.filter((card) => isOpen(card) && !this.#struck.has(card));
  }

  /**
   * @param {Card} card
   * @param {number} place
   */
  #tile(card, place) {
    const note =
      card.label === null
        ? card.isBlind && "Kept for the audit"
        : `Labeled ${answerText(card.label)}`;
    const tile = element(
      "div",
      {
        class: "tile",
        role: "checkbox",
        tabindex: place ? -1 : 0,
        "aria-disabled": !isOpen(card) && "true",
      },
      rowContent(card, "small"),
      note && element("small", {}, note),
    );
    tile.addEventListener("click", () => this.#toggle(card));
    tile.addEventListener("focus", () => {
      for (const own of this.#tiles) {
        own.tabIndex = own === tile ? 0 : -1;
      }
    });
    return tile;
  }

  #bar() {
    const fields = this.#inputs.map((input, place) =>
      field(project.overview.targets[place], input),
    );
    const box = !this.#options.name && !fields.length && this.#box.root;
    const invert = button("Invert", () => this.#toggle(...this.#cards));
    return form(() => this.#submit(), { class: "bar" }, invert, ...fields, box, this.#accept);
  }

  /** @param {string} name */
  #choose(name) {
    if (project.task !== "multilabel") {
      this.#names = [name];
      this.#accept.focus();
    } else if (this.#names.includes(name)) {
      this.#names = this.#names.filter((own) => own !== name);
    } else {
      this.#names.push(name);
    }
    this.#update();
  }

  /** @param {Card[]} cards */
  #toggle(...cards) {
    for (const card of cards.filter(isOpen)) {
      if (!this.#struck.delete(card)) {
        this.#struck.add(card);
      }
    }
    this.#update();
  }

  #update() {
    const kept = this.#kept;
    this.#tiles.forEach((tile, place) => {
      setAttributes(tile, { "aria-checked": String(kept.includes(this.#cards[place])) });
    });
    const only = project.task === "multilabel" ? "only " : "";
    const as = this.#names.length ? ` as ${only}${this.#names.join(", ")}` : "";
    const text = kept.length ? `Label ${counted(kept.length, "row")}${as}` : "Pass over these rows";
    fill(this.#accept, text, key("Enter"));
    this.#accept.formNoValidate = !kept.length;
  }

  /** @returns {Answer | undefined} */
  get #answer() {
    if (project.task === "regression") {
      return this.#inputs.map((input) => Number(input.value));
    }
    return project.task === "multilabel" && this.#names.length ? this.#names : this.#names[0];
  }

  #submit() {
    const kept = this.#kept;
    const answer = this.#answer;
    if (kept.length && answer === undefined) {
      announce("First choose their class.");
      this.#box.input.focus();
      return;
    }
    const receipt =
      kept.length && answer !== undefined ? project.label(kept, answer, { origin: "bulk" }) : null;
    this.#options.whenAccepted([...this.#struck], receipt);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const place = this.#tiles.indexOf(/** @type {HTMLDivElement} */ (event.target));
    const columns = this.#tiles.filter(
      (tile) => tile.offsetTop === this.#tiles[0].offsetTop,
    ).length;
    const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if ((event.ctrlKey || event.metaKey) && event.key === "z") {
      document.querySelector(".done button")?.dispatchEvent(new Event("click"));
    }
    if (place < 0 || isTyping(event) || event.altKey || event.ctrlKey || event.metaKey) {
      return;
    }
    if (move) {
      this.#tiles[place + move]?.focus();
    } else if (event.key === " ") {
      this.#toggle(this.#cards[place]);
    } else if (event.key === "Enter" && !event.repeat) {
      this.#accept.click();
    } else {
      return;
    }
    event.preventDefault();
  }
}

/** @param {Card} card */
function isOpen(card) {
  return card.label === null && !card.isBlind;
}

/**
 * A line that says what a grid did, and takes it back.
 * @param {string | null} receipt
 * @param {() => void} whenUndone
 */
export function undoLine(receipt, whenUndone) {
  if (receipt === null) {
    return null;
  }
  const undo = () => {
    project.undo(receipt);
    line.remove();
    outbox.emptied().then(whenUndone);
  };
  const text = element("span", {}, "Saving…");
  const line = element(
    "p",
    { class: "done" },
    text,
    button("Undo", undo, { "aria-keyshortcuts": "Control+Z" }),
  );
  outbox.answerTo(receipt).then((saved) => {
    text.textContent = `${counted(saved?.count ?? 0, "row")} labeled in bulk.`;
  });
  return line;
}
