// The small parts that every screen uses.
import { ApiError, lacksRight, queryOf } from "./api.js";
import { element } from "./dom.js";

/** @typedef {import("./dom.js").Content} Content */

const TONES = Object.entries({
  bad: "breaking violated critical high data_destructive access_widened blocked paused gate_closed " +
    "quarantine block_step block_run",
  doubtful: "conditionally_compatible unknown unverifiable medium hazard waiting pending due behind " +
    "resyncing backfilling observed reviewed different missing extra",
  good: "compatible holds approved acknowledged accepted incorporated resolved live",
});

/** @param {string} word One of the extension's words, such as "field_removed". */
export function spelled(word) {
  return word.replace(/_/g, " ");
}

/**
 * Gives the class that colours a word. The word itself is always shown too.
 * @param {import("./types.js").Text} word
 */
export function toneOf(word) {
  const found = TONES.find(([, words]) => words.split(" ").includes(word || ""));

  return found ? found[0] : "plain";
}

/**
 * @param {import("./types.js").Text} word
 * @param {string} [label]
 */
export function badge(word, label) {
  return word ? element("span", { class: `badge ${toneOf(word)}` }, label || spelled(word)) : null;
}

/** @param {string} state */
export function isOpen(state) {
  return state === "observed" || state === "reviewed";
}

/** @param {string} state */
export function stateBadge(state) {
  return badge(state, isOpen(state) ? `open, ${state}` : state);
}

/** @param {Content} content */
export function code(content) {
  return element("code", {}, content);
}

/** @param {Content[]} content */
export function remark(...content) {
  return element("p", { class: "soft" }, ...content);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {string} moment */
export function time(moment) {
  const date = new Date(moment);

  return element("time", { datetime: moment, title: moment },
    isNaN(date.getTime()) ? moment : date.toLocaleString([], { dateStyle: "medium", timeStyle: "short" }));
}

/**
 * @param {string} screen
 * @param {import("./api.js").Arguments} [values]
 */
export function address(screen, values = {}) {
  return `#/${screen}${queryOf(values)}`;
}

/**
 * @param {Content} label
 * @param {string} screen
 * @param {import("./api.js").Arguments} [values]
 */
export function link(label, screen, values) {
  return element("a", { href: address(screen, values) }, label);
}

/** @param {string} subject */
export function subjectLink(subject) {
  return link(code(subject), "subject", { subject });
}

/**
 * @param {string} text
 * @param {HTMLElement} control
 */
export function labelled(text, control) {
  return element("label", {}, element("span", {}, text), control);
}

/**
 * @param {[value: string, label: string][]} options
 * @param {string} [chosen]
 */
export function select(options, chosen) {
  return element("select", {},
    options.map(([value, label]) => element("option", { value, selected: value === chosen }, label)));
}

/** @param {string[]} headings */
export function table(headings) {
  const body = element("tbody");
  const head = element("tr", {}, headings.map((text) => element("th", { scope: "col" }, text)));

  return {
    body,
    whole: element("table", {}, element("thead", {}, head), body),
    /**
     * On a narrow screen the cells lie under each other, each with its heading.
     * @param {Content[]} cells
     */
    row: (cells) => element("tr", {}, cells.map((cell, i) => element("td", { "data-heading": headings[i] }, cell))),
  };
}

/** @param {unknown} error */
export function errorBox(error) {
  const more = error instanceof ApiError ? [error.detail, error.hint, error.sqlstate && `SQLSTATE ${error.sqlstate}`] : [];

  return element("div", { class: `notice ${lacksRight(error) ? "doubtful" : "bad"}`, role: "alert" },
    element("strong", {}, lacksRight(error) ? "Your role lacks a right. " : "That did not work. "),
    error instanceof Error ? error.message : String(error),
    more.map((text) => text && remark(text)));
}
