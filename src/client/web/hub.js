// The databases whose history is gathered here, and what is open or differs in one of them.
import { changeDescription, impactWord } from "./changes.js";
import { element } from "./dom.js";
import { pagedTable } from "./loading.js";
import { badge, code, counted, link, remark, time } from "./widgets.js";

/**
 * @template Row
 * @typedef {Record<string, (row: Row) => import("./dom.js").Content>} Columns
 */

/** @param {{origin: string}} row */
function originLink({ origin }) {
  return link(code(origin), "hub", { origin });
}

/** @type {Columns<import("./types.js").Origin>} */
const ORIGIN_COLUMNS = {
  Database: originLink,
  "Last import": (row) => row.imported_at ? time(row.imported_at) : "never",
  Rows: (row) => row.rows,
  Problems: (row) => row.waiting > 0 ? [badge("blocked", `${counted(row.waiting, "bundle")} not imported`), remark(row.problem)] : "none",
};

/** @type {Columns<import("./types.js").Change & {origin: string}>} */
const DRIFT_COLUMNS = {
  Database: originLink,
  Subject: (row) => [code(row.subject), remark(`version ${row.version}`)],
  Impact: (row) => badge(impactWord(row)),
  Change: (row) => changeDescription(row),
};

/** @type {Columns<import("./types.js").Difference>} */
const DIFFERENCE_COLUMNS = {
  Database: originLink,
  Subject: (row) => code(row.subject),
  "There it is": (row) => badge(row.difference),
};

/** @type {import("./app.js").Screen} */
export async function hubScreen({ origin }) {
  return [
    element("h1", {}, origin ? ["Database ", code(origin)] : "Hub"),
    element("section", {}, origin
      ? [element("h2", {}, "Where other databases differ from it"),
        pagedTable("hub_differences", { reference: origin }, DIFFERENCE_COLUMNS, "No database that your role may read differs.")]
      : [element("h2", {}, "Databases"),
        pagedTable("origins", {}, ORIGIN_COLUMNS, "No database that your role may read sends its history here.")]),
    element("section", {}, element("h2", {}, "Open drift"), remark("It is decided in the database where it happened."),
      pagedTable("hub_drift", { origin }, DRIFT_COLUMNS, "None was imported that your role may read.")),
  ];
}
