// What the server sends. This file has types alone, so no browser loads it.

/** @typedef {"classification" | "multilabel" | "regression"} Task */

/** @typedef {string | string[] | number[]} Answer A class, some tags, or a number a target. */

/**
 * @typedef {object} Card A row.
 * @property {number} row Its number, by which the server knows it.
 * @property {string} id
 * @property {[string, string][]} cells
 * @property {number} hiddenCells
 * @property {boolean} hasPhoto
 * @property {number[] | null} pixels A square picture, from 0 to 1.
 * @property {Answer | null} label
 * @property {boolean} isBlind Whether an audit drew it.
 * @property {"given" | "suggested"} origin
 * @property {Answer | null} guess
 * @property {string[]} ranking The likeliest classes or tags.
 * @property {string} [doubt] What the other labels say instead of its own.
 */

/** @typedef {{name: string, count: number, description: string}} Class */

/**
 * @typedef {object} Overview
 * @property {string} identity
 * @property {string} name
 * @property {string[]} targets
 * @property {Task} task
 * @property {boolean} isTaskOpen Whether the first label will settle the task.
 * @property {boolean} isClosed Whether a new class must be added before it is used.
 * @property {boolean} takesWords Whether the rows may have texts or photos to search by words.
 * @property {Class[]} classes
 * @property {number} rows
 * @property {number} labels
 * @property {number} skipped
 * @property {number} auditOpen Rows of any audit that have no label.
 * @property {number} scoreOpen Those of the random audits, which score the model.
 * @property {number} scoreDone
 * @property {string | null} counted The class that the latest of the other audits counts.
 * @property {string[]} formerNames Of renamed classes. A label by such a name means the new one.
 */

/** @typedef {{title: string, done: number, total: number}} Progress */

/**
 * @typedef {object} Work
 * @property {number} step The project's latest.
 * @property {number} version It grows whenever some work ends.
 * @property {boolean} isReading
 * @property {[number, number]} part
 * @property {Progress | null} progress
 * @property {boolean} isTraining
 * @property {string[]} failures
 */

/**
 * @typedef {object} Remaining
 * @property {number | null} count
 * @property {number} low
 * @property {number} high
 * @property {number} found
 * @property {string} summary
 */

/**
 * @typedef {object} Evaluation
 * @property {string} measure
 * @property {number} score
 * @property {number | null} low
 * @property {number | null} high
 * @property {number} uncovered_rows
 * @property {string} summary
 */

/**
 * @typedef {object} Status
 * @property {Record<string, number>} byOrigin
 * @property {{labels: number, changed: number, compared: number}[]} rounds
 * @property {number | null} change
 * @property {boolean} isSettled
 * @property {Evaluation | null} audit
 * @property {boolean} isModelCurrent
 * @property {[string, Remaining][]} remaining
 * @property {string[]} notes
 * @property {{step: number, labeler: string, what: string, undone: boolean, canUndo: boolean}[]} history
 */

/**
 * @typedef {object} Group
 * @property {number} size
 * @property {number} unlabeled
 * @property {string} telling
 * @property {Card[]} typical
 * @property {number[]} rows The unlabeled ones, the most typical first.
 */

/** @typedef {{row: number, x: number, y: number, label: Answer | null, guess: Answer | null}} Point */

/**
 * @typedef {object} Screen
 * @property {HTMLElement} root What it draws into.
 * @property {string} argument What follows its name in the address.
 * @property {AbortSignal} signal It is aborted when the user leaves.
 */

export {};
