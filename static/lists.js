// Adds search as you type, selection and reordering by drag to the lists of items.

import { all, on, parse, replace, whenDrawn } from "./page.js";

const PAUSE_MS = 150;
let timer = 0;
/** @type {HTMLLIElement | undefined} */
let dragged;

/** @param {HTMLFormElement} form */
async function showResults(form) {
  const filled = [...new FormData(form)].map(([name, value]) => [name, String(value)]).filter(([, value]) => value !== "");
  history.replaceState(null, "", `?${new URLSearchParams(filled)}`);
  const address = location.href;
  const html = await fetch(address).then((response) => response.text(), () => "");
  if (address !== location.href) return;
  const results = parse(html).getElementById("results");
  if (results) replace(results);
  else location.reload();
}

function countSelected() {
  const count = all("#every-page:checked", HTMLInputElement)[0]?.dataset.total ?? all(".tickbox :checked", HTMLInputElement).length;
  for (const label of all(".bulk .selected", HTMLElement)) label.textContent = `${count} selected`;
  document.getElementById("select-all")?.removeAttribute("hidden");
}

function clearMarks() {
  for (const row of all("[data-landing]", HTMLElement)) delete row.dataset.landing;
}

export function enlivenLists() {
  on("input", "form[data-instant]", HTMLFormElement, (form) => {
    clearTimeout(timer);
    timer = setTimeout(() => showResults(form), PAUSE_MS);
  });
  const selectEveryPage = (/** @type {boolean} */ checked) => all("#every-page", HTMLInputElement).forEach((box) => (box.checked = checked));
  on("change", ".tickbox", HTMLElement, () => {
    selectEveryPage(false);
    countSelected();
  });
  on("change", "#every-page", HTMLInputElement, ({ checked }) => {
    if (checked) for (const box of all(".tickbox :enabled", HTMLInputElement)) box.checked = true;
    countSelected();
  });
  on("click", "#select-all", HTMLElement, () => {
    const boxes = all(".tickbox :enabled", HTMLInputElement);
    const checked = [...boxes, ...all("#every-page", HTMLInputElement)].some((box) => !box.checked);
    for (const box of boxes) box.checked = checked;
    selectEveryPage(checked);
    countSelected();
  });
  whenDrawn(countSelected);

  on("dragstart", ".items li[draggable]", HTMLLIElement, (row, event) => {
    dragged = row;
    event.dataTransfer?.setData("text/plain", row.dataset.id ?? "");
  });
  on("dragover", ".items li", HTMLLIElement, (row, event) => {
    if (!dragged) return;
    event.preventDefault();
    clearMarks();
    if (row !== dragged) row.dataset.landing = row.offsetTop < dragged.offsetTop ? "above" : "below";
  });
  on("drop", ".items li", HTMLLIElement, (row, event) => {
    const form = dragged?.querySelector("form");
    if (!form || row === dragged) return;
    event.preventDefault();
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "to", value: row.dataset.id }));
    form.submit();
  });
  document.addEventListener("dragend", () => {
    dragged = undefined;
    clearMarks();
  });
}
