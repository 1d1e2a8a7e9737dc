// Two versions or times of a subject, or two times of the whole database, and the SQL between them.
import { ApiError, get, getAll } from "./api.js";
import { changeList } from "./changes.js";
import { element, fill, form } from "./dom.js";
import { impactGraph } from "./graph.js";
import { later } from "./loading.js";
import { sideBySide } from "./side_by_side.js";
import { address, code, labelled, link, remark, select, subjectLink } from "./widgets.js";

/**
 * A side is a version's number, "latest", "contract" or a time.
 * @typedef {import("./dom.js").Content} Content
 * @typedef {{baseline: string, candidate: string}} References
 */

const DIALECTS = ["postgresql", "duckdb", "mysql", "clickhouse", "snowflake", "bigquery"];
const LISTED_VERSIONS = 1000;

/** @param {string} side */
function isTime(side) {
  return /^\d{4}-/.test(side) && !isNaN(Date.parse(side));
}

/** @param {string} side */
function nameOf(side) {
  if (isTime(side)) return new Date(side).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  return side === "latest" ? "Now" : side === "contract" ? "The contract" : `Version ${side}`;
}

/**
 * @param {string} label
 * @param {string[]} sides
 * @param {string} chosen
 */
function sideControl(label, sides, chosen) {
  const listed = [...new Set(chosen && !isTime(chosen) ? [...sides, chosen] : sides)];
  const choice = select([["", "A time"], ...listed.map((side) => /** @type {[string, string]} */ ([side, nameOf(side)]))], chosen);
  const moment = isTime(chosen) ? new Date(chosen) : new Date(Date.now() - 3600000);
  const local = new Date(moment.getTime() - moment.getTimezoneOffset() * 60000).toISOString().slice(0, 19);
  const clock = element("input", { type: "datetime-local", step: 1, value: local, required: true });
  const clockLabel = labelled(`${label}, in your time zone`, clock);
  const update = () => {
    clockLabel.hidden = clock.disabled = choice.value !== "";
  };

  choice.addEventListener("change", update);
  update();
  return { labels: [labelled(label, choice), clockLabel], value: () => choice.value || new Date(clock.value).toISOString() };
}

/**
 * @param {References} references
 * @param {string} dialect
 */
async function script(references, dialect) {
  /** @type {import("./types.js").Step[]} */
  const steps = await get("plan", { ...references, dialect });
  const text = steps.map((step) => [
    step.destroys_data && "-- This step destroys data.", !step.transactional && "-- This step cannot run in a transaction.",
    step.sql.replace(/;?$/, ";")].filter(Boolean).join("\n")).join("\n");

  return steps.length === 0 ? remark("No SQL is needed.") : [
    steps.some((step) => step.destroys_data) && element("p", { class: "notice bad" }, "This SQL destroys data."),
    element("pre", {}, text)];
}

/** @param {References} references */
function sqlSection(references) {
  const dialect = select(DIALECTS.map((name) => [name, name]));
  const place = element("div", {}, later(script(references, dialect.value)));

  dialect.addEventListener("change", () => fill(place, later(script(references, dialect.value))));
  return element("section", {}, element("h2", {}, "SQL"),
    element("div", { class: "controls" }, labelled("Dialect", dialect), remark("Nothing here runs it.")), place);
}

/**
 * @param {string} heading
 * @param {Promise<Content>} content
 */
function section(heading, content) {
  return element("section", {}, element("h2", {}, heading), later(content));
}

/** @param {string} reference */
function schemaOrAbsent(reference) {
  return get("inspect", { reference }).catch((error) => {
    if (error instanceof ApiError && error.sqlstate === "P0002") return null;
    throw error;
  });
}

/**
 * @param {import("./types.js").Version} latest
 * @param {string} from
 * @param {string} to
 */
async function subjectComparison({ subject, reference }, from, to) {
  const references = { baseline: `${reference}@${from}`, candidate: `${reference}@${to}` };
  const changes = await get("diff", references);

  return [
    element("section", {}, element("h2", {}, "Changes"), changes.length > 0 ? changeList(changes) : remark("No changes.")),
    section("Side by side", Promise.all(Object.values(references).map(schemaOrAbsent))
      .then(([before, after]) => sideBySide(before, after, [nameOf(from), nameOf(to)]))),
    changes.length > 0 && [
      sqlSection(references), section("Impact", getAll("impact", references).then((rows) => impactGraph(subject, rows)))]];
}

/**
 * @param {string} from
 * @param {string} to
 */
async function databaseComparison(from, to) {
  const [baseline, candidate] = [from, to].map((side) => side === "latest" ? "*" : `*@${side}`);
  const changes = await getAll("database_diff", { baseline, candidate });

  return changes.length === 0 ? remark("No changes.") : [
    element("section", {}, element("h2", {}, "Changes"),
      changeList(changes, ({ subject }) => ["in ", link(code(subject), "compare", { subject, from, to })])),
    sqlSection({ baseline, candidate })];
}

/** @type {import("./app.js").Screen} */
export async function compareScreen({ subject = "", from = "", to = "latest" }) {
  /** @type {[import("./types.js").Version[], import("./types.js").Subject[]]} */
  const [versions, [found]] = subject
    ? await Promise.all([get("timeline", { subject, limit: LISTED_VERSIONS }), get("subjects", { subject })]) : [[], []];
  const heading = element("h1", {}, "Compare ", subject ? subjectLink(subject) : "the whole database");

  if (subject && !found) return [heading, remark("This subject has no history, or your role lacks the right to read it.")];

  const start = from || (subject && String((versions[1] || versions[0]).version));
  const sides = ["latest", ...found && found.contract_status ? ["contract"] : [], ...versions.map(({ version }) => String(version))];
  const controls = [sideControl("From", sides, start), sideControl("To", sides, to)];

  return [
    heading,
    !subject && remark("For the versions of one subject, ", link("find it", "search"), " first."),
    form("controls", () => location.assign(address("compare", { subject, from: controls[0].value(), to: controls[1].value() })),
      controls.map((control) => control.labels), element("button", { class: "primary" }, "Compare"),
      start && link("Swap the sides", "compare", { subject, from: to, to: start })),
    start && later(subject ? subjectComparison(versions[0], start, to) : databaseComparison(start, to)),
  ];
}
