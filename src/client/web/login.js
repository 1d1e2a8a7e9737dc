// The form that asks for a role and its password.
import { logIn } from "./api.js";
import { element, fill, form } from "./dom.js";
import { code, errorBox, labelled, remark } from "./widgets.js";

/** @param {() => unknown} whenDone */
export function loginForm(whenDone) {
  const role = element("input", { name: "role", autocomplete: "username", autocapitalize: "none", required: true });
  const password = element("input", { name: "password", type: "password", autocomplete: "current-password", required: true });
  const problem = element("div");
  const submit = () => logIn(role.value, password.value).then(whenDone, (error) => fill(problem, errorBox(error)));

  return form("login", submit, element("h1", {}, "Log in to etlantic"),
    labelled("PostgreSQL role", role), labelled("Password", password),
    element("button", { class: "primary" }, "Log in"), problem,
    remark("On your own machine, you can also open the address that ", code("etlantic serve"), " printed."));
}
