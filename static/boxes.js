// Text boxes grow with their text, and the blanks in a message stand out. An unseen copy of the text behind each box does both.

import { all, on, whenDrawn } from "./page.js";

/** A box stops growing long before this, and no message is longer. */
const MOST_CHARACTERS = 300_000;
const PLAIN_CHARACTERS = 20_000;
const BLANK = /((?<!\\)\{\{\s*[#^/>]?\s*[\p{L}\p{N}][\p{L}\p{M}\p{N}_-]*\s*\}\})/u;

/** @param {HTMLTextAreaElement} box */
function mirror(box) {
  const copy = box.nextElementSibling ?? box.parentElement?.appendChild(Object.assign(document.createElement("div"), { className: "mirror", ariaHidden: "true" }));
  if (!(copy instanceof HTMLElement)) return;
  const parts = box.name.endsWith(".content") ? box.value.slice(0, MOST_CHARACTERS).split(BLANK) : [box.value.slice(0, PLAIN_CHARACTERS)];
  // The text stands in attributes, so that a search of the page does not find it twice.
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
