// The form with which a reviewer decides something.
import { element, fill, focusOn, form } from "./dom.js";
import { errorBox, labelled, remark } from "./widgets.js";

/**
 * A button. Its function makes the decision, and gives a sentence that says what was done.
 * @typedef {[label: string, decide: () => Promise<string>]} Choice
 */

export function noteField() {
  const input = element("input", { type: "text", name: "note", autocomplete: "off" });

  return { label: labelled("Note", input), text: () => input.value.trim() || null };
}

/**
 * Only a button decides: Enter in the note does not. After an error the form stays as it was filled.
 * @param {import("./types.js").Session} session
 * @param {HTMLElement[]} fields
 * @param {Choice[]} choices
 */
export function decisionForm(session, fields, choices) {
  if (session.masked) return remark("Deciding needs the right “review”, which your role lacks.");

  const problem = element("div", { class: "problem" });
  const whole = form("decision", () => null, fields);
  const run = async (/** @type {Choice[1]} */ decide) => {
    if (whole.hasAttribute("aria-busy")) return;
    whole.setAttribute("aria-busy", "true");
    try {
      const outcome = element("p", { class: "notice good outcome", role: "status" }, await decide());

      whole.dispatchEvent(new Event("decided", { bubbles: true }));
      whole.replaceWith(outcome);
      focusOn(outcome);
    } catch (error) {
      fill(problem, errorBox(error));
      whole.removeAttribute("aria-busy");
    }
  };

  whole.append(...choices.map(([label, decide], i) =>
    element("button", { type: "button", class: i === 0 && "primary", click: () => run(decide) }, label)), problem);
  return whole;
}
