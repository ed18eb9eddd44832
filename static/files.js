// Uploads files and folders as soon as they are chosen or dropped.

import { all, complain, on, sendFrozen, showFirstError } from "./page.js";

const INPUT = "[data-upload-limit] input[type=file]";
const MOST_FILES = 10_000;

/** @typedef {{file: File, path: string}} Found */

/**
 * @param {HTMLInputElement} input
 * @param {Found[]} found
 */
async function upload(input, found) {
  const { form } = input;
  input.value = "";
  if (!form || found.length === 0) return;
  const limit = Number(form.dataset.uploadLimit);
  const bytes = found.reduce((sum, { file }) => sum + file.size, 0);
  if (bytes > limit) return complain(`That is more than the limit of ${Math.floor(limit / 2 ** 20)} MiB for one upload.`);
  if (found.length > MOST_FILES) return complain(`That is more than ${MOST_FILES} files.`);
  await sendFrozen(form, () => {
    const data = new FormData(form);
    found.forEach(({ file, path }) => data.append(input.name, file, path));
    data.set("action", "draft");
    return data;
  });
  showFirstError();
}

/**
 * Adds the files at or below an entry, each with its path from the folder that was dropped.
 * @param {FileSystemEntry} entry
 * @param {Found[]} found
 */
async function gather(entry, found) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject));
    found.push({ file, path: entry.fullPath.slice(1) });
    return;
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  while (found.length <= MOST_FILES) {
    /** @type {FileSystemEntry[]} */
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (batch.length === 0) return;
    // Skip these folders: the server would ignore them, and they can be huge.
    for (const inner of batch.filter(({ name }) => ![".git", "node_modules"].includes(name))) await gather(inner, found);
  }
}

/**
 * Returns the file input of the drop zone under the pointer, or else of the page. One that takes several files wins.
 * @param {DragEvent} event
 */
function inputFor({ dataTransfer, target }) {
  if (!dataTransfer?.types.includes("Files")) return undefined;
  const box = target instanceof Element ? target.closest("[data-drop-zone]") : null;
  const inputs = all(INPUT, HTMLInputElement, box ?? document);
  return inputs.find(({ multiple }) => multiple) ?? inputs[0];
}

/** @param {DragEvent} event */
async function takeDrop(event) {
  const [input, transfer] = [inputFor(event), event.dataTransfer];
  markLanding();
  if (!input || !transfer) return;
  event.preventDefault();
  const entries = [...transfer.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  const hasFolder = entries.some(({ isDirectory }) => isDirectory);
  if (!input.multiple && (hasFolder || transfer.files.length > 1)) return complain("Drop one file here, and no folder.");
  const found = hasFolder ? [] : [...transfer.files].map((file) => ({ file, path: file.name }));
  try {
    for (const entry of hasFolder ? entries : []) await gather(entry, found);
  } catch {
    return complain("The browser could not read that folder.");
  }
  return found.length === 0 ? complain("That folder has no file in it.") : upload(input, found.sort((one, other) => (one.path < other.path ? -1 : 1)));
}

/** @param {HTMLInputElement} [input] */
function markLanding(input) {
  for (const box of all(".drop", HTMLElement)) box.classList.toggle("landing", box.contains(input ?? null));
}

export function takeFiles() {
  on("change", INPUT, HTMLInputElement, (input) => upload(input, [...(input.files ?? [])].map((file) => ({ file, path: file.webkitRelativePath || file.name }))));
  document.addEventListener("dragover", (event) => {
    const input = inputFor(event);
    markLanding(input);
    if (input) event.preventDefault();
  });
  document.addEventListener("dragleave", () => markLanding());
  document.addEventListener("drop", takeDrop);
}
