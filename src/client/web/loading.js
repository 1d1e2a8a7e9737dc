// Content that comes later, or a part at a time. No list is ever cut: its rest is a button away.
import { get } from "./api.js";
import { element, fill, focusOn } from "./dom.js";
import { errorBox, remark, table } from "./widgets.js";

/** @typedef {import("./dom.js").Content} Content */

const PAGE_ROWS = 50;

export function placeholder() {
  return element("div", { "aria-busy": "true" }, remark("Loading…"));
}

/**
 * A place that shows what a promise gives, or its error.
 * @param {Promise<Content>} coming
 */
export function later(coming) {
  const place = placeholder();

  coming.catch(errorBox).then((content) => {
    fill(place, content);
    place.removeAttribute("aria-busy");
  });
  return place;
}

/**
 * A section that is closed, and loads its content when it is first opened.
 * @param {string} summary
 * @param {() => Promise<Content>} load
 */
export function disclosure(summary, load) {
  const details = element("details", {}, element("summary", {}, summary));

  details.addEventListener("toggle", () => details.append(later(load())), { once: true });
  return details;
}

/**
 * Puts the first items in a list, and gives the button that adds more, if there are any.
 * @template Item
 * @param {Element} list
 * @param {Item[]} items
 * @param {(item: Item) => Element} draw
 * @param {number} step
 */
export function fillInSteps(list, items, draw, step) {
  const button = element("button", { type: "button", class: "more" });
  let shown = 0;
  const add = (/** @type {number} */ count) => {
    const added = items.slice(shown, shown + count).map(draw);

    list.append(...added);
    shown += added.length;
    fill(button, `Show more (${(items.length - shown).toLocaleString("en")} left)`);
    if (shown === items.length) button.remove();
    return added[0];
  };

  add(step);
  button.addEventListener("click", () => focusOn(add(Math.max(step, PAGE_ROWS))));
  return shown < items.length && button;
}

/**
 * Puts an operation's first page in a list, and gives the button for the next, if there is one.
 * @template Row
 * @param {Element} list
 * @param {string} operation
 * @param {import("./api.js").Arguments} values
 * @param {(row: Row) => Element} draw
 */
export async function fillInPages(list, operation, values, draw) {
  const button = element("button", { type: "button", class: "more" }, "Show more");
  const problem = element("div");
  const footer = element("div", {}, problem, button);
  let offset = 0;
  const add = async () => {
    /** @type {Row[]} */
    const rows = await get(operation, { ...values, offset, limit: PAGE_ROWS + 1 });
    const added = rows.slice(0, PAGE_ROWS).map(draw);

    list.append(...added);
    offset += added.length;
    fill(problem);
    if (rows.length <= PAGE_ROWS) fill(footer);
    return added[0];
  };

  button.addEventListener("click", async () => {
    if (footer.hasAttribute("aria-busy")) return;
    footer.setAttribute("aria-busy", "true");
    await add().then(focusOn, (error) => fill(problem, errorBox(error)));
    footer.removeAttribute("aria-busy");
  });
  await add();
  return footer;
}

/**
 * A table of an operation's rows, or a sentence if it has none.
 * @template Row
 * @param {string} operation
 * @param {import("./api.js").Arguments} values
 * @param {Record<string, (row: Row) => Content>} columns
 * @param {string} ifEmpty
 */
export function pagedTable(operation, values, columns, ifEmpty) {
  const { whole, body, row } = table(Object.keys(columns));
  const draw = (/** @type {Row} */ data) => row(Object.values(columns).map((cell) => cell(data)));

  return later(fillInPages(body, operation, values, draw)
    .then((footer) => body.rows.length > 0 ? [whole, footer] : remark(ifEmpty)));
}
