// The Files pane: moving through a listing, choosing lines, media, saving and downloading.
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

export async function drawn(pane, navigated) {
  const line = Number(pane.parameters().get("line"));
  if (navigated) anchorLine = 0;
  if (navigated && line) {
    choose(pane, line, line);
    pane.find(`[data-n="${line}"]`)?.scrollIntoView({ block: "center" });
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

function choose(pane, from, to) {
  const [first, last] = [Math.min(from, to), Math.max(from, to)];
  for (const line of pane.element.querySelectorAll("[data-n]")) line.classList.toggle("chosen", line.dataset.n >= first && line.dataset.n <= last);
  const fields = pane.find("#wb-mention form")?.elements;
  if (fields?.first_line) [fields.first_line.value, fields.last_line.value] = [first, last];
}

async function save(pane) {
  const editor = pane.find("#wb-editor");
  if (!editor) return;
  const problem = pane.find("#wb-unsaved");
  const { value: text, dataset } = editor;
  try {
    const reply = await aura.call("file_write", { path: pathOf(pane), text, version: dataset.version, encoding: dataset.encoding });
    dataset.version = reply.files[0]?.version ?? dataset.version;
    editor.defaultValue = text;
    problem.hidden = true;
    aura.toast(dataset.saved);
  } catch (error) {
    Object.assign(problem, { hidden: false, textContent: error.code === "stale_version" ? problem.dataset.stale : error.message });
  }
}

export const actions = {
  // One after another, since each needs the version that the last one made.
  save: (pane) => (saving = saving.then(() => save(pane))),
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
  click(pane, { target, offsetX, shiftKey }) {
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
    if (target.id !== "wb-filter") return;
    clearTimeout(filterTimer);
    filterTimer = setTimeout(() => target.isConnected && pane.go(route({ path: pathOf(pane), matching: target.value }), true), FILTER_DELAY_MS);
  },
  keydown(pane, event) {
    if (event.key.toLowerCase() === "s" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      return actions.save(pane);
    }
    if (event.key === "Backspace" && pathOf(pane) && !event.target.matches("input, textarea, select")) {
      return pane.go(route({ path: pathOf(pane).split("/").slice(0, -1).join("/") }));
    }
    if (event.target.matches("#wb-filter, .wb-entries button")) moveInListing(pane, event);
  },
};
