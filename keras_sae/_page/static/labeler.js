// Labeling one row after another. The next rows are here already, so a key never waits.

import { controlsFor } from "./answers.js";
import { announce, button, element, fill, hint, key } from "./dom.js";
import { outbox } from "./outbox.js";
import { project } from "./project.js";
import { answerText, photoAddress, rowContent } from "./rows.js";
import { ask, hindrance, Pending } from "./server.js";

/** @import { Controls } from "./answers.js" */
/** @import { Answer, Card } from "./types.js" */

/**
 * @typedef {object} Options
 * @property {"label" | "skipped" | "find" | "audit" | "doubts"} mode
 * @property {() => Node} whenDone What is shown once no row is left.
 * @property {AbortSignal} signal
 * @property {string} [find]
 * @property {string[]} [pinned]
 */

/** @typedef {{card: Card, before: Answer | null, receipt: string | null, isNew: boolean}} Step */

const TAB = crypto.randomUUID();
const PHOTOS_AHEAD = 3;
const MILLISECONDS_TO_EXPLAIN = 150; // a row that is gone sooner needs no reasons

export class Labeler {
  root = element("div", { class: "labeler" });
  #options;
  /** @type {Card[]} The rows that were shown, in order. */
  #trail = [];
  /** The place in the trail of the row on the screen. Past its end, there is none. */
  #place = 0;
  /** @type {Card[]} */
  #ahead = [];
  /** @type {Step[]} */
  #steps = [];
  /** @type {Set<number>} Rows that the server would offer again, though they were passed over. */
  #passed = new Set();
  /** @type {Controls | null} */
  #controls = null;
  /** @type {HTMLImageElement[]} */
  #photos = [];
  #isFetching = false;
  #isStale = false;

  /** @param {Options} options */
  constructor(options) {
    this.#options = options;
    const { signal } = options;
    document.addEventListener("keydown", (event) => this.#onKey(event), { signal });
    project.addEventListener("change", () => this.#fetch(), { signal });
    outbox.addEventListener("saved", () => this.#ahead.length < PHOTOS_AHEAD && this.#fetch(), {
      signal,
    });
    this.#fetch();
  }

  /** @returns {Card | undefined} */
  get #card() {
    return this.#trail[this.#place];
  }

  async #fetch() {
    this.#isStale = true;
    if (this.#isFetching) {
      return;
    }
    this.#isFetching = true;
    while (this.#isStale && !this.#options.signal.aborted) {
      this.#isStale = false;
      await this.#fetchOnce().catch((error) => {
        this.#isStale ||= error instanceof Pending;
        if (!this.#card) {
          fill(this.root, hindrance(error));
        }
      });
    }
    this.#isFetching = false;
  }

  async #fetchOnce() {
    const { mode, find } = this.#options;
    const length = this.#trail.length;
    const shown = this.#trail.slice(this.#place).map((card) => card.row);
    const passed = [...this.#passed, ...outbox.rows];
    /** @type {{cards: Card[]}} */
    const { cards } = await ask("next", { tab: TAB, mode, find, shown, passed });
    const shownSince = this.#trail.slice(Math.min(length, this.#place)).map((card) => card.row);
    this.#ahead = cards.filter((card) => !shownSince.includes(card.row));
    this.#isStale ||= cards.length > 0 && !this.#ahead.length;
    this.#loadPhotos();
    if (!this.#card && !this.#options.signal.aborted) {
      this.#moveTo(this.#place, !cards.length);
    }
  }

  #loadPhotos() {
    const next = this.#ahead.filter((card) => card.hasPhoto).slice(0, PHOTOS_AHEAD);
    const loaded = next.map((card) => element("img", { src: photoAddress(card, "large") }));
    this.#photos = [...this.#photos.slice(-PHOTOS_AHEAD), ...loaded];
  }

  /**
   * @param {number} place
   * @param {boolean} isDone Whether the server has said that no row is left.
   */
  #moveTo(place, isDone = false) {
    this.#place = place;
    if (!this.#card) {
      this.#trail.push(...this.#ahead.splice(0, 1));
      this.#loadPhotos();
    }
    if (this.#card) {
      this.redraw();
      return;
    }
    this.#controls = null;
    fill(this.root, isDone ? this.#ending() : hint("Choosing the next rows…"), this.#toolbar());
    if (!isDone) {
      this.#fetch();
    }
  }

  /** An audit is not over while rows were passed over. */
  #ending() {
    if (this.#options.mode !== "audit" || !this.#passed.size) {
      return this.#options.whenDone();
    }
    const again = button("Label them now", () => {
      this.#passed.clear();
      this.#moveTo(this.#place);
    });
    return element("p", { class: "empty" }, "Only the rows that you skipped are left. ", again);
  }

  redraw() {
    const card = this.#card;
    if (!card) {
      return;
    }
    const content = rowContent(card, "large");
    const article = element(
      "article",
      { tabindex: 0, "aria-label": `Row ${card.id}` },
      caption(card),
      content,
    );
    this.#controls = controlsFor(
      card,
      (answer) => this.#answer(answer),
      this.#options.pinned ?? [],
    );
    fill(this.root, article, this.#controls.root, this.#toolbar());
    (this.#controls.focus ?? article).focus({ preventScroll: true });
    setTimeout(() => this.#markReasons(card, content).catch(() => {}), MILLISECONDS_TO_EXPLAIN);
  }

  /**
   * @param {Card} card
   * @param {HTMLElement} content
   */
  async #markReasons(card, content) {
    if (!content.isConnected || card.guess === null || card.hasPhoto || card.pixels) {
      return;
    }
    const reasons = await ask("reasons", { row: card.row, of: card.ranking[0] });
    if (reasons.words.length || reasons.columns.length) {
      const subject = card.ranking.length ? `speaks for ${card.ranking[0]}` : "moves the guess";
      content.previousElementSibling?.append(element("span", {}, `Marked: what ${subject}`));
      content.replaceWith(rowContent(card, "large", reasons));
    }
  }

  #toolbar() {
    const card = this.#card;
    const forward = card?.label === null ? "Skip" : "Next";
    return element(
      "div",
      { class: "toolbar" },
      button([key("←"), "Back"], () => this.#back(), {
        disabled: this.#place === 0,
        "aria-keyshortcuts": "ArrowLeft",
      }),
      button([key("Ctrl Z"), "Undo"], () => this.#undo(), {
        disabled: !this.#steps.length,
        "aria-keyshortcuts": "Control+Z",
      }),
      card?.label === null &&
        !card.isBlind &&
        element("a", { href: `#explore/like:${card.row}` }, "Rows like this"),
      button([forward, key("→")], () => this.#forward(), {
        disabled: !card,
        "aria-keyshortcuts": "ArrowRight",
      }),
    );
  }

  /** @param {Answer | null} answer Null skips the row. */
  #answer(answer) {
    const card = this.#card;
    if (!card) {
      return;
    }
    const { mode, find } = this.#options;
    const isKept = answer !== null || mode === "label" || mode === "find";
    const receipt = isKept ? project.label([card], answer, { origin: card.origin, find }) : null;
    if (answer === null) {
      this.#passed.add(card.row);
    } else {
      this.#passed.delete(card.row);
    }
    const step = {
      card,
      before: card.label,
      receipt,
      isNew: this.#place === this.#trail.length - 1,
    };
    this.#steps.push(step);
    if (receipt) {
      outbox.answerTo(receipt).then((saved) => saved || this.#forget(step));
    }
    card.label = answer ?? card.label;
    this.#moveTo(this.#place + 1);
  }

  /** @param {Step} step The server has refused it. */
  #forget(step) {
    step.card.label = step.before;
    this.#steps = this.#steps.filter((own) => own !== step);
    if (!this.#options.signal.aborted) {
      this.#moveTo(this.#trail.lastIndexOf(step.card));
    }
  }

  #forward() {
    if (this.#place < this.#trail.length - 1) {
      this.#moveTo(this.#place + 1);
    } else {
      this.#answer(null);
    }
  }

  #back() {
    if (this.#place > 0) {
      this.#moveTo(this.#place - 1);
    }
  }

  #undo() {
    const step = this.#steps.pop();
    if (!step) {
      return;
    }
    if (step.receipt) {
      project.undo(step.receipt);
    }
    step.card.label = step.before;
    this.#passed.delete(step.card.row);
    const place = this.#trail.lastIndexOf(step.card);
    if (step.isNew) {
      this.#ahead.unshift(...this.#trail.splice(place + 1));
    }
    announce(`Undone: row ${step.card.id}.`);
    this.#moveTo(place);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    const isOurs = this.root.contains(target) || target.matches("body, main");
    const isEditing = target instanceof HTMLInputElement && target.value !== target.defaultValue;
    const isCommand = event.ctrlKey || event.metaKey;
    if (!isOurs || project.isGone || event.isComposing) {
      return;
    }
    if (event.repeat && (!isEditing || event.key === "Enter")) {
      // A key that is held down would label row after row unseen.
      if (/^(\d|Enter)$/.test(event.key)) {
        event.preventDefault();
      }
      return;
    }
    if (isCommand && event.key === "z" && !isEditing) {
      this.#undo();
    } else if (isCommand || event.altKey) {
      return;
    } else if (event.key === "ArrowLeft" && !isEditing) {
      this.#back();
    } else if (event.key === "ArrowRight" && !isEditing) {
      this.#forward();
    } else if (event.key === "Escape") {
      this.root.querySelector("article")?.focus();
    } else if (!this.#controls?.onKey(event)) {
      return;
    }
    event.preventDefault();
  }
}

/** @param {Card} card */
function caption(card) {
  let note = "";
  if (card.label !== null) {
    note = `Labeled ${answerText(card.label)}.`;
  }
  if (card.doubt !== undefined) {
    note += ` The other labels suggest ${card.doubt || "no tags"}.`;
  }
  return element(
    "p",
    { class: "caption" },
    element("span", {}, `Row ${card.id}`),
    note !== "" && element("strong", {}, note),
  );
}
