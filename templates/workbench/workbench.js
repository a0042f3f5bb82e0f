// All that a page loads of the workbench while it is closed: ways to open it, and news for sounds.
const button = () => document.getElementById("workbench-button");
const panel = () => import("./panel.js");
const report = (error) => aura.toast(error.message, { bad: true });
const toggle = () => panel().then((it) => it.toggle()).catch(report);

let last = null;

function announce() {
  const cues = JSON.parse(button()?.dataset.cues ?? "[]");
  const { waiting, revision } = document.getElementById("app").dataset;
  const before = last;
  last = { waiting: Number(waiting), id: cues.at(-1)?.[0] ?? last?.id ?? "" };
  if (!before) return;
  const [id, cue] = cues.findLast(([id]) => id > before.id) ?? [];
  const awaits = last.waiting > before.waiting;
  if (!cue && !awaits) return;
  import("./sounds.js").then((sounds) => sounds.announce(awaits ? "question" : cue, awaits ? `${revision} ${waiting}` : id, awaits));
}

function openPath(event) {
  const named = event.target.closest?.("#app [data-path]");
  if (!named || !button()) return;
  event.preventDefault();
  const { path, line } = named.dataset;
  const parameters = new URLSearchParams({ path, ...(line && { line, mode: "source" }) });
  panel().then((it) => it.open(`files?${parameters}`)).catch(report);
}

function makePathsFocusable() {
  for (const named of document.querySelectorAll("#app [data-path]:not(a, button, [role])")) Object.assign(named, { tabIndex: 0, role: "link" });
}

// A tool call's arguments are drawn only when it is unfolded.
document.addEventListener("focusin", makePathsFocusable);
document.addEventListener("toggle", () => setTimeout(makePathsFocusable), true);

document.addEventListener("aura:render", () => {
  if (!button()) return document.getElementById("workbench") && location.reload();
  const isFirst = !last;
  announce();
  button().ariaExpanded = String(document.getElementById("workbench")?.hidden === false);
  makePathsFocusable();
  if (isFirst && sessionStorage.getItem("aura.workbench.open")) panel().then((it) => it.open("", { focus: false })).catch(report);
});

document.addEventListener("click", (event) => (event.target.closest("#workbench-button") ? toggle() : openPath(event)));

// On the way down, since a terminal takes every key that reaches it.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter") openPath(event);
  if (!(event.ctrlKey && event.code === "Backquote" && button())) return;
  event.preventDefault();
  event.stopPropagation();
  toggle();
}, true);

const links = new CSSStyleSheet();
links.replaceSync("#app [data-path] { cursor: pointer; } #app [data-path]:hover { color: var(--accent); text-decoration: underline; }");
document.adoptedStyleSheets.push(links);
