// Shows a model's answer as it arrives. Stopping closes the request, which makes the server hang up on the model.
import { addressOf, all, complain, on, parse, replace } from "./page.js";

/** @type {AbortController | undefined} */
let running;

/**
 * Leaves what has arrived on the page, and says why no more will.
 * @param {string} why
 */
function end(why) {
  const [working] = all("[data-working]", HTMLElement);
  working?.querySelector("[data-stop]")?.remove();
  working?.removeAttribute("data-working");
  const status = working?.querySelector("[role=status]");
  if (status) status.textContent = why;
  return Boolean(status);
}

/**
 * Applies one line of the response, and returns whether it was the last.
 * @param {string} line
 */
function apply(line) {
  /** @type {{text?: string, html?: string, last?: boolean}} */
  const { text, html, last } = JSON.parse(line);
  if (text) document.querySelector("[data-arriving]")?.append(text);
  if (html) for (const region of [...parse(html).body.children]) replace(region);
  if (html && !last) document.querySelector("[data-working]")?.scrollIntoView({ block: "nearest" });
  return Boolean(last);
}

/**
 * Returns why the answer did not arrive whole, or nothing if it did.
 * @param {HTMLFormElement} form
 * @param {FormData} body
 * @param {AbortSignal} signal
 */
async function receive(form, body, signal) {
  const response = await fetch(addressOf(form), { method: "POST", body, signal, headers: { "Lectern-Script": "on" } });
  if (response.status === 401) return "You were signed out. Sign in in another tab, and try again. Nothing here is lost.";
  if (!response.ok || !response.body) return parse(await response.text()).querySelector("main p")?.textContent ?? "That did not work.";
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop() ?? "";
    if (lines.filter(Boolean).map(apply).includes(true)) return "";
  }
  throw new Error("The response ended early.");
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLButtonElement} button
 */
async function ask(form, button) {
  // A double click must not cost a second call.
  if (running) return;
  const { signal } = (running = new AbortController());
  const body = new FormData(form);
  for (const [name, value] of [["_live", "on"], ["_streamed", "on"], [button.name || "action", button.value]]) body.set(name, value);
  button.ariaDisabled = "true";
  const why = await receive(form, body, signal).catch(() => (signal.aborted ? "Stopped." : "Lectern could not be reached. Nothing here is lost."));
  [running, button.ariaDisabled] = [undefined, null];
  if (why && !end(why)) complain(why);
  if (signal.aborted) button.focus();
  const [box] = all("[name=question]", HTMLTextAreaElement, form);
  // The person may already be typing the next question.
  if (!why && document.querySelector("[data-answered]") && box?.value === body.get("question")) {
    box.value = "";
    box.dispatchEvent(new Event("input", { bubbles: true }));
    box.focus();
  }
}

export function streamAnswers() {
  on("submit", "form", HTMLFormElement, (form, event) => {
    if (!(event.submitter instanceof HTMLButtonElement && "streams" in event.submitter.dataset)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    ask(form, event.submitter);
  });
  on("click", "[data-stop]", HTMLButtonElement, () => running?.abort());
  on("keydown", "#asking textarea", HTMLTextAreaElement, ({ form }, event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form?.requestSubmit(all("[data-streams]", HTMLButtonElement, form)[0]);
  });
}
