// What test/t/web_app.pl asks of a page. It runs before the page's own scripts.
Object.assign(window, {
  /** The text, or null while anything loads. */
  settledText() {
    const isLoading = document.querySelector("[aria-busy]") || /Verifying|Checking capture/.test(document.body.innerText);

    return isLoading ? null : document.body.innerText;
  },

  /**
   * @param {string} label
   * @param {string[]} texts
   */
  hasFocus(label, ...texts) {
    const control = document.activeElement;

    if (!control || !control.matches("a, button, input, select, summary")) return false;

    const name = (control.closest("label") || control).textContent || "";
    const around = (control.closest("article, tr") || document.body).textContent || "";

    return name.startsWith(label) && texts.every((text) => around.includes(text));
  },

  /** @param {string} selector */
  textsOf(selector) {
    return [...document.querySelectorAll(selector)].map((found) => found.textContent);
  },

  /** What a person could not read, or what a name has turned into an element. */
  faults() {
    const luminance = (/** @type {string} */ colour) => (colour.match(/[\d.]+/g) || []).slice(0, 3)
      .map((part) => ((Number(part) / 255 + 0.055) / 1.055) ** 2.4)
      .reduce((sum, part, i) => sum + part * [0.2126, 0.7152, 0.0722][i], 0.05);
    /** @type {(inner: Element) => string} */
    const background = (inner) => {
      const colour = getComputedStyle(inner).backgroundColor;

      return colour.startsWith("rgba") && inner.parentElement ? background(inner.parentElement) : colour;
    };
    const width = document.documentElement.clientWidth;
    const faults = [...document.querySelectorAll("body i, body u, body hr, body script, main img, .who b")]
      .map((found) => `markup: ${found.outerHTML}`);

    if (document.documentElement.scrollWidth > width) faults.push("the page is wider than the window");
    for (const found of document.querySelectorAll("body *")) {
      const box = found.getBoundingClientRect();
      const style = getComputedStyle(found);
      const ratio = luminance(style.color) / luminance(background(found));

      if (found.matches("input, select") && !found.closest("label")) faults.push(`no label: ${found.outerHTML}`);
      if (box.width === 0 || ![...found.childNodes].some((child) => child instanceof Text)) continue;
      if (box.right > width || box.left < 0) faults.push(`out of sight: ${found.textContent}`);
      if (parseFloat(style.fontSize) < 12) faults.push(`too small: ${found.textContent}`);
      if (Math.max(ratio, 1 / ratio) < 4.5) faults.push(`too faint: ${found.textContent}`);
    }
    return faults;
  },
});
