// Helpers that the other scripts share, for finding elements and updating a page without reloading it.

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [within]
 * @returns {T[]}
 */
export function all(selector, type, within = document) {
  return [...within.querySelectorAll(selector)].flatMap((element) => (element instanceof type ? [element] : []));
}

/**
 * Handles an event on matching elements. It listens on the document, so it survives replacing part of the page.
 * @template {keyof DocumentEventMap} K
 * @template {Element} T
 * @param {K} name
 * @param {string} selector
 * @param {new () => T} type
 * @param {(element: T, event: DocumentEventMap[K]) => void} act
 */
export function on(name, selector, type, act) {
  document.addEventListener(name, (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element instanceof type) act(element, event);
  });
}

/**
 * Runs `act` at once, and again whenever part of the page has been replaced.
 * @param {() => void} act
 */
export function whenDrawn(act) {
  document.addEventListener("drawn", act);
  act();
}

/**
 * Returns the address that a form posts to. `form.action` will not do, because buttons named "action" shadow it.
 * @param {HTMLFormElement} form
 */
export const addressOf = (form) => form.getAttribute("action") ?? location.pathname;

/** @param {string} html */
export const parse = (html) => new DOMParser().parseFromString(html, "text/html");

/**
 * Replaces the element that has the same id as `fresh`, keeping the focus, the caret and any open `<details>`.
 * @param {Element | null} fresh
 */
export function replace(fresh) {
  const old = fresh && document.getElementById(fresh.id);
  if (!old) return;
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  const unfolded = all("details[id][open]", HTMLDetailsElement, old).map(({ id }) => id);
  old.replaceWith(fresh);
  for (const id of unfolded) document.getElementById(id)?.setAttribute("open", "");
  const again = focused && document.getElementById(focused.id);
  again?.focus({ preventScroll: true });
  if (isText(focused) && isText(again) && focused.selectionStart !== null) {
    again.setSelectionRange(focused.selectionStart, focused.selectionEnd);
  }
  document.dispatchEvent(new Event("drawn"));
}

/**
 * @param {unknown} element
 * @returns {element is HTMLInputElement | HTMLTextAreaElement}
 */
export const isText = (element) => element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;

/**
 * Shows an error message at the top of the page.
 * @param {string} message
 */
export function complain(message) {
  document.getElementById("flash")?.remove();
  const notice = Object.assign(document.createElement("div"), { id: "flash", className: "notice bad", role: "alert" });
  notice.append(Object.assign(document.createElement("p"), { textContent: message }));
  document.querySelector("main")?.prepend(notice);
  notice.scrollIntoView({ block: "center" });
  return notice;
}

/**
 * Posts form data. It uses `XMLHttpRequest` because `fetch` cannot report the progress of an upload.
 * @param {string} address
 * @param {FormData} data
 * @param {HTMLProgressElement} [progress]
 * @returns {Promise<XMLHttpRequest>}
 */
function post(address, data, progress) {
  const request = new XMLHttpRequest();
  request.open("POST", address);
  request.setRequestHeader("Lectern-Script", "on");
  request.upload.onprogress = ({ loaded, total }) => {
    if (progress && loaded < total) progress.value = loaded / total;
    else progress?.removeAttribute("value");
  };
  return new Promise((resolve) => {
    request.onloadend = () => resolve(request);
    request.send(data);
  });
}

/**
 * Says why a form did not arrive and offers to send it again. Sign-in opens in another tab, so that no input is lost.
 * @param {boolean} isSignedOut
 * @param {() => void} again
 */
function offerAgain(isSignedOut, again) {
  const notice = complain(isSignedOut ? "You were signed out. Nothing here is lost: sign in, come back, and send it again." : "Lectern could not be reached. Nothing here is lost.");
  const actions = notice.appendChild(Object.assign(document.createElement("div"), { className: "actions" }));
  const href = all("a.brand", HTMLAnchorElement)[0]?.href;
  if (isSignedOut) actions.append(Object.assign(document.createElement("a"), { className: "button small", textContent: "Sign in", href, target: "_blank" }));
  const onclick = () => {
    notice.remove();
    again();
  };
  actions.append(Object.assign(document.createElement("button"), { className: "button small", textContent: "Send it again", onclick }));
}

/**
 * Posts a form and shows the response in place. If the person types meanwhile, the form is sent again, so a request
 * that changes stored data must use `sendFrozen`.
 * @param {HTMLFormElement} form
 * @param {() => FormData} read
 * @param {HTMLProgressElement} [progress]
 * @param {() => unknown} [again]
 * @returns {Promise<boolean>} Whether the page was redrawn.
 */
export async function sendInPlace(form, read, progress, again = () => sendInPlace(form, read)) {
  let isStale;
  const noteTyping = () => (isStale = true);
  form.addEventListener("input", noteTyping);
  form.ariaBusy = "true";
  let request;
  do {
    isStale = false;
    request = await post(addressOf(form), read(), progress);
  } while (isStale);
  form.removeEventListener("input", noteTyping);
  form.ariaBusy = null;
  const onward = request.getResponseHeader("Location");
  const main = parse(request.responseText).querySelector("main");
  if (onward) {
    document.dispatchEvent(new Event("leaving"));
    location.assign(onward);
  } else if (main?.querySelector("form")) {
    replace(main);
    return true;
  } else if (main) {
    complain(main.querySelector("p")?.textContent ?? "");
  } else {
    offerAgain(request.status === 401, again);
  }
  return false;
}

/**
 * Works like `sendInPlace`, but shows a progress bar and blocks typing until the response has come.
 * @param {HTMLFormElement} form
 * @param {() => FormData} read
 * @returns {Promise<boolean>}
 */
export async function sendFrozen(form, read) {
  const progress = Object.assign(document.createElement("progress"), { ariaLabel: form.dataset.progress ?? "Uploading and reading" });
  (form.querySelector("input[type=file]") ?? form.lastElementChild?.lastElementChild)?.after(progress);
  progress.scrollIntoView({ block: "nearest" });
  form.inert = true;
  const isRedrawn = await sendInPlace(form, read, progress, () => sendFrozen(form, read));
  form.inert = false;
  progress.remove();
  return isRedrawn;
}

export function showFirstError() {
  all("[aria-invalid]", HTMLElement)[0]?.focus();
}
