// Changes on their way to the disk. They go in order, and the browser keeps each until the server
// has said that it is saved. The server knows a change by its receipt, so it may come twice.

import { ask, Gone, messageOf, Refusal } from "./server.js";

/** @typedef {{key: string, name: string, fields: Record<string, unknown>, what: string}} Letter */
/** @typedef {{message: string, fields: Record<string, unknown>}} Outcome */

const MILLISECONDS_TO_RETRY = 1000;

/** It tells of "change", and gives the `Outcome` of each letter that is "saved" or "refused". */
class Outbox extends EventTarget {
  /** @type {Letter[]} */
  letters = [];
  /** Why the server cannot save just now, or "". */
  failure = "";
  #prefix = "";
  #lastTime = 0;
  #isSending = false;
  /** @type {Map<unknown, (answer: any) => void>} */
  #waiting = new Map();

  /** @param {string} identity The project's. What its earlier pages left is sent first. */
  open(identity) {
    this.#prefix = `keras-sae ${identity} `;
    const stored = Object.entries(storage() ?? {}).filter(([key]) => key.startsWith(this.#prefix));
    this.letters = stored.sort().map(([, text]) => JSON.parse(text));
    this.#send();
  }

  /**
   * @param {string} name
   * @param {Record<string, unknown>} fields
   * @param {string} what For a message, such as "The label of row 7".
   * @returns {string} Its receipt.
   */
  post(name, fields, what) {
    const receipt = crypto.randomUUID();
    this.#lastTime = Math.max(Date.now(), this.#lastTime + 1);
    const key = `${this.#prefix}${this.#lastTime} ${receipt}`;
    const letter = { key, name, fields: { ...fields, receipt }, what };
    this.letters.push(letter);
    try {
      storage()?.setItem(key, JSON.stringify(letter));
    } catch {
      // The storage is full. The letter still goes, and the page warns before it is closed.
    }
    this.#send();
    return receipt;
  }

  /**
   * @param {string} receipt Of a letter that was just posted.
   * @returns {Promise<any>} The server's answer, or null if it refuses.
   */
  answerTo(receipt) {
    return new Promise((resolve) => this.#waiting.set(receipt, resolve));
  }

  /** The rows whose labels are on their way. */
  get rows() {
    return this.letters.flatMap((letter) => /** @type {number[]} */ (letter.fields.rows ?? []));
  }

  /** @returns {Promise<void>} Once nothing is on its way. */
  async emptied() {
    while (this.letters.length) {
      await new Promise((resolve) => this.addEventListener("change", resolve, { once: true }));
    }
  }

  async #send() {
    this.dispatchEvent(new Event("change"));
    if (this.#isSending) {
      return;
    }
    this.#isSending = true;
    while (this.letters.length) {
      await this.#deliver(this.letters[0]);
      this.dispatchEvent(new Event("change"));
    }
    this.#isSending = false;
  }

  /** @param {Letter} letter */
  async #deliver(letter) {
    try {
      this.#settle(letter, await ask(letter.name, letter.fields), letter.what);
    } catch (error) {
      if (error instanceof Refusal) {
        this.#settle(letter, null, `${letter.what} was not saved. ${error.message}`);
        return;
      }
      this.failure = error instanceof Gone ? "" : messageOf(error);
      await new Promise((resolve) => setTimeout(resolve, MILLISECONDS_TO_RETRY));
    }
  }

  /**
   * @param {Letter} letter
   * @param {object | null} answer Null for a refusal.
   * @param {string} message
   */
  #settle(letter, answer, message) {
    this.letters.shift();
    this.failure = "";
    storage()?.removeItem(letter.key);
    const detail = { message, fields: letter.fields };
    this.dispatchEvent(new CustomEvent(answer ? "saved" : "refused", { detail }));
    this.#waiting.get(letter.fields.receipt)?.(answer);
    this.#waiting.delete(letter.fields.receipt);
  }
}

/** @param {Event} event One that is "saved" or "refused". */
export function outcomeOf(event) {
  return /** @type {CustomEvent<Outcome>} */ (event).detail;
}

/** It is null where the user has forbidden pages to store anything. */
function storage() {
  try {
    return localStorage;
  } catch {
    return null;
  }
}

export const outbox = new Outbox();
