// A map of the rows. Hovering shows one, and a box that is dragged or moved by keys selects some.

import { announce, counted, element, fill, hint, setAttributes } from "./dom.js";
import { project } from "./project.js";
import { answerText, rowContent } from "./rows.js";
import { ask } from "./server.js";

/** @import { Point } from "./types.js" */

/** @typedef {{x: number, y: number}} Spot On the map, from 0 to 1. */

const WIDTH = 1000;
const HEIGHT = 620;
const MARGIN = 16;
const COLOURS = 10;
const NEAR = 0.025; // to a dot, for the pointer to be on it
const BOX = 0.1; // the side of the box that keys move
const ARROWS = new Map([
  ["ArrowLeft", [-1, 0]],
  ["ArrowRight", [1, 0]],
  ["ArrowUp", [0, -1]],
  ["ArrowDown", [0, 1]],
]);

export class RowMap {
  #points;
  #select;
  #box = shape("rect", { class: "box" });
  #preview = element("div", { class: "preview" });
  /** @type {Point | undefined} */
  #previewed;
  /** @type {Spot | null} */
  #dragStart = null;
  #cursor = { x: 0.5, y: 0.5 };
  #svg = shape("svg", {
    viewBox: `${-MARGIN} ${-MARGIN} ${WIDTH + 2 * MARGIN} ${HEIGHT + 2 * MARGIN}`,
    tabindex: 0,
    role: "application",
    "aria-label": "Map of the rows. The arrow keys move a box, and Enter opens its rows.",
  });

  /**
   * @param {Point[]} points
   * @param {(rows: number[]) => void} select
   */
  constructor(points, select) {
    this.#points = points;
    this.#select = select;
    fill(this.#svg, ...points.map(dot), this.#box);
    fill(
      this.#preview,
      hint(
        "Point at a dot to see its row. Drag a box, or use the arrows and Enter, to label rows.",
      ),
    );
    this.root = element(
      "div",
      { class: "map" },
      this.#svg,
      element("div", {}, this.#preview, legend()),
    );
    this.#svg.addEventListener("pointerdown", (event) => {
      this.#dragStart = this.#spotOf(event);
      this.#svg.setPointerCapture(event.pointerId);
    });
    this.#svg.addEventListener("pointermove", (event) => this.#onMove(this.#spotOf(event)));
    this.#svg.addEventListener("pointerup", (event) => this.#onRelease(this.#spotOf(event)));
    this.#svg.addEventListener("keydown", (event) => this.#onKey(event));
  }

  /** @param {PointerEvent} event */
  #spotOf(event) {
    const matrix = this.#svg.getScreenCTM()?.inverse();
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(matrix);
    return { x: x / WIDTH, y: y / HEIGHT };
  }

  /** @param {Spot} spot */
  #onMove(spot) {
    if (this.#dragStart) {
      this.#frame(this.#dragStart, spot);
    } else {
      this.#show(nearestFirst(this.#points, spot).find((point) => distance(point, spot) < NEAR));
    }
  }

  /** @param {Spot} spot A tap stands for a small box around it. */
  #onRelease(spot) {
    const start = this.#dragStart;
    this.#dragStart = null;
    if (start) {
      this.#open(
        distance(start, spot) < NEAR / 2
          ? this.#frameAround(spot, 2 * NEAR)
          : this.#frame(start, spot),
      );
    }
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const arrow = ARROWS.get(event.key);
    if (arrow) {
      const [x, y] = [this.#cursor.x, this.#cursor.y].map((at, axis) =>
        Math.min(1, Math.max(0, at + (arrow[axis] * BOX) / 2)),
      );
      this.#cursor = { x, y };
      const inside = this.#frameAround(this.#cursor, BOX);
      announce(counted(inside.length, "row"));
      this.#show(inside[0]);
    } else if (event.key === "Enter") {
      this.#open(this.#frameAround(this.#cursor, BOX));
    } else {
      return;
    }
    event.preventDefault();
  }

  /** @param {Point[]} points */
  #open(points) {
    if (points.length) {
      this.#select(points.map((point) => point.row));
    }
  }

  /**
   * @param {Spot} middle
   * @param {number} side
   */
  #frameAround({ x, y }, side) {
    return this.#frame({ x: x - side / 2, y: y - side / 2 }, { x: x + side / 2, y: y + side / 2 });
  }

  /**
   * Draw the box between two corners, and return its points, the most central first.
   * @param {Spot} from
   * @param {Spot} to
   */
  #frame(from, to) {
    const middle = { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 };
    const width = Math.abs(to.x - from.x);
    const height = Math.abs(to.y - from.y);
    setAttributes(this.#box, {
      x: WIDTH * (middle.x - width / 2),
      y: HEIGHT * (middle.y - height / 2),
      width: WIDTH * width,
      height: HEIGHT * height,
    });
    const inside = this.#points.filter(
      ({ x, y }) => Math.abs(x - middle.x) <= width / 2 && Math.abs(y - middle.y) <= height / 2,
    );
    return nearestFirst(inside, middle);
  }

  /** @param {Point | undefined} point */
  async #show(point) {
    if (!point || point === this.#previewed) {
      return;
    }
    this.#previewed = point;
    const answer = await ask("cards", { rows: [point.row] }).catch(() => null);
    if (answer && point === this.#previewed) {
      const known = point.label ?? point.guess;
      const note =
        known !== null &&
        hint(`${point.label === null ? "Guess:" : "Labeled"} ${answerText(known)}`);
      fill(this.#preview, rowContent(answer.cards[0], "small"), note);
    }
  }
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {import("./dom.js").Attributes} attributes
 */
function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(made, attributes);
  return made;
}

/** @param {Point} point */
function dot(point) {
  const [name] = [point.label ?? point.guess].flat();
  const kind = point.label === null ? "guessed" : "labeled";
  const colour = colourOf(project.classes.indexOf(String(name)));
  return shape("circle", {
    cx: WIDTH * point.x,
    cy: HEIGHT * point.y,
    r: 5,
    class: `${kind} ${colour}`,
  });
}

/** @param {number} place Of a class. */
function colourOf(place) {
  return place < 0 ? "" : `colour-${place % COLOURS}`;
}

function legend() {
  const names = project.classes;
  if (names.length > COLOURS) {
    return hint("Dots with an edge have labels. With so many classes, colours repeat.");
  }
  const entries = names.map((name, place) => element("li", { class: colourOf(place) }, name));
  return element(
    "div",
    {},
    element("ul", { class: "legend" }, ...entries),
    hint("Dots with an edge have labels."),
  );
}

/**
 * @param {Spot} a
 * @param {Spot} b
 */
function distance(a, b) {
  return Math.hypot(a.x - b.x, ((a.y - b.y) * HEIGHT) / WIDTH);
}

/**
 * @param {Point[]} points
 * @param {Spot} spot
 */
function nearestFirst(points, spot) {
  return points.toSorted((a, b) => distance(a, spot) - distance(b, spot));
}
