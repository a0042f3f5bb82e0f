// Forms and buttons that perform operations, and forms that lead to a page.
//
// <form data-op="NAME"> sends its fields, and the pressed button's, as the request. A field's
// data-type may be number, json, lines, list or entries (lines, where an indented one continues
// the one above). One with data-for="X" is sent only with a button
// whose value is X. An empty field that began empty is left out. <button data-op data-args>
// needs no form. After success the form gets an `aura:done` event.
// data-done asks for a toast. The reply's status chooses its words, from data-done-STATUS or else
// the shared outcomes; the attribute's own words serve only for a reply that has no status.
// data-needs-saved selects other forms whose unsaved words the action must not pass over.
// data-aside is for a slow action that changes nothing, which others need not wait for.
// <form data-page="NAME"> goes to that page with its fields as parameters; data-auto on change.
import { inTurn, phrase, undoRecorder } from "./actions.js";
import { saveDraft, stateOf, unsavedIn } from "./drafts.js";

// The fields that take a typed time, and whether a date alone means the end of its day.
const ENDS_DAY = new Map(Object.entries({ before: false, since: false, valid_from: false, until: true, valid_to: true, as_of: true }));

// Read a typed time in the browser's zone, since the daemon's may be another.
function zoned(name, text) {
  if (!ENDS_DAY.has(name) || !/^\d{4}-\d\d-\d\d(T[\d:.]+)?$/.test(text)) return text;
  const time = new Date(text.includes("T") ? text : `${text}T${ENDS_DAY.get(name) ? "23:59:59.999" : "00:00"}`);
  return Number.isNaN(time.getTime()) ? text : time.toISOString();
}

// A page's parameters, with each typed time also as NAME.zoned. The page shows the typed one.
export function withZones(parameters) {
  const times = [...parameters].filter(([name]) => ENDS_DAY.has(name));
  return new URLSearchParams([...parameters, ...times.map(([name, text]) => [`${name}.zoned`, zoned(name, text)])]);
}

function valueOf(field) {
  const type = field.dataset.type ?? field.type;
  if (type === "checkbox") return field.checked;
  if (type === "number") return Number(field.value);
  if (type === "json") return JSON.parse(field.value);
  if (type === "entries") return field.value.split(/\n(?! {2})/).map((entry) => entry.replaceAll("\n  ", "\n").trim()).filter(Boolean);
  if (type === "lines") return field.value.split("\n").map((line) => line.trim()).filter(Boolean);
  return field.name === "signer" ? (aura.setting("signer") ?? "") : zoned(field.name, field.value);
}

export function fieldsOf(form, button) {
  const fields = button?.name ? { [button.name]: button.value, ...JSON.parse(button.dataset.args ?? "{}") } : {};
  for (const field of form.querySelectorAll(":is(input, textarea, select)[name]:enabled")) {
    if (field.dataset.for && field.dataset.for !== button?.value) continue;
    if (field.dataset.type === "list") (fields[field.name] ??= []).push(...(field.checked ? [field.value] : []));
    else if (field.type === "radio" && !field.checked) continue;
    else if (field.value || field.defaultValue || field.name === "signer") fields[field.name] = valueOf(field);
  }
  return fields;
}

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

// Say what went wrong: beside the field if one is at fault, else in the form, else in a toast.
function showProblem(source, message, { field, offer } = {}) {
  if (source.tagName !== "FORM") return aura.toast(message, { bad: true, action: offer });
  clearProblem(source);
  let problem = field ? null : source.querySelector(".error");
  if (!problem) {
    problem = element("p", { className: "error", role: "alert", id: `problem-${crypto.randomUUID()}` });
    problem.toggleAttribute("data-added");
    if (field) (field.closest(".fields, .actions") ?? field.closest("label") ?? field).after(problem);
    else source.append(problem);
  }
  field?.setAttribute("aria-invalid", "true");
  field?.setAttribute("aria-errormessage", problem.id);
  field?.closest("details")?.setAttribute("open", "");
  problem.replaceChildren(...[message].flat());
  problem.hidden = false;
  if (!offer) return;
  // An offer is for the words as they are now, so typing ends it.
  problem.append(" ", element("button", { type: "button", textContent: offer.label, onclick: offer.run }));
  source.addEventListener("input", () => clearProblem(source), { once: true });
}

function clearProblem(source) {
  for (const problem of source.querySelectorAll(".error")) "added" in problem.dataset ? problem.remove() : (problem.hidden = true);
  for (const field of source.querySelectorAll("[aria-invalid]")) field.removeAttribute("aria-invalid");
}

// The typed words that pressing this button would leave out or go past.
function passedOver(source, button) {
  const others = source.dataset.needsSaved ? [...document.querySelectorAll(source.dataset.needsSaved)] : [];
  return [...unsavedIn(source).filter((field) => field.dataset.for && field.dataset.for !== button.value), ...others.flatMap(unsavedIn)];
}

function outcomeOf(reply, source, button) {
  const said = (name) => button.getAttribute(name) ?? source.getAttribute(name);
  if (said("data-done") === null || !reply.status) return said("data-done");
  return said(`data-done-${reply.status}`) ?? JSON.parse(document.getElementById("phrases").dataset.outcomes)[reply.status] ?? reply.status;
}

// Perform an operation for a form or a button, in its turn, and report how it went.
async function perform(source, operation, fields, button = source) {
  if (source.ariaBusy === "true") return;
  const unsaved = passedOver(source, button);
  if (unsaved.length) return askAboutUnsaved(source, unsaved, () => perform(source, operation, fields, button));
  // All that the action needs from the screen is read now, since the page may change before its turn.
  const subject = source.closest("article[id]");
  const title = subject?.querySelector("h2, h3, .text")?.textContent.trim().slice(0, 60);
  const record = source.closest("#content") ? undoRecorder() : () => {};
  const canUndo = "undoable" in source.dataset && !("final" in button.dataset);
  const sent = new Map([...(source.querySelectorAll("input, textarea"))].map((field) => [field, stateOf(field)]));
  let finish;
  const finished = new Promise((resolve) => (finish = resolve));
  const work = async () => {
    try {
      const reply = await aura.call(operation, fields);
      const outcome = outcomeOf(reply, source, button);
      const what = outcome && title ? phrase("about", { outcome, title }) : outcome;
      const back = { id: reply.id, version: reply.version, action: "undo", signer: fields.signer };
      const action = record({ what, ...(canUndo && { operation, fields: back, reveal: subject?.id }) });
      if (what) aura.toast(what, { action });
      clearProblem(source);
      if (source.tagName === "FORM") settle(source, sent);
      source.dispatchEvent(new CustomEvent("aura:done", { bubbles: true, detail: reply }));
    } catch (error) {
      record({});
      // The refusal's offer can be pressed while the page still refreshes, so it waits for that.
      await reportRefusal(source, error, (more) => finished.then(() => perform(source, operation, { ...fields, ...more }, button)));
    }
  };
  source.ariaBusy = "true";
  try {
    await ("aside" in source.dataset ? work() : inTurn(work));
    await aura.refresh();
  } finally {
    source.ariaBusy = null;
    finish();
  }
}

function askAboutUnsaved(source, unsaved, again) {
  const run = () => {
    for (const field of unsaved) {
      field.value = field.defaultValue;
      saveDraft(field.form);
    }
    again();
  };
  showProblem(source, phrase("unsaved"), { offer: { label: phrase("discardAndGoOn"), run } });
  unsaved[0].closest("details")?.setAttribute("open", "");
  unsaved[0].focus();
}

async function reportRefusal(source, error, again) {
  const other = source.tagName === "FORM" && error.replaces;
  if (other) {
    const text = element("span", { className: "text", textContent: `${other.title}: ${other.text}` });
    showProblem(source, [phrase("inUse"), text], { offer: { label: phrase("replace"), run: () => again({ replaces: other.id }) } });
  } else {
    showProblem(source, error.message, { field: source.querySelector(`[name="${CSS.escape(error.field ?? "")}"]:not([type=hidden], button)`) });
  }
  source.dispatchEvent(new CustomEvent("aura:failed", { bubbles: true, detail: error }));
  await aura.refresh();
  if (source.tagName === "FORM" && !source.checkVisibility()) aura.toast(error.message, { bad: true });
  // The refusal has told the person of the change, and the page now shows it.
  if (error.code === "stale_review") acknowledge(source);
}

// Empty a form that was sent. Its choices stay, and so does what was typed while it was under way.
function settle(form, sent) {
  const typed = [...sent].filter(([field, state]) => typeof state === "string" && field.type !== "hidden" && field.value !== state);
  const staying = [...typed.map(([field]) => field), ...form.querySelectorAll("select")].map((field) => [field, field.value]);
  form.reset();
  for (const [field, value] of staying) field.value = value;
  if (typed.length) return saveDraft(form);
  if (!("stayOpen" in form.dataset)) form.closest("details")?.removeAttribute("open");
  form.querySelector("details[open]")?.removeAttribute("open");
}

function acknowledge(form) {
  const version = form.querySelector("[data-seen]");
  if (version?.dataset.seen) version.value = version.dataset.seen;
  form.removeAttribute("data-moved");
}

function go(form) {
  const parameters = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  location.hash = `#/${form.dataset.page}${parameters.size ? "?" : ""}${parameters}`;
}

document.addEventListener("aura:render", () => {
  const signer = document.getElementById("signer");
  if (signer && signer !== document.activeElement) signer.value = aura.setting("signer") ?? "";
});

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  event.preventDefault();
  if (form.dataset.page) go(form);
  else if (form.dataset.op) perform(form, submitter?.dataset.op ?? form.dataset.op, fieldsOf(form, submitter), submitter ?? form);
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button[data-op]");
  if (button && !(button.type === "submit" && button.form)) perform(button, button.dataset.op, JSON.parse(button.dataset.args ?? "{}"));
  if (target.closest("[data-acknowledge]")) acknowledge(target.closest("form"));
});

document.addEventListener("input", ({ target }) => {
  if (target.id === "signer") aura.setting("signer", target.value);
});

document.addEventListener("change", ({ target }) => {
  // A date changes with each digit of its year, and is out of its range until the last.
  if (target.form?.matches("[data-page][data-auto]") && target.validity.valid) go(target.form);
});

// Enter in a field sends a form only if that signs nothing and there is one button to mean.
// Otherwise Ctrl+Enter in a text area goes to the button, for a second, deliberate key.
document.addEventListener("keydown", (event) => {
  const { target: field, target: { form } } = event;
  if (event.key !== "Enter" || event.isComposing || !form?.dataset.op || field.tagName === "BUTTON") return;
  const isArea = field.tagName === "TEXTAREA";
  if (isArea && !event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  const buttons = [...form.querySelectorAll("button:not([type=button]):enabled")].filter((button) => button.checkVisibility());
  if (event.repeat) return;
  if (buttons.length === 1 && !form.elements.signer) form.requestSubmit(buttons[0]);
  else if (isArea) buttons.findLast((button) => button.matches("[data-default], .primary"))?.focus();
});

Object.assign(aura, { perform, showProblem });
