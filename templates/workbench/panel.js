// The side panel: its tabs and width, and drawing the panes that the daemon renders.
//
// data-go="pane?query" goes to a view. data-act="NAME" calls NAME in the `actions` of the pane's
// module. A pane with data-every is drawn again at that many seconds, but only while it is seen.
// A button with data-confirm asks that question first.
// An element with data-carry lasts from one view of its pane to the next.
import { morph } from "../morph.js";

const WIDTH_MIN = 360;
const WIDTH_MAX = 900;
const WIDTH_STEP = 20;
const SCRIPTED = ["files", "terminal", "git", "sounds"];

const parse = (html) => Object.assign(document.createElement("template"), { innerHTML: html }).content.firstElementChild;
const fetchHtml = async (route) => (await aura.request(`/workbench/${route}`)).text();
const report = (error) => aura.toast(error.message, { bad: true });

const [shell] = await Promise.all([fetchHtml("panel"), aura.load("workbench/workbench.css"), aura.load("prose.css")]);
const panel = document.body.insertBefore(parse(shell), document.getElementById("toasts"));
const grip = panel.querySelector("#wb-grip");
const tabs = [...panel.querySelectorAll("[role=tab]")];
const panes = new Map(tabs.map(({ dataset: { tab } }) => [tab, new Pane(tab)]));
let current = panes.get(sessionStorage.getItem("aura.workbench.tab")) ?? panes.get("files");

function Pane(name) {
  const element = panel.querySelector(`#wb-${name}`);
  const stored = `aura.workbench ${aura.workspace()} ${name}`;
  const carried = new Map();
  const scrolled = new Map();
  let drawn = {};
  let latest = 0;
  let timer;

  Object.assign(this, { name, element, route: sessionStorage.getItem(stored) ?? name, script: {} });
  this.isSeen = () => current === this && !panel.hidden && !document.hidden;
  this.find = (selector) => element.querySelector(selector);
  this.parameters = () => aura.route(`#/${this.route}`).parameters;
  this.fetch = async (route) => {
    const fresh = parse(await fetchHtml(route));
    aura.localise(fresh);
    return fresh;
  };

  const place = (fresh, inPlace) => {
    if (inPlace) return morph(element.firstElementChild, fresh);
    const hadFocus = element.contains(document.activeElement);
    scrolled.set(drawn.route, this.find(".wb-body")?.scrollTop);
    for (const each of fresh.querySelectorAll("[data-carry]")) {
      if (carried.has(each.id)) each.replaceWith(carried.get(each.id));
      else carried.set(each.id, each);
    }
    element.replaceChildren(fresh);
    this.find(".wb-body")?.scrollTo(0, scrolled.get(this.route) ?? 0);
    if (hadFocus) this.focus();
  };

  this.focus = () => (this.find("#wb-editor, .wb-entries [tabindex='0'], #wb-content") ?? element).focus({ preventScroll: true });

  this.draw = async ({ inPlace = true } = {}) => {
    // The file may be gone by now, and unsaved text must not go with it.
    if (inPlace && this.script.isDirty?.(this)) return;
    clearTimeout(timer);
    const [mine, route, started] = [++latest, this.route, performance.now()];
    if (!inPlace) drawn.isLeft = true;
    try {
      const [html, script] = await Promise.all([fetchHtml(route), SCRIPTED.includes(name) ? import(`./${name}.js`) : {}]);
      if (mine !== latest) return;
      const navigated = drawn.isLeft ?? !drawn.route;
      this.script = script;
      if (navigated || html !== drawn.html) {
        const fresh = parse(html);
        aura.localise(fresh);
        place(fresh, !navigated);
      }
      drawn = { route, html };
      await script.drawn?.(this, navigated);
    } finally {
      const every = Number(element.firstElementChild.dataset.every) * 1000;
      // On a slow repository, looking again takes at most a tenth of the time.
      const wait = Math.max(every, 10 * (performance.now() - started));
      if (mine === latest && every) timer = setTimeout(() => this.isSeen() && this.draw().catch(() => {}), wait);
    }
  };

  this.go = (route, inPlace = false) => {
    if (this.script.isDirty?.(this)) {
      if (!confirm(panel.dataset.discard)) return;
      this.script.discard(this);
    }
    sessionStorage.setItem(stored, (this.route = route));
    return this.draw({ inPlace });
  };
}

function setWidth(wanted) {
  const width = Math.round(Math.min(WIDTH_MAX, Math.max(WIDTH_MIN, wanted)));
  document.documentElement.style.setProperty("--workbench", `${width}px`);
  grip.ariaValueNow = width;
  aura.setting("workbench.width", width);
}

function setOpen(isOpen) {
  panel.hidden = !isOpen;
  document.documentElement.classList.toggle("workbench-open", isOpen);
  document.getElementById("workbench-button").ariaExpanded = String(isOpen);
  sessionStorage.setItem("aura.workbench.open", isOpen ? "yes" : "");
}

// Show a view, or with only a pane's name that pane as it was left.
export async function open(route = "", { focus = true, navigate = route.includes("?") } = {}) {
  current = panes.get(route.split("?")[0]) ?? current;
  sessionStorage.setItem("aura.workbench.tab", current.name);
  setOpen(true);
  for (const tab of tabs) {
    const isCurrent = tab.dataset.tab === current.name;
    Object.assign(tab, { ariaSelected: String(isCurrent), tabIndex: isCurrent ? 0 : -1 });
    panes.get(tab.dataset.tab).element.hidden = !isCurrent;
    if (isCurrent && focus) tab.focus();
  }
  tellOthers();
  await (navigate ? current.go(route) : current.draw());
}

function tellOthers() {
  for (const pane of panes.values()) if (!pane.isSeen()) pane.script.unseen?.();
}

export function toggle() {
  if (panel.hidden) return open();
  setOpen(false);
  tellOthers();
  document.getElementById("workbench-button").focus();
}

async function act(source, event) {
  if (source.dataset.act === "collapse") return toggle();
  if (source.ariaBusy === "true") return;
  if (source.matches("form, [data-once]")) source.ariaBusy = "true";
  try {
    await current.script.actions?.[source.dataset.act]?.(current, source, event);
  } catch (error) {
    aura.showProblem(source.checkVisibility() ? source : panel, error.message);
  } finally {
    source.ariaBusy = null;
  }
}

panel.addEventListener("click", (event) => {
  const question = event.target.closest("[data-confirm]")?.dataset.confirm;
  if (question && !confirm(question)) event.stopImmediatePropagation();
}, { capture: true });

panel.addEventListener("click", (event) => {
  const source = event.target.closest("button");
  const { tab, go, act: action } = source?.dataset ?? {};
  if (tab) open(tab).catch(report);
  else if (go && "inPlace" in source.dataset) current.go(go, true).catch(report);
  else if (go) open(go, { focus: !go.startsWith(current.name), navigate: true }).catch(report);
  else if (action) act(source, event).catch(report);
  // On a narrow screen the panel covers the page that a link leads to.
  else if (event.target.closest("a[href^='#']") && panel.offsetLeft === 0) toggle();
});

panel.addEventListener("submit", (event) => event.target.dataset.act && act(event.target, event).catch(report));
for (const type of ["aura:done", "aura:failed"]) panel.addEventListener(type, () => current.draw().catch(report));
for (const type of ["click", "input", "change", "keydown", "mouseup", "reset", "toggle"]) {
  panel.addEventListener(type, async (event) => {
    try {
      if (current.element.contains(event.target)) await current.script.on?.[type]?.(current, event);
    } catch (error) {
      report(error);
    }
  }, type === "toggle");
}

panel.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && event.target === grip) setWidth(Number(grip.ariaValueNow) - step * WIDTH_STEP);
  else if (step && tabs.includes(event.target)) tabs.at((tabs.indexOf(event.target) + step) % tabs.length).click();
  // A letter pressed here must not sign or reject something on the page behind.
  if (!event.ctrlKey && !event.metaKey) event.stopPropagation();
});

grip.addEventListener("pointerdown", (event) => {
  event.preventDefault();
  grip.setPointerCapture(event.pointerId);
});
grip.addEventListener("pointermove", (event) => {
  if (grip.hasPointerCapture(event.pointerId)) setWidth(panel.getBoundingClientRect().right - event.clientX);
});

document.addEventListener("visibilitychange", () => (current.isSeen() ? current.draw().catch(() => {}) : tellOthers()));
addEventListener("beforeunload", (event) => [...panes.values()].some((pane) => pane.script.isDirty?.(pane)) && event.preventDefault());

setWidth(Number(aura.setting("workbench.width")) || 480);
