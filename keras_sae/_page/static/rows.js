// Drawing a row: its photo, its texts and its other cells.

import { counted, element, hint } from "./dom.js";
import { address } from "./server.js";

/** @import { Answer, Card } from "./types.js" */

/** @typedef {{words: string[], columns: string[]}} Reasons */

const LONG_CELL = 40; // characters, from which a cell is set as running text
const FEW_CELLS = 2;
const UNSPACED = "\\u0e00-\\u0e7f\\u3040-\\u9fff"; // scripts that put no space between words

/**
 * @param {Card} card
 * @param {"small" | "large"} size
 * @param {Reasons} reasons
 */
export function rowContent(card, size, reasons = { words: [], columns: [] }) {
  const hasFew = card.cells.length <= FEW_CELLS;
  const texts = card.cells.filter(
    ([, text]) => text.length > LONG_CELL || (hasFew && /\p{L}/u.test(text)),
  );
  const others = card.cells.filter((cell) => !texts.includes(cell));
  const paragraphs = texts.map(([name, text]) =>
    element(
      "div",
      { class: "text" },
      card.cells.length > 1 && element("span", { class: "name" }, name),
      element("p", { dir: "auto" }, ...marked(text, reasons.words)),
    ),
  );
  return element(
    "div",
    { class: `row ${size}` },
    card.hasPhoto && photo(card, size),
    card.pixels && picture(card.pixels, card.id),
    ...paragraphs,
    others.length > 0 && cellList(others, reasons.columns),
    card.hiddenCells > 0 && hint(`And ${counted(card.hiddenCells, "more column")}.`),
  );
}

/** @param {Answer} answer */
export function answerText(answer) {
  return [answer].flat().join(", ") || "no tags";
}

/**
 * @param {Card} card
 * @param {"small" | "large"} size
 */
function photo(card, size) {
  const image = element("img", { src: photoAddress(card, size), alt: `Photo ${card.id}` });
  image.addEventListener("error", () =>
    image.replaceWith(hint(`The photo of ${card.id} cannot be read.`)),
  );
  return image;
}

/**
 * @param {Card} card
 * @param {"small" | "large"} size
 */
export function photoAddress(card, size) {
  return address(`/photo/${size}/${card.row}`);
}

/**
 * @param {number[]} pixels
 * @param {string} id
 */
function picture(pixels, id) {
  const side = Math.sqrt(pixels.length);
  const canvas = element("canvas", {
    width: side,
    height: side,
    role: "img",
    "aria-label": `Picture ${id}`,
  });
  const image = new ImageData(side, side);
  pixels.forEach((value, place) => {
    image.data[4 * place + 3] = 255 * value;
  });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}

/**
 * @param {[string, string][]} cells
 * @param {string[]} deciding
 */
function cellList(cells, deciding) {
  const entries = cells.map(([name, text]) => {
    const value = deciding.includes(name) ? element("mark", {}, text || "blank") : text;
    return element("div", {}, element("dt", {}, name), element("dd", { dir: "auto" }, value));
  });
  return element("dl", {}, ...entries);
}

/**
 * @param {string} text
 * @param {string[]} words They hold letters, digits and apostrophes alone.
 */
function marked(text, words) {
  if (!words.length) {
    return [text];
  }
  const letter = `(?![${UNSPACED}])[\\p{L}\\p{N}_]`;
  const patterns = words.map((word) =>
    new RegExp(`[${UNSPACED}]`, "u").test(word) ? word : `(?<!${letter})${word}(?!${letter})`,
  );
  const pieces = text.split(new RegExp(`(${patterns.join("|")})`, "iu"));
  return pieces.map((piece, place) => (place % 2 ? element("mark", {}, piece) : piece));
}
