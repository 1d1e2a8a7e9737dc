// Starts the app, and shows the screen that the URL's fragment names, as in #/subject?subject=public.orders.
import { get, hasToken, logOut, takeTokenFromUrl } from "./api.js";
import { compareScreen } from "./compare.js";
import { element, fill, focusOn } from "./dom.js";
import { checkCapture, healthBar, healthScreen, healthWarnings, verifyHistory, watchCapture } from "./health.js";
import { hubScreen } from "./hub.js";
import { inboxScreen } from "./inbox.js";
import { placeholder } from "./loading.js";
import { loginForm } from "./login.js";
import { searchScreen } from "./search.js";
import { sinksScreen } from "./sinks.js";
import { subjectScreen } from "./subject.js";
import { address, code, errorBox, link } from "./widgets.js";

/**
 * @typedef {import("./types.js").Session} Session
 * @typedef {(values: Record<string, string | undefined>, session: Session) => Promise<import("./dom.js").Content>} Screen
 */

const MENU = { inbox: "Inbox", search: "Search", compare: "Compare", sinks: "Sinks", hub: "Hub", health: "Health" };
const SCREENS = new Map(Object.entries({
  inbox: inboxScreen, search: searchScreen, subject: subjectScreen, compare: compareScreen,
  sinks: sinksScreen, hub: hubScreen, health: healthScreen,
}));

const header = /** @type {HTMLElement} */ (document.getElementById("header"));
const main = /** @type {HTMLElement} */ (document.getElementById("main"));
const menu = element("nav", { "aria-label": "Screens" });

/** Nothing that one role saw is left for the next. */
function restart() {
  location.reload();
}

/** @param {Session} session */
function drawHeader({ role, database, masked, standby }) {
  fill(header,
    element("div", { class: "bar" },
      element("span", { class: "brand" }, element("img", { src: "icon.svg", alt: "", width: 24, height: 24 }), "etlantic"), menu,
      element("span", { class: "who" },
        element("span", {}, code(role), " in ", code(database), masked && ", masked", standby && ", a standby"),
        element("button", { type: "button", click: () => logOut().then(restart) }, "Log out"))),
    healthBar, healthWarnings);
}

/** @param {Session} session */
async function showScreen(session) {
  const [, name, query] = /^#\/(\w+)\??(.*)$/.exec(location.hash) || ["", "inbox", ""];
  const screen = SCREENS.get(name) || (async () => [element("h1", {}, "There is no such page"), link("Go to the inbox", "inbox")]);
  const place = placeholder();

  fill(menu, Object.entries(MENU).map(([key, label]) =>
    element("a", { href: address(key), "aria-current": key === name && "page" }, label)));
  fill(main, place);
  checkCapture();

  const content = await screen(Object.fromEntries(new URLSearchParams(query)), session)
    .catch((error) => [element("h1", {}, "This page could not be loaded"), errorBox(error)]);

  // Another screen may have taken over meanwhile.
  if (!place.isConnected) return;
  fill(main, content);

  const heading = main.querySelector("h1");

  document.title = [heading && heading.textContent, session.database, "etlantic"].join(" · ");
  focusOn(heading);
  scrollTo(0, 0);
}

async function start() {
  takeTokenFromUrl();
  addEventListener("hashchange", (event) => {
    if (!takeTokenFromUrl()) return;
    event.stopImmediatePropagation();
    restart();
  });
  if (!hasToken()) {
    fill(main, loginForm(restart));
    return;
  }

  // Another tab may log out, or log in as another role.
  for (const event of ["sessionended", "storage"]) addEventListener(event, restart);

  /** @type {Session} */
  const session = await get("session");

  drawHeader(session);
  addEventListener("hashchange", () => showScreen(session));
  watchCapture();
  showScreen(session);
  verifyHistory();
}

start().catch((error) => fill(main, errorBox(error), element("button", { type: "button", click: restart }, "Try again")));
