// Makes text boxes grow with their text and highlights placeholders, using an invisible copy of the text behind each.

import { all, on, whenDrawn } from "./page.js";

/** Only this much of a message is copied. A box reaches its full height long before, and no message is longer. */
const MOST_CHARACTERS = 300_000;
const PLAIN_CHARACTERS = 20_000;
const BLANK = /((?<!\\)\{\{\s*[#^/>]?\s*[\p{L}\p{N}][\p{L}\p{M}\p{N}_-]*\s*\}\})/u;

/** @param {HTMLTextAreaElement} box */
function mirror(box) {
  const copy = box.nextElementSibling ?? box.parentElement?.appendChild(Object.assign(document.createElement("div"), { className: "mirror", ariaHidden: "true" }));
  if (!(copy instanceof HTMLElement)) return;
  const parts = box.name.endsWith(".content") ? box.value.slice(0, MOST_CHARACTERS).split(BLANK) : [box.value.slice(0, PLAIN_CHARACTERS)];
  // The text goes in attributes, so that the browser's Find does not match it twice.
  const pieces = [...parts, " "].map((text, index) => {
    const piece = document.createElement(index % 2 === 1 && index < parts.length ? "mark" : "span");
    piece.dataset.text = text;
    return piece;
  });
  copy.replaceChildren(...pieces);
  copy.dir = box.matches(":dir(rtl)") ? "rtl" : "ltr";
  copy.scrollTop = box.scrollTop;
}

export function growBoxes() {
  whenDrawn(() => all(".box textarea:last-child", HTMLTextAreaElement).forEach(mirror));
  on("input", ".box textarea", HTMLTextAreaElement, mirror);
  const follow = (/** @type {Event} */ { target }) => {
    if (target instanceof HTMLTextAreaElement && target.nextElementSibling) target.nextElementSibling.scrollTop = target.scrollTop;
  };
  document.addEventListener("scroll", follow, true);
}
