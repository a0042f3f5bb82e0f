// Forms and buttons that perform operations, and forms that lead to a page.
//
// <form data-op="NAME"> sends its fields, and the pressed button's, as the request. A field's
// data-type may be number, json, lines or list. One with data-for="X" is sent only with a button
// whose value is X. An empty field that began empty is left out. <button data-op data-args>
// needs no form. data-done is the toast. After success the form gets an `aura:done` event.
// <form data-page="NAME"> goes to that page with its fields as parameters; data-auto on change.
import { isEdited } from "./morph.js";

const undoable = [];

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
  if (type === "lines") return field.value.split("\n").map((line) => line.trim()).filter(Boolean);
  return field.name === "signer" ? (aura.setting("signer") ?? "") : zoned(field.name, field.value);
}

export function fieldsOf(form, button) {
  const fields = button?.name ? { [button.name]: button.value } : {};
  for (const field of form.querySelectorAll(":is(input, textarea, select)[name]:enabled")) {
    if (field.dataset.for && field.dataset.for !== button?.value) continue;
    if (field.dataset.type === "list") (fields[field.name] ??= []).push(...(field.checked ? [field.value] : []));
    else if (field.type === "radio" && !field.checked) continue;
    else if (field.value || field.defaultValue || field.name === "signer") fields[field.name] = valueOf(field);
  }
  return fields;
}

async function undo() {
  const { id, version } = undoable.pop() ?? {};
  if (!id) return;
  try {
    await aura.call("review", { id, version, action: "undo", signer: aura.setting("signer") ?? "" });
    document.getElementById("toast").hidden = true;
    await aura.refresh();
    aura.reveal(`item-${id}`);
  } catch (error) {
    aura.toast(error.message, { bad: true });
  }
}

// Perform an operation for a form or a button, and report how it went.
async function perform(source, operation, fields, button = source) {
  if (source.ariaBusy === "true") return;
  const [problem, page] = [source.querySelector(".error"), aura.route().name];
  source.ariaBusy = "true";
  try {
    const reply = await aura.call(operation, fields);
    const canUndo = "undoable" in source.dataset && !("final" in button.dataset);
    if (canUndo) undoable.push({ id: reply.id, version: reply.version, page });
    const done = button?.dataset.done ?? source.dataset.done;
    const action = canUndo && { label: document.getElementById("phrases").dataset.undo, run: undo };
    if (done) aura.toast(done, action ? { action } : {});
    if (problem) problem.hidden = true;
    if (source.tagName === "FORM") settle(source);
    source.dispatchEvent(new CustomEvent("aura:done", { bubbles: true, detail: reply }));
  } catch (error) {
    if (problem) Object.assign(problem, { textContent: error.message, hidden: false });
    else aura.toast(error.message, { bad: true });
    if (problem && error.replaces) offerToReplace(source, error.replaces, () => perform(source, operation, { ...fields, replaces: error.replaces.id }, button));
    source.dispatchEvent(new CustomEvent("aura:failed", { bubbles: true, detail: error }));
    await aura.refresh();
    // The refusal has told the person of the change, and the page now shows it.
    if (error.code === "stale_review") acknowledge(source);
  } finally {
    await aura.refresh();
    source.ariaBusy = null;
  }
}

// Show the memory that has the key. The offer is for the words as they were sent, so typing ends it.
function offerToReplace(form, other, onclick) {
  const [problem, phrases] = [form.querySelector(".error"), document.getElementById("phrases").dataset];
  const text = Object.assign(document.createElement("span"), { className: "text", textContent: `${other.title}: ${other.text}` });
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: phrases.replace, onclick });
  problem.replaceChildren(phrases.inUse, text, button);
  form.addEventListener("input", () => (problem.hidden = true), { once: true });
}

function settle(form) {
  form.reset();
  sessionStorage.removeItem(draftName(form));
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

const draftName = (form) => `aura.draft ${aura.workspace()} ${form.getAttribute("id")}`;

// Drafts outlive a reload, with the version that they were written against.
function saveDraft(form) {
  const typed = [...form.querySelectorAll("textarea[name], input[name]:not([type=checkbox], [type=radio])")];
  const kept = typed.filter((field) => isEdited(field) || "seen" in field.dataset);
  sessionStorage.setItem(draftName(form), JSON.stringify(kept.map((field) => [field.name, field.value])));
}

const restored = new WeakSet();

function restoreDrafts() {
  for (const form of document.querySelectorAll("form[data-op][id]")) {
    if (restored.has(form)) continue;
    restored.add(form);
    for (const [name, value] of JSON.parse(sessionStorage.getItem(draftName(form)) ?? "[]")) {
      const field = form.querySelector(`[name="${CSS.escape(name)}"]`);
      if (!field || field.value === value) continue;
      if ("seen" in field.dataset) {
        field.dataset.seen = field.value;
        form.toggleAttribute("data-moved", true);
      }
      field.value = value;
      field.closest("details")?.setAttribute("open", "");
    }
  }
  const signer = document.getElementById("signer");
  if (signer && signer !== document.activeElement) signer.value = aura.setting("signer") ?? "";
}

document.addEventListener("aura:render", restoreDrafts);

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
  else if (target.form?.matches("[data-op][id]")) saveDraft(target.form);
});

document.addEventListener("change", ({ target }) => {
  if (target.form?.matches("[data-page][data-auto]")) go(target.form);
});

document.addEventListener("keydown", (event) => {
  const { form } = event.target;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && form?.dataset.op) {
    event.preventDefault();
    const buttons = [...form.querySelectorAll("[data-default], button.primary")].filter((button) => button.checkVisibility());
    form.requestSubmit(buttons.at(-1));
  } else if (event.key === "u" && !event.repeat && aura.isShortcut(event)) {
    // On another page a stray key would take a signature back unseen.
    if (undoable.at(-1)?.page === aura.route().name) undo();
  }
});

Object.assign(aura, { perform });
