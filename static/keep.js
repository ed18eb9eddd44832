// Protects unsaved text: it asks before the page is left, and keeps a copy in the browser until the text is saved.
// Each visit to a form has its own copy, so typing never overwrites the copy of an earlier visit or another tab.

import { addressOf, all, on, whenDrawn } from "./page.js";

const PREFIX = "lectern-unsaved ";
const SENT = "lectern-sent";
const EXCERPT = 80;
let unsaved = false;

const keptForm = () => all("form[data-kept]", HTMLFormElement)[0];
const person = () => all("[data-person]", HTMLElement)[0]?.dataset.person;

/** @param {HTMLFormElement} form */
const prefixOf = (form) => `${PREFIX}${person()} ${addressOf(form)} `;

/**
 * Returns the storage key of this visit's copy. Its id is a form field, so that it survives an error or a sign-in.
 * @param {HTMLFormElement} form
 */
function keyOf(form) {
  const id = all("[name=_copy]", HTMLInputElement, form)[0];
  if (id) id.value ||= `${Date.now()}-${Math.random().toString(36).slice(2)}`;
  return prefixOf(form) + id?.value;
}

/**
 * @param {string} key
 * @returns {[string, string][]}
 */
const fieldsAt = (key) => JSON.parse(localStorage.getItem(key) ?? "[]");

function keepCopy() {
  const form = keptForm();
  if (!form) return;
  const key = keyOf(form);
  const fields = [...new FormData(form)].filter(([name, value]) => !["csrf", "_page"].includes(name) && typeof value === "string");
  try {
    localStorage.setItem(key, JSON.stringify(fields));
  } catch {
    // The text is too long for the browser's storage. Remove the older copy, which would pass for the latest text.
    localStorage.removeItem(key);
  }
}

function offerCopies() {
  const [form, place, pattern] = [keptForm(), document.getElementById("recovery"), all("#kept-copy", HTMLTemplateElement)[0]];
  if (!form || !place || !pattern) return;
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(prefixOf(form)) && key !== keyOf(form));
  place.replaceChildren();
  for (const key of keys.sort().reverse()) {
    const offer = document.importNode(pattern.content, true);
    const written = fieldsAt(key).filter(([name, value]) => value && /^(title|text|sql|comment)$|\.content$/.test(name));
    const start = written.map(([, value]) => value).join(": ");
    for (const excerpt of all("bdi", HTMLElement, offer)) excerpt.textContent = start.length > EXCERPT ? `${start.slice(0, EXCERPT)}…` : start;
    for (const button of all("button", HTMLButtonElement, offer)) button.value = key;
    place.append(offer);
  }
  place.hidden = keys.length === 0;
}

function leave() {
  const form = keptForm();
  if (form) sessionStorage.setItem(SENT, keyOf(form));
  unsaved = false;
}

/**
 * Posts a kept copy for the server to render as a form, so that the server knows which version the text started from.
 * @param {HTMLButtonElement} button
 */
function recover({ value: key }) {
  const form = keptForm();
  if (!form || !localStorage.getItem(key)) return offerCopies();
  const carrier = Object.assign(document.createElement("form"), { method: "post", action: addressOf(form), hidden: true });
  for (const [name, value] of [...fieldsAt(key), ["csrf", String(new FormData(form).get("csrf"))], ["_keep", "resumed"]]) {
    carrier.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  }
  unsaved = false;
  HTMLFormElement.prototype.submit.call(document.body.appendChild(carrier));
}

export function keepTypedText() {
  const sent = sessionStorage.getItem(SENT);
  if (sent && document.querySelector("#flash.good")) localStorage.removeItem(sent);
  sessionStorage.removeItem(SENT);

  whenDrawn(() => {
    unsaved ||= Boolean(document.querySelector("form[data-unsaved]"));
    if (unsaved) keepCopy();
    if (!document.getElementById("recovery")?.hasChildNodes()) offerCopies();
  });
  addEventListener("storage", offerCopies);
  on("input", "form[data-guard]", HTMLFormElement, (_, { target }) => {
    if (target instanceof Element && target.closest("#samples, #picker, [type=file]")) return;
    unsaved = true;
    // Text typed during a save is not part of it, so the copy must stay even if that save succeeds.
    sessionStorage.removeItem(SENT);
    keepCopy();
  });
  on("submit", "form[data-guard]", HTMLFormElement, (_, event) => event.defaultPrevented || leave());
  document.addEventListener("leaving", leave);
  on("click", "[data-recover]", HTMLButtonElement, recover);
  on("click", "[data-forget]", HTMLButtonElement, ({ value: key }) => {
    localStorage.removeItem(key);
    offerCopies();
  });
  on("click", "[data-abandon]", HTMLElement, () => {
    const form = keptForm();
    if (form) localStorage.removeItem(keyOf(form));
    unsaved = false;
  });
  // Signing out deletes the person's copies, so that the next user of this browser cannot read them.
  on("submit", "form[data-person]", HTMLFormElement, () => {
    Object.keys(localStorage).filter((key) => key.startsWith(`${PREFIX}${person()} `)).forEach((key) => localStorage.removeItem(key));
  });
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
}
