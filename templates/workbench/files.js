// The Files pane: moving through a listing, choosing lines, media, saving and downloading.
import { indent, lineAtCaret, showLine } from "./editor.js";

const FILTER_DELAY_MS = 120;
const DOWNLOAD_KEPT_MS = 60_000;

const pathOf = (pane) => pane.element.firstElementChild.dataset.at;
const route = (parameters) => `files?${new URLSearchParams(parameters)}`;
const bytesOf = async (path) => (await aura.request(`/workbench/download?${new URLSearchParams({ path })}`)).blob();

let mediaUrl;
let anchorLine = 0;
let filterTimer;
let saving = Promise.resolve();

export function isDirty(pane) {
  const editor = pane.find("#wb-editor");
  return Boolean(editor) && editor.value !== editor.defaultValue;
}

export const discard = (pane) => pane.find("#wb-editor")?.form.reset();

// A draft keeps the version that it was written against, unless the file now holds its very text.
function noteDraft(pane) {
  const editor = pane.find("#wb-editor");
  if (!editor) return;
  if (isDirty(pane)) return aura.toast(editor.dataset.restored);
  const { version } = editor.form.elements;
  version.value = version.dataset.seen || version.value;
  aura.saveDraft(editor.form);
}

export async function drawn(pane, navigated) {
  const line = Number(pane.parameters().get("line"));
  if (navigated) anchorLine = 0;
  await null; // By now the drafts are back in their forms.
  if (navigated) noteDraft(pane);
  if (navigated && line) choose(pane, line, line);
  else highlight(pane);
  if (navigated) reveal(pane, line || Number(pane.parameters().get("at")));
  for (const link of pane.element.querySelectorAll(".wb-markdown a.absent")) {
    if (/^[a-z][\w+.-]*:|^\/\//i.test(link.title)) continue;
    Object.assign(link, { className: "wb-relative", tabIndex: 0, role: "link" });
  }
  const media = pane.find("[data-media]");
  if (!media) return;
  const type = media.dataset.media;
  delete media.dataset.media;
  const blob = new Blob([await bytesOf(pathOf(pane))], { type });
  if (!media.isConnected) return;
  URL.revokeObjectURL(mediaUrl);
  media.src = mediaUrl = URL.createObjectURL(blob);
}

function reveal(pane, line) {
  if (line && pane.find("#wb-editor")) showLine(pane.find("#wb-editor"), line);
  else pane.find(`[data-n="${line}"]`)?.scrollIntoView({ block: "center" });
  const slug = (heading) => heading.textContent.toLowerCase().replace(/[^\p{L}\p{N} _-]/gu, "").replaceAll(" ", "-");
  const wanted = pane.parameters().get("heading");
  if (wanted) [...pane.element.querySelectorAll(".wb-markdown :is(h1, h2, h3, h4, h5, h6)")].find((each) => slug(each) === wanted)?.scrollIntoView();
}

// The line that the person is at: the caret's, a chosen one in view, or the one in the middle.
function currentLine(pane) {
  if (pane.find("#wb-editor")) return lineAtCaret(pane.find("#wb-editor"));
  const body = pane.find("#wb-content");
  const { top, bottom, left, width } = body.getBoundingClientRect();
  const chosen = pane.find(".chosen");
  const at = chosen?.getBoundingClientRect().top;
  const line = at >= top && at < bottom ? chosen : body.scrollTop && document.elementFromPoint(left + width / 2, (top + bottom) / 2)?.closest("[data-n]");
  return line?.dataset?.n ?? "";
}

function followLink(pane, link) {
  const url = new URL(link.title, `http://workspace/${pathOf(pane).split("/").map(encodeURIComponent).join("/")}`);
  const fragment = decodeURIComponent(url.hash.slice(1));
  const line = fragment.match(/^L(\d+)/)?.[1];
  return pane.go(route({ path: decodeURIComponent(url.pathname.slice(1)), ...(line ? { line, mode: "source" } : { heading: fragment }) }));
}

const rangeFields = (pane) => [...pane.element.querySelectorAll("#wb-mention [type=number]")];

// The highlight is drawn from the mention's fields, so it is always what would be sent.
function highlight(pane) {
  const numbers = rangeFields(pane).map(({ value }) => Number(value)).filter(Boolean);
  const [first, last] = [Math.min(...numbers), Math.max(...numbers)];
  for (const line of pane.element.querySelectorAll(numbers.length ? "[data-n]" : ".chosen")) line.classList.toggle("chosen", line.dataset.n >= first && line.dataset.n <= last);
}

function choose(pane, from, to) {
  rangeFields(pane).forEach((field, index) => (field.value = (index ? Math.max : Math.min)(from, to)));
  highlight(pane);
}

async function save(pane) {
  const editor = pane.find("#wb-editor");
  if (!editor) return;
  const problem = pane.find("#wb-unsaved");
  const { value: text, dataset, form, form: { elements: { version } } } = editor;
  try {
    const reply = await aura.call("file_write", { path: pathOf(pane), text, version: version.value, encoding: dataset.encoding });
    version.value = reply.files[0]?.version ?? version.value;
    editor.defaultValue = text;
    aura.saveDraft(form);
    problem.hidden = true;
    aura.toast(dataset.saved);
  } catch (error) {
    Object.assign(problem, { hidden: false, textContent: error.code === "stale_version" ? problem.dataset.stale : error.message });
  }
}

export const actions = {
  // One after another, since each needs the version that the last one made.
  save: (pane) => (saving = saving.then(() => save(pane))),
  mode: (pane, { dataset }) => pane.go(`${dataset.route}&at=${currentLine(pane)}`),
  decode: (pane, form) => pane.go(route({ path: pathOf(pane), encoding: form.elements.encoding.value })),
  async download(pane) {
    const path = pathOf(pane);
    const href = URL.createObjectURL(await bytesOf(path));
    Object.assign(document.createElement("a"), { href, download: path.split("/").at(-1) }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_KEPT_MS);
  },
};

function moveInListing(pane, event) {
  const entries = [...pane.element.querySelectorAll(".wb-entries button")];
  const at = entries.indexOf(event.target);
  const wanted = { ArrowDown: at + 1, ArrowUp: at - 1, ...(at >= 0 && { Home: 0, End: entries.length - 1, PageDown: at + 20, PageUp: at - 20 }) }[event.key];
  if (wanted === undefined) return;
  event.preventDefault();
  (wanted < 0 ? pane.find("#wb-filter") : entries[Math.min(wanted, entries.length - 1)])?.focus();
}

export const on = {
  // Sending empties the form, but the lines stay chosen, perhaps for another conversation.
  reset(pane) {
    const range = rangeFields(pane).map((field) => [field, field.value]);
    queueMicrotask(() => range.forEach(([field, value]) => (field.value = value)));
  },
  click(pane, { target, offsetX, shiftKey }) {
    if (target.closest(".wb-relative")) return followLink(pane, target.closest(".wb-relative"));
    if (target.id === "wb-blame") target.href = `#/blame?${new URLSearchParams({ target: `${pathOf(pane)}:${pane.find(".chosen")?.dataset.n || currentLine(pane) || 1}` })}`;
    if (target.matches(".wb-entries button")) return pane.go(route({ path: [pathOf(pane), target.textContent].filter(Boolean).join("/") }));
    if (!target.dataset.n || offsetX > parseFloat(getComputedStyle(target).paddingLeft)) return;
    if (!shiftKey || !anchorLine) anchorLine = Number(target.dataset.n);
    getSelection().removeAllRanges();
    choose(pane, anchorLine, Number(target.dataset.n));
    pane.find("#wb-mention").open = true;
  },
  mouseup(pane, { shiftKey }) {
    const { anchorNode, focusNode, isCollapsed } = getSelection();
    const [from, to] = [anchorNode, focusNode].map((node) => Number((node?.closest ? node : node?.parentElement)?.closest("[data-n]")?.dataset.n));
    if (!isCollapsed && !shiftKey && from && to) choose(pane, from, to);
  },
  input(pane, { target }) {
    if (target.type === "number") highlight(pane);
    if (target.id !== "wb-filter") return;
    clearTimeout(filterTimer);
    filterTimer = setTimeout(() => target.isConnected && pane.go(route({ path: pathOf(pane), matching: target.value }), true), FILTER_DELAY_MS);
  },
  keydown(pane, event) {
    if (event.key.toLowerCase() === "s" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      return actions.save(pane);
    }
    if (event.target.id === "wb-editor") return indent(event);
    if (event.key === "Enter" && event.target.matches(".wb-relative")) return followLink(pane, event.target);
    if (event.key === "Backspace" && pathOf(pane) && !event.target.matches("input, textarea, select")) {
      return pane.go(route({ path: pathOf(pane).split("/").slice(0, -1).join("/") }));
    }
    if (event.target.matches("#wb-filter, .wb-entries button")) moveInListing(pane, event);
  },
};
