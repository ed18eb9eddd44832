// Every page works without script. This adds what plain forms cannot do.

import { growBoxes } from "./boxes.js";
import { enlivenEditor } from "./editor.js";
import { takeFiles } from "./files.js";
import { keepTypedText } from "./keep.js";
import { enlivenLists } from "./lists.js";
import { streamAnswers } from "./model.js";
import { all, on, parse, replace, sendFrozen, showFirstError, whenDrawn } from "./page.js";

const POLL_MS = 1500;
let polled = "";

function showLocalTimes() {
  const now = new Date();
  for (const element of all("time:not([title])", HTMLTimeElement)) {
    const moment = new Date(element.dateTime);
    const clock = moment.toLocaleTimeString(undefined, { timeStyle: "short" });
    const year = moment.getFullYear() === now.getFullYear() ? undefined : "numeric";
    const day = moment.toLocaleDateString(undefined, { day: "numeric", month: "short", year });
    element.title = element.textContent ?? "";
    element.textContent = `${moment.toDateString() === now.toDateString() ? "today" : day}, ${clock}`;
  }
}

function offerCopying() {
  // Browsers give the clipboard only to HTTPS and local pages.
  if (!navigator.clipboard) return;
  whenDrawn(() => all("[data-copy]", HTMLButtonElement).forEach((button) => (button.hidden = false)));
  on("click", "[data-copy]", HTMLButtonElement, async (button) => {
    await navigator.clipboard.writeText(button.previousElementSibling?.textContent ?? "");
    const label = button.firstChild;
    if (!label) return;
    label.textContent = "Copied";
    setTimeout(() => (label.textContent = "Copy"), 2000);
  });
}

/** @param {string | undefined} ariaLabel */
const newProgress = (ariaLabel) => Object.assign(document.createElement("progress"), { ariaLabel });

function showLongWork() {
  on("submit", "form[data-progress]", HTMLFormElement, (form) => form.querySelector("progress") ?? form.lastElementChild?.append(newProgress(form.dataset.progress)));
  // The Back button can restore a page with its progress bar still showing, although nothing is under way.
  addEventListener("pageshow", () => all("progress:not([data-lasting])", HTMLProgressElement).forEach((bar) => bar.remove()));
  on("change", "form[data-refreshes] :is(select, [type=number])", HTMLElement, async (control) => {
    const form = control.closest("form");
    if (!form) return;
    const scrolled = all(".scroller", HTMLElement).map(({ scrollLeft }) => scrollLeft);
    await sendFrozen(form, () => new FormData(form));
    all(".scroller", HTMLElement).forEach((scroller, index) => (scroller.scrollLeft = scrolled[index] ?? 0));
    document.getElementById(control.id)?.focus({ preventScroll: true });
  });
}

function offerTickingAll() {
  whenDrawn(() => all("[data-ticks]", HTMLButtonElement).forEach((button) => (button.hidden = false)));
  on("click", "[data-ticks]", HTMLButtonElement, ({ form }) => {
    const boxes = all("[type=checkbox]:enabled", HTMLInputElement, form ?? undefined);
    const checked = boxes.some((box) => !box.checked);
    boxes.forEach((box) => (box.checked = checked));
  });
}

async function poll() {
  const address = all("[data-poll]", HTMLElement)[0]?.dataset.poll;
  if (!address) return;
  const html = document.hidden ? "" : await fetch(address).then((response) => response.text(), () => "");
  const signal = parse(html).getElementById("signal");
  if (signal && html !== polled) replace(signal);
  polled = html;
  setTimeout(poll, POLL_MS);
}

whenDrawn(showLocalTimes);
offerCopying();
offerTickingAll();
takeFiles();
growBoxes();
showLongWork();
// This comes before the editor, which would otherwise send the same form.
streamAnswers();
enlivenEditor();
enlivenLists();
on("submit", "form[data-confirm]", HTMLFormElement, (form, event) => confirm(form.dataset.confirm) || event.preventDefault());
showFirstError();
setTimeout(poll, POLL_MS);
// This comes last, because it must see whether the editor cancelled a submit, and it throws if storage is blocked.
keepTypedText();
