// Two schemas side by side: fields at every depth, constraints, the query and all other parts.
import { element } from "./dom.js";
import { lineDiff } from "./line_diff.js";
import { disclosure, fillInSteps } from "./loading.js";
import { code, counted, spelled, table } from "./widgets.js";

/**
 * @typedef {import("./types.js").Schema} Schema
 * @typedef {{name: string, text: string, identity?: number}} Line
 * @typedef {{old?: Line, now?: Line}} Pair
 */

/** @param {import("./types.js").Expression} expression It has $1 in place of its first field. */
function textOf({ text = "", fields = [] } = {}) {
  return text.replace(/'[^']*'|"[^"]*"|\$(\d+)/g, (whole, number) => fields[number - 1] || whole);
}

/**
 * @param {import("./types.js").Field[] | undefined} fields
 * @param {string} parent
 * @returns {Line[]}
 */
function fieldLines(fields, parent) {
  return (fields || []).flatMap((field) => {
    const name = field.name === undefined ? `${parent}[]` : `${parent}${parent && "."}${field.name}`;
    const type = field.physical_type && field.physical_type !== "[redacted]" ? field.physical_type : field.type;
    const text = [
      type, field.type.startsWith("enum") && field.type !== type && field.type, field.nullable === false && "not null",
      field.generation && `generated ${field.generation}`,
      field.expression && `${field.generation ? "as" : "default"} ${textOf(field.expression)}`,
      field.comment && `-- ${field.comment}`].filter(Boolean).join(" ");

    return [{ name, text, identity: field.history_id }, ...fieldLines(field.fields, name)];
  });
}

/** @param {import("./types.js").Part} part */
function partLine({ kind, name, expression, attributes = {} }) {
  const entries = Object.entries(attributes).map(([key, value]) => `${spelled(key)}: ${value}`);

  return { name: `(${spelled(kind)}${name ? ` ${name}` : ""})`, text: [textOf(expression), ...entries].filter(Boolean).join("\n") };
}

/**
 * @param {?Schema} schema
 * @returns {Line[]}
 */
function linesOf(schema) {
  if (!schema) return [];

  const { fields, constraints = [], properties = [], query, comment } = schema;

  return [...fieldLines(fields, ""), ...[...constraints, ...properties].map(partLine),
    ...query ? [{ name: "(query)", text: textOf(query) }] : [], ...comment ? [{ name: "(comment)", text: comment }] : []];
}

/**
 * Pairs the lines by identity, so that a renamed field stays in one row, and then by name.
 * @param {?Schema} before
 * @param {?Schema} after
 */
function pairsOf(before, after) {
  const unpaired = new Set(linesOf(before));
  /** @type {Pair[]} */
  const pairs = linesOf(after).map((now) => ({ now }));
  const pairBy = (/** @type {(line: Line) => unknown} */ keyOf) => {
    const byKey = new Map([...unpaired].map((line) => [keyOf(line), line]));

    for (const pair of pairs) {
      const key = pair.now && !pair.old ? keyOf(pair.now) : undefined;
      const old = key === undefined ? undefined : byKey.get(key);

      if (old && unpaired.delete(old)) pair.old = old;
    }
  };

  if (before && after && before.history_scope && before.history_scope === after.history_scope)
    pairBy((line) => line.identity);
  pairBy((line) => `${line.name} ${line.text}`);
  pairBy((line) => line.name);
  return pairs.concat([...unpaired].map((old) => ({ old })));
}

/** @param {Pair} pair */
function differenceOf({ old, now }) {
  if (!old || !now) return old ? "removed" : "added";
  return old.text !== now.text ? "changed" : old.name !== now.name ? "renamed" : "";
}

/**
 * @param {Pair[]} pairs
 * @param {string[]} headings
 */
function pairTable(pairs, headings) {
  const { whole, body, row } = table(["Difference", ...headings]);
  const cell = (/** @type {Line | undefined} */ line) =>
    line ? [element("strong", {}, code(line.name)), " ", code(line.text)] : element("em", {}, "absent");
  const more = fillInSteps(body, pairs, (pair) => {
    const { old, now } = pair;
    const difference = differenceOf(pair);
    const made = difference === "changed" && old && now && `${old.text}${now.text}`.includes("\n")
      ? element("tr", {}, element("td", {}, difference),
        element("td", { colspan: 2 }, element("strong", {}, code(now.name)), lineDiff(old.text, now.text)))
      : row([difference || "same", cell(old), cell(now)]);

    made.className = difference || "same";
    return made;
  }, 200);

  whole.className = "sides";
  return element("div", {}, whole, more);
}

/**
 * In a wide table, what differs comes first and the rest is folded.
 * @param {?Schema} before
 * @param {?Schema} after
 * @param {[string, string]} headings
 */
export function sideBySide(before, after, headings) {
  const pairs = pairsOf(before, after);
  const same = pairs.filter((pair) => !differenceOf(pair));

  if (same.length <= 20 || same.length === pairs.length) return pairTable(pairs, headings);
  return element("div", {}, pairTable(pairs.filter(differenceOf), headings),
    disclosure(`${counted(same.length, "other row")}, the same on both sides`, async () => pairTable(same, headings)));
}

/** @param {Schema} schema */
export function schemaTable(schema) {
  const { whole, body, row } = table(["Name", "Definition"]);

  return element("div", {}, whole, fillInSteps(body, linesOf(schema), (line) => row([code(line.name), code(line.text)]), 50));
}
