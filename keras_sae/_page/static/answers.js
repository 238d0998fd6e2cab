// The controls that give one row its answer: a class, some tags, or numbers.

import {
  button,
  className,
  element,
  field,
  fill,
  form,
  hint,
  isTyping,
  key,
  setAttributes,
} from "./dom.js";
import { project } from "./project.js";
import { answerText } from "./rows.js";
import { Typeahead } from "./typeahead.js";

/** @import { Answer, Card } from "./types.js" */

/**
 * @typedef {object} Controls
 * @property {HTMLElement} root
 * @property {HTMLElement} [focus] What takes the focus, if the row does not.
 * @property {(event: KeyboardEvent) => boolean} onKey Whether it took the key.
 */

/** @typedef {Map<string, string>} Keyed The classes that are shown, each with its key or "". */

const KEYS = [..."1234567890"];
const SHORT_NAME = 10; // characters

/**
 * They stay as they are while the row is shown, so that no key changes its meaning under a finger.
 * @param {Card} card
 * @param {(answer: Answer) => void} answer
 * @param {string[]} pinned Classes that come first.
 * @returns {Controls}
 */
export function controlsFor(card, answer, pinned) {
  if (project.task === "regression") {
    return numberControls(card, answer);
  }
  const keyed = keyedClasses(card, pinned);
  /** @param {Answer} given */
  const give = (given) => {
    for (const name of pinned.filter((own) => [given].flat().includes(own))) {
      project.makeClass(name);
    }
    answer(given);
  };
  return project.task === "multilabel"
    ? tagControls(card, give, keyed)
    : classControls(card, give, keyed);
}

/**
 * Up to ten classes keep their keys from row to row. Of more, the likeliest get them.
 * @param {Card} card
 * @param {string[]} pinned
 * @returns {Keyed}
 */
function keyedClasses(card, pinned) {
  const all = [...new Set([...pinned, ...project.classes])];
  const own = [card.label ?? []].flat().map(String);
  const likeliest = [...new Set([...pinned, ...own, ...card.ranking])].filter((name) =>
    all.includes(name),
  );
  const shown = all.length > KEYS.length ? likeliest.slice(0, KEYS.length - 1) : all;

  // A digit that starts a name is that class's key, or else starts to type it.
  const startedBy = (/** @type {string} */ digit) => all.filter((name) => name.startsWith(digit));
  const areNumbered = 2 * KEYS.flatMap(startedBy).length > all.length;
  const free = areNumbered ? [] : KEYS.filter((digit) => !startedBy(digit).length);
  return new Map(
    shown.map((name) => {
      const isOwnKey = KEYS.includes(name[0]) && startedBy(name[0]).length === 1;
      return [name, isOwnKey ? name[0] : (free.shift() ?? "")];
    }),
  );
}

/**
 * @param {Card} card
 * @param {(answer: Answer) => void} answer
 * @param {Keyed} keyed
 * @returns {Controls}
 */
function classControls(card, answer, keyed) {
  const usual = String(card.label ?? card.guess ?? "");
  const hasUsual = keyed.has(usual);
  const choices = [...keyed].map(([name, digit]) => {
    const note = name === usual ? (card.label === null ? "guess ↵" : "your label ↵") : "";
    return choice(name, digit, () => answer(name), note);
  });
  const box = new Typeahead(
    project.classes.length
      ? "Type a class, or a new one (before a digit, press /)"
      : "Type the first class",
    answer,
    true,
  );
  return {
    root: element("div", { class: "answers" }, choiceList(keyed, choices), box.root),
    onKey: (event) => onClassKey(event, keyed, box, answer, () => hasUsual && answer(usual)),
  };
}

/**
 * @param {Card} card
 * @param {(answer: Answer) => void} answer
 * @param {Keyed} keyed
 * @returns {Controls}
 */
function tagControls(card, answer, keyed) {
  const given = [card.label ?? card.guess ?? []].flat().map(String);
  const tags = new Set(given.filter((name) => project.classes.includes(name)));
  const list = choiceList(keyed, []);
  /** @type {Map<string, HTMLElement>} */
  const choices = new Map();
  const save = button("", () => answer([...tags]), { class: "primary" });

  /** @param {string} name */
  function add(name, digit = "") {
    choices.set(name, list.appendChild(choice(name, digit, () => toggle(name), "")));
  }
  /** @param {string} name */
  function toggle(name) {
    if (!tags.delete(name)) {
      tags.add(name);
    }
    update();
  }
  function update() {
    for (const name of [...tags].filter((own) => !choices.has(own))) {
      add(name);
    }
    for (const [name, control] of choices) {
      setAttributes(control, { "aria-pressed": String(tags.has(name)) });
    }
    fill(save, tags.size ? `Save ${answerText([...tags])}` : "Save with no tags", key("Enter"));
  }

  for (const [name, digit] of keyed) {
    add(name, digit);
  }
  update();
  const box = new Typeahead(
    project.hasClasses ? "Type a tag, or a new one" : "Type a tag",
    toggle,
    project.hasClasses,
  );
  return {
    root: element("div", { class: "answers" }, list, box.root, save),
    onKey: (event) => onClassKey(event, keyed, box, toggle, () => answer([...tags])),
  };
}

/**
 * A digit picks its class, and any other character starts the search for one.
 * @param {KeyboardEvent} event
 * @param {Keyed} keyed
 * @param {Typeahead} box
 * @param {(name: string) => void} pick
 * @param {() => void} confirm
 */
function onClassKey(event, keyed, box, pick, confirm) {
  const [name] = [...keyed].find(([, digit]) => digit === event.key) ?? [];
  if (event.key === "Enter" && !box.input.value && !isOnControl(event, box)) {
    confirm();
    return true;
  }
  if (isTyping(event)) {
    return false;
  }
  if (name !== undefined) {
    pick(name);
    return true;
  }
  if (/^\S$/u.test(event.key) || event.key === "Dead" || event.key === "Process") {
    box.input.focus();
  }
  return event.key === "/";
}

/**
 * Whether Enter has its own meaning where the focus is.
 * @param {KeyboardEvent} event
 * @param {Typeahead} box
 */
function isOnControl(event, box) {
  const control =
    event.target instanceof Element && event.target.closest("a, button, summary, input");
  return (
    Boolean(control) &&
    control !== box.input &&
    !(control instanceof Element && control.matches("[aria-pressed]"))
  );
}

/**
 * @param {Keyed} keyed
 * @param {HTMLElement[]} choices
 */
function choiceList(keyed, choices) {
  const areShort = [...project.classes, ...keyed.keys()].every((name) => name.length <= SHORT_NAME);
  return element("div", { class: areShort ? "choices short" : "choices" }, ...choices);
}

/**
 * @param {string} name
 * @param {string} digit
 * @param {() => void} pick
 * @param {string} note
 */
function choice(name, digit, pick, note) {
  const content = [
    digit !== "" && key(digit),
    className(name),
    note !== "" && element("small", {}, note),
  ];
  const title = project.description(name) || undefined;
  return button(content, pick, {
    class: note ? "choice usual" : "choice",
    title,
    "aria-keyshortcuts": digit || undefined,
  });
}

/**
 * @param {Card} card
 * @param {(answer: Answer) => void} answer
 * @returns {Controls}
 */
function numberControls(card, answer) {
  const inputs = numberInputs(card.label);
  const save = element("button", { class: "primary" }, "Save", key("Enter"));
  const submit = () => answer(inputs.map((input) => Number(input.value)));
  const fields = inputs.map((input, place) => field(project.overview.targets[place], input));
  const guess = card.guess !== null && hint(`The model guesses ${answerText(card.guess)}.`);
  return {
    root: element(
      "div",
      { class: "answers" },
      form(submit, { class: "line" }, ...fields, save),
      guess,
    ),
    focus: inputs[0],
    onKey: () => false,
  };
}

/** @param {Answer | null} label A browser's own box for numbers would read 1,5 as 15. */
export function numberInputs(label) {
  const attributes = {
    type: "text",
    required: true,
    size: 10,
    autocomplete: "off",
    pattern: String.raw`\s*[\-+]?(\d+\.?\d*|\.\d+)([eE][\-+]?\d+)?\s*`,
    title: "A number such as 1250.5, with no comma",
  };
  return project.overview.targets.map((_, place) => {
    const input = element("input", { ...attributes, value: label?.[place] });
    input.addEventListener("focus", () => input.select());
    return input;
  });
}
