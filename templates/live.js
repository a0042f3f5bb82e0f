// The live page: signs in, fetches views, and follows the ledger.
import { phrase, sleep } from "./actions.js";
import { morph } from "./morph.js";
import { arrive } from "./place.js";
import { withZones } from "./forms.js";

const RETRY_MS = 1000;
const TOAST_MS = 8000;

const app = document.getElementById("app");
const loaded = new Map();
let shownHash = null;
let filteredHash = null; // Where a filter that is being typed in has just led.
let drawing = null;
let again = false;
let toastTimer;

const workspace = () => new URLSearchParams(location.search).get("workspace") ?? app.dataset.workspace ?? "";
// Each view-only link is good for one workspace, so each is kept under that workspace's name.
const viewer = (token) => aura.setting(`viewer:${workspace()}`, token);
const credential = () => aura.setting("person") || viewer();

// Fetch from the daemon with the credential. A refusal is thrown, with its `code`.
async function request(path, options = {}) {
  const url = new URL(path, location.origin);
  url.searchParams.set("workspace", workspace());
  const headers = { Authorization: `Bearer ${credential()}`, "Aura-Page": "1", ...options.headers };
  const response = await fetch(url, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : Object.assign(new Error(phrase("unreachable")), { code: "unreachable" });
  });
  if (response.ok) return response;
  if (response.status === 401 && aura.setting("person") && viewer()) {
    aura.setting("person", "");
    return request(path, options);
  }
  const { error } = await response.json();
  throw Object.assign(new Error(), error, error.shown && { field: error.shown.field, message: withTitles(error.shown) });
}

// Name each thing as the page does: by the data-title or heading of the element that has its id.
function withTitles({ message, ids }) {
  return message.replace(/[\w-]+/g, (word) => {
    if (!ids.includes(word)) return word;
    const things = [...document.querySelectorAll(`[id$="-${word}"], [data-id="${word}"]`)];
    const title = things.map((thing) => thing.dataset.title ?? thing.querySelector("h2, h3")?.textContent.trim()).find(Boolean);
    return title ? `“${title}”` : word.slice(-8);
  });
}

function load(name) {
  if (!loaded.has(name)) {
    const sheet = () => new Promise((onload) => {
      document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href: `/static/${name}`, onload, onerror: onload }));
    });
    loaded.set(name, name.endsWith(".css") ? sheet() : import(`./${name}`));
  }
  return loaded.get(name);
}

async function draw() {
  const hash = location.hash;
  const { name, parameters } = aura.route(hash);
  const html = await (await request(`/views/${encodeURIComponent(name || "now")}?${withZones(parameters)}`)).text();
  const fresh = Object.assign(document.createElement("template"), { innerHTML: html }).content.firstElementChild;
  await Promise.all(fresh.dataset.assets.split(" ").filter(Boolean).map(load));
  if (hash !== location.hash) return;
  const navigated = hash !== shownHash;
  const samePage = shownHash !== null && (hash === filteredHash || withoutPlace(hash) === withoutPlace(shownHash));
  filteredHash = null;
  aura.localise(fresh);
  document.dispatchEvent(new CustomEvent("aura:before-render"));
  if (!samePage) app.querySelector("[id^=page-]")?.remove();
  morph(app, fresh);
  shownHash = hash;
  const waiting = Number(app.dataset.waiting);
  const subject = app.querySelector("[data-tab-title]")?.dataset.tabTitle;
  document.title = (waiting ? `(${waiting}) ` : "") + (subject ? `${subject} · ` : "") + app.dataset.title;
  await arrive(navigated, () => aura.reveal(parameters.get("at")) || samePage || scrollTo(0, 0));
}

// `at` and `limit` choose a place on a page, and not another page.
function withoutPlace(hash) {
  const { name, parameters } = aura.route(hash);
  for (const key of ["at", "limit"]) parameters.delete(key);
  return `${name || "now"}?${parameters}`;
}

// Draw the page again. Calls that come while it is being drawn share one more drawing.
function refresh() {
  again = true;
  drawing ??= (async () => {
    try {
      while (again) {
        again = false;
        await draw();
      }
      showConnection(null);
    } catch (error) {
      showConnection(error);
    } finally {
      drawing = null;
    }
  })();
  return drawing;
}

function showConnection(error) {
  const signedOut = error?.code === "no_credential";
  const unreachable = ["unreachable", "stopping"].includes(error?.code);
  if (error && !error.code) reportError(error);
  app.hidden = signedOut;
  document.getElementById("signed-out").hidden = !signedOut;
  document.getElementById("disconnected").hidden = !unreachable;
  if (error && !signedOut && !unreachable) toast(error.message, { bad: true });
}

function toast(text, { bad = false, action } = {}) {
  const box = document.getElementById("toast");
  const [message, button] = box.children;
  message.textContent = text;
  box.classList.toggle("bad", bad);
  Object.assign(button, { hidden: !action, textContent: action?.label ?? "", onclick: action?.run });
  box.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), TOAST_MS);
}

// A browser allows six connections to a host, so a hidden tab asks now and then and holds none.
async function follow() {
  let waiting;
  document.addEventListener("visibilitychange", () => waiting?.abort());
  for (let lost = false; ; ) {
    waiting = new AbortController();
    try {
      const seen = document.hidden || lost ? "" : app.dataset.revision;
      const { revision } = await (await request(`/changes?seen=${seen}`, { signal: waiting.signal })).json();
      const started = performance.now();
      if (lost || String(revision) !== app.dataset.revision) await refresh();
      lost = false;
      // Under a stream of events, drawing takes at most half of the time.
      await sleep(performance.now() - started);
      if (document.hidden) await Promise.race([sleep(5 * RETRY_MS), new Promise((wake) => (waiting.signal.onabort = wake))]);
    } catch (error) {
      if (error.name === "AbortError") continue;
      showConnection(error);
      if (error.code === "no_credential") return;
      lost = true;
      await sleep(RETRY_MS);
    }
  }
}

// Take any credential out of the address. It is kept in localStorage, which, unlike a cookie,
// no other port can read.
async function signIn() {
  const query = new URLSearchParams(location.search);
  const link = new URLSearchParams(location.hash.startsWith("#code=") ? location.hash.slice(1) : "");
  if (query.has("token")) {
    viewer(query.get("token"));
    query.set("workspace", workspace());
  }
  query.delete("token");
  const hash = link.has("code") ? `#/${link.get("route") || "now"}` : location.hash;
  history.replaceState(history.state, "", `/review?${query.toString().replaceAll("%2F", "/")}${hash}`);
  if (!link.has("code")) return;
  const response = await fetch("/signin", { method: "POST", body: JSON.stringify({ code: link.get("code") }) });
  if (response.ok) aura.setting("person", (await response.json()).token);
}

Object.assign(aura, { request, refresh, toast, load, workspace, page: () => withoutPlace(shownHash ?? location.hash) });

addEventListener("hashchange", () => (location.hash.startsWith("#code=") ? location.reload() : refresh()));
document.addEventListener("change", ({ target }) => {
  if (target.form?.matches("[data-auto]") && location.hash !== shownHash) filteredHash = location.hash;
  if (target.id !== "workspace") return;
  // Ids mean nothing in another workspace, so only the tab, or the words searched for, go along.
  const { name, parameters } = aura.route();
  const tab = name === "search" ? `#/search?${new URLSearchParams({ q: parameters.get("q") ?? "" })}` : app.querySelector(".tabs [aria-current]")?.hash;
  location.href = `/review?workspace=${encodeURIComponent(target.value)}${tab ?? ""}`;
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || !aura.isShortcut(event)) return;
  event.preventDefault();
  document.querySelector("#find input").select();
});

await signIn();
if (credential()) {
  await refresh();
  follow();
} else {
  showConnection({ code: "no_credential" });
}
