// Making elements. Text only ever becomes a text node, so no name can be taken for markup.

/**
 * @typedef {Node | string | number | false | null | undefined} Leaf
 * @typedef {Leaf | (Leaf | Leaf[])[]} Content
 * @typedef {Record<string, string | number | boolean | ((event: Event) => unknown)>} Attributes
 */

// Control characters, and those that turn the direction of text, could disguise a name.
const DISGUISES = /(?![\t\n\r])[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/**
 * @param {Content[]} content
 * @returns {(Node | string)[]}
 */
function nodesOf(content) {
  return content.flat(2).flatMap((leaf) => {
    if (leaf instanceof Node) return /** @type {(Node | string)[]} */ ([leaf]);
    return leaf || leaf === 0 ? [String(leaf).replace(DISGUISES, "\ufffd")] : [];
  });
}

/**
 * Replaces what is in an element.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function fill(parent, ...content) {
  parent.replaceChildren();
  for (const node of nodesOf(content)) parent.append(node);
}

/**
 * An attribute whose value is a function is the listener of that event.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Content[]} content
 */
export function element(tag, attributes = {}, ...content) {
  const made = document.createElement(tag);

  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value !== false) made.setAttribute(name, value === true ? "" : String(value));
  }
  fill(made, ...content);
  return made;
}

/**
 * A form that the script handles, and the browser never sends.
 * @param {string} className
 * @param {(event: SubmitEvent) => unknown} onSubmit
 * @param {Content[]} content
 */
export function form(className, onSubmit, ...content) {
  const made = element("form", { class: className }, ...content);

  made.addEventListener("submit", (event) => {
    event.preventDefault();
    onSubmit(event);
  });
  return made;
}

/**
 * Moves the keyboard's place to an element that is no control.
 * @param {?Element} target
 */
export function focusOn(target) {
  if (!(target instanceof HTMLElement)) return;
  target.tabIndex = -1;
  target.focus();
}
