// What the page knows of the project, which it keeps up to date, and how it labels rows.

import { outbox, outcomeOf } from "./outbox.js";
import { ask, Gone } from "./server.js";

/** @import { Answer, Card, Overview, Task, Work } from "./types.js" */

const MILLISECONDS_TO_POLL = 300;

/** It tells of "work" at each poll, and of "change" once labels or suggestions have changed. */
class Project extends EventTarget {
  overview = /** @type {Overview} */ ({});
  /** @type {Work | null} */
  work = null;
  isGone = false;
  /** @type {Task | null} The user's choice, until a label has settled it. */
  chosenTask = null;
  /** @type {Set<string>} Classes that were made here, and that the server has yet to list. */
  #newClasses = new Set();
  /** @type {string[]} */
  #order = [];

  async start() {
    this.overview = await ask("overview");
    outbox.open(this.overview.identity);
    outbox.addEventListener("refused", (event) => this.#forgetClassesOf(outcomeOf(event).fields));
    this.#poll();
  }

  /** @param {{name?: string, label?: Answer | null}} fields Of a change that was refused. */
  #forgetClassesOf(fields) {
    for (const name of [fields.name, fields.label].flat()) {
      this.#newClasses.delete(String(name));
    }
  }

  get task() {
    return (this.overview.isTaskOpen && this.chosenTask) || this.overview.task;
  }

  /** Each keeps its place while the page is open, and so its key. */
  get classes() {
    const all = new Set([...this.overview.classes.map((own) => own.name), ...this.#newClasses]);
    this.#order = [...new Set([...this.#order.filter((name) => all.has(name)), ...all])];
    return this.#order;
  }

  /** @param {string} name Of a class that may be new, and is about to be a label. */
  makeClass(name) {
    if (this.classes.includes(name)) {
      return;
    }
    this.#newClasses.add(name);
    const isFormer = this.overview.formerNames.some((old) => folded(old) === folded(name));
    if (this.overview.isClosed || isFormer) {
      outbox.post("add_class", { name }, `The class ${name}`);
    }
  }

  /** Whether there is one column of classes or tags, which can be made, renamed and found. */
  get hasClasses() {
    return this.task !== "regression" && this.overview.targets.length === 1;
  }

  /** @param {string} name */
  description(name) {
    return this.overview.classes.find((own) => own.name === name)?.description ?? "";
  }

  /**
   * @param {Card[]} cards
   * @param {Answer | null} label Null skips them.
   * @param {{origin: string, find?: string}} how
   * @returns {string} The receipt, by which it is undone.
   */
  label(cards, label, how) {
    const rows = cards.map((card) => card.row);
    const which = cards.length === 1 ? `row ${cards[0].id}` : `${cards.length} rows`;
    const what = label === null ? `Skipping ${which}` : `The label of ${which}`;
    return outbox.post("label", { rows, label, task: this.task, ...how }, what);
  }

  /** @param {string} receipt */
  undo(receipt) {
    outbox.post("undo", { of: receipt }, "The undo");
  }

  async refresh() {
    const wasSaved = outbox.letters.length === 0;
    const before = [...this.#newClasses];
    this.overview = await ask("overview");
    for (const name of wasSaved ? before : []) {
      this.#newClasses.delete(name);
    }
    this.dispatchEvent(new Event("change"));
  }

  async #poll() {
    try {
      /** @type {Work} */
      const work = await ask("work");
      if (this.isGone || work.step !== this.work?.step || work.version !== this.work?.version) {
        await this.refresh();
      }
      this.work = work;
      this.isGone = false;
    } catch (error) {
      this.isGone = error instanceof Gone;
    }
    this.dispatchEvent(new Event("work"));
    setTimeout(() => this.#poll(), MILLISECONDS_TO_POLL);
  }
}

/** @param {string} name Spellings of one class differ in case alone. */
export function folded(name) {
  return name.toLowerCase().replace(/\s+/g, " ");
}

export const project = new Project();
