// Updates the editors' live regions, such as the preview. The server renders them, and this script swaps them in.

import { addressOf, all, on, parse, replace, sendInPlace, whenDrawn } from "./page.js";

const PAUSE_MS = 200;
const SAVING = ["draft", "publish", "compare"];
const INSTRUCTIONS = "#editor:has(#group-files) textarea[name=text]";
/** Counts changes to the form, so that a response about an older state can be dropped. */
let state = 0;
let timer = 0;
/** The id of the text box that last had the focus. */
let lastBox = "";
/** @type {Map<string, string>} Sample values for new fields that the server has not rendered yet. */
const comingSamples = new Map();

const currentBox = () => all("textarea", HTMLTextAreaElement).find(({ id }) => id === lastBox);

/**
 * @param {HTMLFormElement} form
 * @param {string} action
 */
async function refresh(form, action) {
  const asked = state;
  const data = new FormData(form);
  for (const name of ["file", "_keep"]) data.delete(name);
  for (const [name, value] of [...comingSamples, ["_live", "on"], ["action", action]]) data.set(name, value);
  const request = { method: "POST", body: data, headers: { "Lectern-Script": "on" } };
  const response = await fetch(addressOf(form), request).catch(() => null);
  const html = response?.status === 200 ? await response.text().catch(() => "") : "";
  document.getElementById("out-of-touch")?.toggleAttribute("hidden", html !== "");
  const isCurrent = asked === state;
  if (isCurrent) comingSamples.clear();
  for (const region of [...parse(html).body.children]) {
    const signature = region.getAttribute("data-signature");
    const isSame = signature !== null && signature === document.getElementById(region.id)?.dataset.signature;
    if (!isSame && (isCurrent || (action === "try" && region.id === "outcome"))) replace(region);
  }
}

/** @param {HTMLFormElement} form */
async function tryIt(form) {
  const preview = document.getElementById("preview");
  preview?.setAttribute("aria-busy", "true");
  await refresh(form, "try");
  preview?.removeAttribute("aria-busy");
}

/**
 * Inserts text at the caret, in a way that the browser's Undo can take back.
 * @param {HTMLTextAreaElement} box
 * @param {string} text
 */
function type(box, text) {
  box.focus();
  document.execCommand("insertText", false, text);
}

function makeField() {
  const box = currentBox();
  if (!box) return;
  const selected = box.value.slice(box.selectionStart, box.selectionEnd);
  const words = selected.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu)?.slice(0, 3).join("_") ?? "";
  const name = /^\p{L}/u.test(words) ? words : ["field", words].filter(Boolean).join("_");
  comingSamples.set(`sample.${name}`, selected.trim());
  type(box, selected.replace(selected.trim(), () => `{{${name}}}`));
}

function offerMakingAField() {
  const box = currentBox();
  const isSelected = box?.name.startsWith("messages[") && box.value.slice(box.selectionStart, box.selectionEnd).trim() !== "";
  for (const button of all("#make-field", HTMLButtonElement)) Object.assign(button, { hidden: false, disabled: !isSelected });
}

/**
 * Adds, moves or removes a row, or opens a picker, without a jump to the top of the page.
 * @param {HTMLFormElement} form
 * @param {HTMLButtonElement} button
 */
async function rearrange(form, button) {
  const before = new Set(all("[id]", HTMLElement, form).map(({ id }) => id));
  const [box, { name, value }] = [currentBox(), button];
  const answer = document.getElementById("answer");
  let sends = 0;
  const read = () => {
    const data = new FormData(form);
    sends += 1;
    data.set(name, value);
    return data;
  };
  if (!(await sendInPlace(form, read))) return;
  // The model's answer is on the page alone, and the person may be writing checks from it.
  replace(answer);
  // Drop any preview that is still pending, since it describes the form before this change.
  state += 1;
  clearTimeout(timer);
  // The form was sent again because the person kept typing, so leave the focus where it is.
  if (sends > 1) return;
  currentBox()?.setSelectionRange(box?.selectionStart ?? 0, box?.selectionEnd ?? 0);
  const added = all("#editor :is(textarea, select, input:not([type=hidden]))", HTMLElement).filter(({ id }) => !before.has(id));
  const sameButton = all("#editor button", HTMLButtonElement).find(({ value }) => value === button.value);
  const next = added.find((control) => control.checkVisibility() && !control.closest(".beside")) ?? sameButton ?? currentBox();
  (next ?? all("#editor textarea", HTMLElement)[0])?.focus();
}

export function enlivenEditor() {
  on("input", "#editor", HTMLFormElement, (form) => {
    state += 1;
    clearTimeout(timer);
    if (!("static" in form.dataset)) timer = setTimeout(() => refresh(form, "preview"), PAUSE_MS);
  });
  on("submit", "#editor", HTMLFormElement, (form, event) => {
    const button = event.submitter;
    if (!(button instanceof HTMLButtonElement)) return;
    clearTimeout(timer);
    state += 1;
    if (form.ariaBusy || !SAVING.includes(button.value)) event.preventDefault();
    if (form.ariaBusy || SAVING.includes(button.value)) return;
    if (button.value === "try") tryIt(form);
    else rearrange(form, button);
  });
  // Enter in a search or sample field would otherwise save the item.
  on("keydown", "#samples input, #find", HTMLInputElement, (input, event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    if (input.id !== "find") all("button[value=try]", HTMLButtonElement)[0]?.click();
  });
  on("focusin", `#editor textarea:is([name$='.content'], [name=sql], [name=list]), ${INSTRUCTIONS}`, HTMLTextAreaElement, (box) => (lastBox = box.id));
  on("click", "[data-insert]", HTMLButtonElement, (button, event) => {
    const box = currentBox() ?? all(`textarea[name=sql], ${INSTRUCTIONS}`, HTMLTextAreaElement)[0];
    if (!box) return;
    // A box that has not had the focus has its caret at the start.
    if (!currentBox() && box.matches(INSTRUCTIONS)) box.setSelectionRange(box.value.length, box.value.length);
    event.preventDefault();
    button.closest("#picker")?.remove();
    const text = button.dataset.insert ?? "";
    // Put a blank line between two snippets, so that their texts do not run together, and a space before a link.
    const before = box.value.slice(0, box.selectionStart);
    const followsSnippet = text.startsWith("{{>") && /\{\{>[^{}]*\}\}$/.test(before);
    const space = box.matches(INSTRUCTIONS) && /\S$/.test(before) ? " " : "";
    type(box, followsSnippet ? `\n\n${text}` : space + text);
  });
  on("click", "#make-field", HTMLButtonElement, makeField);
  document.addEventListener("selectionchange", offerMakingAField);
  whenDrawn(offerMakingAField);
}
