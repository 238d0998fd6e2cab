// Asking the server, which wants the token of the page's link.

import { element, fill, hint } from "./dom.js";

/** @import { Progress } from "./types.js" */

const TOKEN = new URLSearchParams(location.search).get("token") ?? "";
const MILLISECONDS_TO_ANSWER = 35_000;

/** The server understood, and said no. Asking again will not help. */
export class Refusal extends Error {}

/** The server does not answer, or is another than the link's. */
export class Gone extends Error {}

/** The server is working on it. */
export class Pending extends Error {
  /** @param {Progress | null} progress */
  constructor(progress) {
    super("Pending");
    this.progress = progress;
  }
}

/** @param {string} path For what cannot send a header, such as a photo. */
export function address(path) {
  return `${path}?token=${encodeURIComponent(TOKEN)}`;
}

/**
 * @param {string} name
 * @param {object} fields
 * @returns {Promise<any>}
 */
export async function ask(name, fields = {}) {
  const response = await fetch(`/api/${name}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${TOKEN}`, "Content-Type": "application/json" },
    body: JSON.stringify(fields),
    signal: AbortSignal.timeout(MILLISECONDS_TO_ANSWER),
  }).catch(() => null);
  if (!response || response.status === 403) {
    throw new Gone("The server is gone.");
  }
  if (response.status === 200) {
    return response.json();
  }
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  if (response.status === 202) {
    throw new Pending(answer.progress);
  }
  throw [400, 413].includes(response.status) ? new Refusal(answer.error) : new Error(answer.error);
}

/**
 * Ask until the answer is there. Meanwhile `place` shows the progress, and then any error.
 * @param {string} name
 * @param {object} fields
 * @param {HTMLElement} place
 * @param {AbortSignal} signal
 * @returns {Promise<any>} It is null after an error, or once the user has left.
 */
export async function awaited(name, fields, place, signal) {
  while (!signal.aborted) {
    try {
      const answer = await ask(name, fields);
      if (signal.aborted) {
        break;
      }
      fill(place);
      return answer;
    } catch (error) {
      if (!signal.aborted) {
        fill(place, hindrance(error));
      }
      if (!(error instanceof Pending)) {
        break;
      }
    }
  }
  return null;
}

/** @param {unknown} error What `ask` threw. */
export function hindrance(error) {
  if (error instanceof Pending) {
    return hint(progressBar(error.progress?.title ?? "Working", error.progress));
  }
  return element("p", { class: "error", role: "alert" }, messageOf(error));
}

/**
 * @param {string} title
 * @param {Progress | null} progress
 */
export function progressBar(title, progress) {
  const bar = element("progress", { value: progress?.done, max: progress?.total });
  return element("label", { class: "progress" }, `${title}…`, bar);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
