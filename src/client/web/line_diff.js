// Two texts as a diff of lines.
import { element } from "./dom.js";

/** @typedef {[mark: " " | "-" | "+", text: string]} Line */

// Past this many pairs of lines, all that lies between the common ends counts as replaced.
const MAX_PAIRS = 4000000;

/**
 * @param {Line[0]} mark
 * @param {string[]} texts
 * @returns {Line[]}
 */
function marked(mark, texts) {
  return texts.map((text) => [mark, text]);
}

/**
 * Keeps a longest common subsequence.
 * @param {string[]} old
 * @param {string[]} now
 */
function align(old, now) {
  /** @type {Line[]} */
  const lines = [];
  let i = 0;
  let j = 0;

  if (old.length * now.length <= MAX_PAIRS) {
    const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(now.length + 1));

    for (let a = old.length - 1; a >= 0; a--) {
      for (let b = now.length - 1; b >= 0; b--)
        common[a][b] = old[a] === now[b] ? common[a + 1][b + 1] + 1 : Math.max(common[a + 1][b], common[a][b + 1]);
    }
    while (i < old.length && j < now.length) {
      if (old[i] === now[j]) {
        lines.push([" ", old[i++]]);
        j++;
      } else lines.push(common[i + 1][j] >= common[i][j + 1] ? ["-", old[i++]] : ["+", now[j++]]);
    }
  }
  return lines.concat(marked("-", old.slice(i)), marked("+", now.slice(j)));
}

/**
 * @param {string} before
 * @param {string} after
 */
export function lineDiff(before, after) {
  const [old, now] = [before, after].map((text) => text ? text.split("\n") : []);
  const shorter = Math.min(old.length, now.length);
  let head = 0;
  let tail = 0;

  while (head < shorter && old[head] === now[head]) head++;
  while (head + tail < shorter && old[old.length - 1 - tail] === now[now.length - 1 - tail]) tail++;

  const lines = marked(" ", old.slice(0, head)).concat(
    align(old.slice(head, old.length - tail), now.slice(head, now.length - tail)),
    marked(" ", old.slice(old.length - tail)));

  return element("pre", { class: "diff" }, lines.map(([mark, text]) =>
    element(mark === " " ? "span" : mark === "+" ? "ins" : "del", {}, `${mark} ${text}`)));
}
