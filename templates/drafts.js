// A draft is the whole of a form that has an id and data-op or data-draft: its words, its choices
// and the version that it was written against. It is kept until the form is sent or reset.
// A form that a script shows only at times has a data-subject, which the page lists in a
// data-subjects for as long as the form can come back.
import { isEdited, morph } from "./morph.js";

const DRAFT_KEPT_MS = 14 * 86_400_000;
const IDS_MAX = 1000;
const FORMS = "form[id]:is([data-op], [data-draft])";
const KEPT = ":is(textarea, select, input:not([type=hidden], [type=password], [type=file]), [data-seen])[name]";
export const WORDS = "textarea, input:is(:not([type]), [type=text])";

const prefix = () => `aura.draft ${aura.workspace()} `;
const nameOf = (form) => prefix() + form.getAttribute("id");
const isBox = (field) => field.type === "checkbox" || field.type === "radio";
const keyOf = (field) => (isBox(field) ? `${field.name}=${field.value}` : field.name);
export const stateOf = (field) => (isBox(field) ? field.checked : field.value);
export const unsavedIn = (form) => [...form.querySelectorAll(WORDS)].filter((field) => isEdited(field) && field.value.trim());

export function saveDraft(form) {
  if (!form.matches(FORMS)) return;
  const fields = [...form.querySelectorAll(KEPT)];
  if (!fields.some(isEdited)) return localStorage.removeItem(nameOf(form));
  const kept = fields.filter((field) => isEdited(field) || field.matches("select, [data-seen]"));
  const page = form.closest("#content") && aura.page();
  const draft = JSON.stringify({
    fields: kept.map((field) => [keyOf(field), stateOf(field), field.selectedOptions?.[0]?.text]),
    words: page && unsavedIn(form).map((field) => field.value).join("\n\n"),
    page,
    subject: form.dataset.subject,
    savedMs: Date.now(),
  });
  try {
    localStorage.setItem(nameOf(form), draft);
  } catch {
    localStorage.removeItem(nameOf(form)); // There is no room, and an older draft must not come back.
  }
}

const restored = new WeakSet();

function restore(form) {
  if (restored.has(form)) return;
  restored.add(form);
  const fields = [...form.querySelectorAll(KEPT)];
  for (const [key, state, label] of JSON.parse(localStorage.getItem(nameOf(form)))?.fields ?? []) {
    const field = fields.find((each) => keyOf(each) === key);
    if (!field || stateOf(field) === state) continue;
    if ("seen" in field.dataset) {
      field.dataset.seen = field.value;
      form.toggleAttribute("data-moved", true);
    }
    if (field.options && ![...field.options].some(({ value }) => value === state)) field.add(new Option(label, state));
    field[isBox(field) ? "checked" : "value"] = state;
    for (let node = field; (node = node.parentElement?.closest("details")); ) node.open = true;
  }
}

// Words whose form has left the page are shown above it, until the person discards them.
function showOrphans() {
  const orphans = [];
  for (const name of Object.keys(localStorage).filter((each) => each.startsWith(prefix()))) {
    const { words, page, subject, savedMs } = JSON.parse(localStorage.getItem(name));
    const home = subject ? document.querySelector(`[data-subjects~="${subject}"]`) : document.getElementById(name.slice(prefix().length));
    if (Date.now() - savedMs > DRAFT_KEPT_MS) localStorage.removeItem(name);
    else if (words && page === aura.page() && !home) orphans.push([name, words]);
  }
  const tray = document.getElementById("orphans");
  if (!tray || tray.shown === String(orphans)) return;
  tray.shown = String(orphans);
  tray.replaceChildren(...orphans.map(([name, words]) => {
    const banner = document.getElementById("phrases").content.querySelector(".orphan").cloneNode(true);
    banner.querySelector(".text").textContent = banner.querySelector("[data-copy]").dataset.copy = words;
    banner.querySelector("[data-discard]").onclick = () => (localStorage.removeItem(name), showOrphans());
    return banner;
  }));
}

const everyDraft = () => Object.keys(localStorage).filter((name) => name.startsWith("aura.draft "));

function dropDrafts(isErased) {
  for (const name of everyDraft().filter(isErased)) localStorage.removeItem(name);
  showOrphans();
}

export function dropDraftsHolding(text) {
  const holds = ([, ...values]) => values.some((value) => String(value).toLowerCase().includes(text.toLowerCase()));
  dropDrafts((name) => JSON.parse(localStorage.getItem(name)).fields.some(holds));
}

// The draft of an edit holds the words that it began from, so it goes when those are erased.
async function dropErased() {
  const ids = new Map(); // By workspace.
  for (const name of aura.setting("person") ? everyDraft() : []) {
    const [, workspace, id] = name.match(/^aura\.draft (.*) [a-z-]+-([0-9a-f]{24})$/s) ?? [];
    if (id) ids.set(workspace, [...(ids.get(workspace) ?? []), id]);
  }
  for (const [workspace, some] of ids) {
    const body = JSON.stringify({ workspace, ids: some.slice(0, IDS_MAX) });
    // If the daemon or that workspace is away, the next drawing asks again.
    const erased = await aura.request("/api/find_erased", { method: "POST", body }).then((reply) => reply.json()).catch(() => null);
    if (erased?.ids.length) dropDrafts((name) => erased.ids.includes(name.slice(-24)));
  }
}

function restoreWithin(node) {
  if (node.matches?.(FORMS)) restore(node);
  else node.querySelectorAll?.(FORMS).forEach(restore);
}

new MutationObserver((changes) => changes.forEach(({ addedNodes }) => addedNodes.forEach(restoreWithin)))
  .observe(document.body, { childList: true, subtree: true });

document.addEventListener("aura:render", () => {
  restoreWithin(document);
  showOrphans();
  dropErased();
});
document.addEventListener("input", ({ target }) => target.form && saveDraft(target.form));
document.addEventListener("reset", ({ target }) => localStorage.removeItem(nameOf(target)));

Object.assign(aura, { isEdited, morph, saveDraft });
