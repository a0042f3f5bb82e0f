// Actions run in the order made and once each, and the last of them can be undone.

const RETRY_MS = 500;
const RETRIES_FOR_MS = 20_000;
const SECOND_CLICK_MS = 800;
const UNDO_STEPS_MAX = 50;
const ACTS = "button:is([data-op], [data-once]), form:not([data-page]) button:not([type=button])";

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function phrase(name, values = {}) {
  return document.getElementById("phrases").dataset[name].replace(/\{(\w+)\}/g, (_, key) => values[key]);
}

// Requests that were given up with no reply. Making one again continues it.
const unanswered = new Map();

// Perform an operation at once. A lost reply is asked for again under the same id, which the
// daemon answers without acting twice.
async function call(operation, fields = {}) {
  const body = JSON.stringify({ workspace: aura.workspace() || undefined, ...fields });
  const began = Date.now();
  const action = unanswered.get(operation + body) ?? { id: crypto.randomUUID(), began };
  unanswered.delete(operation + body);
  for (let age = began - action.began; ; age = Date.now() - action.began) {
    try {
      const headers = { "Aura-Action": action.id, "Aura-Action-Age": age };
      return await (await aura.request(`/api/${operation}`, { method: "POST", body, headers })).json();
    } catch (error) {
      // A TypeError is a reply that broke off part of the way.
      if (error.code !== "unreachable" && !(error instanceof TypeError)) throw error;
      if (Date.now() - began < RETRIES_FOR_MS) await sleep(RETRY_MS);
      else {
        unanswered.set(operation + body, action);
        throw Object.assign(new Error(phrase("unreachable")), { code: "unreachable" });
      }
    }
  }
}

let last = Promise.resolve();
const delayed = new Map();

// Run `work` when every earlier action has ended, those that `soon` was holding included.
export function inTurn(work) {
  const held = [...delayed.values()];
  delayed.clear();
  for (const each of held) {
    clearTimeout(each.timer);
    last = last.then(each.work).catch(reportError);
  }
  const result = last.then(work);
  last = result.catch(() => {});
  return result;
}

// Hold an action for a moment, so that a later one with the same key can replace it.
function soon(key, ms, work) {
  clearTimeout(delayed.get(key)?.timer);
  delayed.set(key, { work, timer: setTimeout(() => inTurn(() => {}), ms) });
}

// Each page has its own steps, since a stray key must not take something back unseen.
const stepsName = () => `aura.undo ${aura.workspace()} ${aura.route().name || "now"}`;
const stepsOf = (name) => JSON.parse(sessionStorage.getItem(name) ?? "[]");

// Call this as an action begins, and what it returns as the action ends, with a step:
// `what` was done, the `operation` and `fields` that take it back, and an element id to `reveal`.
// A step with no operation is final, and undo never reaches past it.
export function undoRecorder() {
  const name = stepsName();
  return (step) => {
    step = { ...step, id: crypto.randomUUID() };
    sessionStorage.setItem(name, JSON.stringify(step.operation ? [...stepsOf(name), step].slice(-UNDO_STEPS_MAX) : [step]));
    return step.operation && { label: phrase("undo"), run: () => undo(name, step) };
  };
}

function undo(name, chosen) {
  return inTurn(async () => {
    const step = chosen ?? stepsOf(name).at(-1);
    if (!step?.operation) return aura.toast(step?.what ? phrase("final", step) : phrase("nothingToUndo"));
    try {
      await call(step.operation, step.fields);
      sessionStorage.setItem(name, JSON.stringify(stepsOf(name).filter(({ id }) => id !== step.id)));
      aura.toast(phrase("undone", step));
    } catch (error) {
      return aura.toast(error.message, { bad: true });
    }
    await aura.refresh();
    // The next key must not act on whatever had the focus before.
    if (!aura.reveal(step.reveal)) document.getElementById("content").focus({ preventScroll: true });
  });
}

document.addEventListener("keydown", (event) => {
  if (event.key === "u" && !event.repeat && aura.isShortcut(event) && document.getElementById("signer")) undo(stepsName());
});

// The second half of a double click would hit whatever has moved under the pointer, so that
// spot is covered for a moment. A key that is held down presses a button once.
document.addEventListener("click", (event) => {
  if (!event.detail || !event.target.closest(ACTS)) return;
  if (event.detail > 1) {
    event.preventDefault();
    return event.stopImmediatePropagation();
  }
  const cover = Object.assign(document.createElement("div"), { className: "click-cover", onmousedown: (down) => down.preventDefault() });
  Object.assign(cover.style, { left: `${event.clientX}px`, top: `${event.clientY}px` });
  document.body.append(cover);
  setTimeout(() => cover.remove(), SECOND_CLICK_MS);
}, { capture: true });

document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target.closest(ACTS)) event.preventDefault();
}, { capture: true });

Object.assign(aura, { call, inTurn, soon, undoRecorder, phrase });
