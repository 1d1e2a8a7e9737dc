// Subjects and fields, by a part of their name.
import { element, form } from "./dom.js";
import { pagedTable } from "./loading.js";
import { subjectBadges } from "./subject.js";
import { address, code, labelled, spelled, subjectLink, time } from "./widgets.js";

/** @type {import("./app.js").Screen} */
export async function searchScreen({ text = "" }) {
  const input = element("input", { type: "search", name: "text", value: text });
  /** @type {Record<string, (row: import("./types.js").Subject) => import("./dom.js").Content>} */
  const subjectColumns = {
    Subject: (row) => subjectLink(row.subject),
    Kind: (row) => spelled(row.subject_kind),
    Version: (row) => row.version,
    "Last change": (row) => time(row.observed_at),
    State: subjectBadges,
  };
  /** @type {Record<string, (row: import("./types.js").FieldRow) => import("./dom.js").Content>} */
  const fieldColumns = {
    Field: (row) => code(row.path),
    Subject: (row) => subjectLink(row.subject),
    Type: (row) => code(`${row.logical_type}${row.nullable === false ? " not null" : ""}`),
  };

  return [
    element("h1", {}, "Search"),
    form("controls", () => location.assign(address("search", { text: input.value.trim() })),
      labelled("Part of a subject's or a field's name", input), element("button", { class: "primary" }, "Search")),
    element("section", {}, element("h2", {}, "Subjects"),
      pagedTable("subjects", { search: text }, subjectColumns, "No subject that your role may read matches.")),
    text && element("section", {}, element("h2", {}, "Fields"),
      pagedTable("fields", { search: text }, fieldColumns, "No field that your role may read matches.")),
  ];
}
