// What live and offline pages share. Page scripts use `window.aura` and import nothing,
// so that each can be written into an offline file as it is.
const root = document.documentElement;
const offline = "offline" in document.getElementById("app").dataset;

const TIME_STYLES = {
  day: { month: "short", day: "numeric" },
  minute: { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
};
TIME_STYLES.second = { ...TIME_STYLES.minute, second: "2-digit" };
const formats = new Map();

function localise(within) {
  const thisYear = new Date().getFullYear();
  for (const time of within.querySelectorAll("time[data-style]")) {
    const date = new Date(time.dateTime);
    const year = date.getFullYear() === thisYear ? undefined : "numeric";
    const name = time.dataset.style + year;
    if (!formats.has(name)) {
      formats.set(name, new Intl.DateTimeFormat(root.lang, { ...TIME_STYLES[time.dataset.style], year }));
    }
    time.textContent = formats.get(name).format(date);
  }
}

// Storage is refused to some local files, and a preference is not worth an error.
function setting(name, value) {
  try {
    if (value !== undefined) localStorage.setItem(`aura.${name}`, value);
    return localStorage.getItem(`aura.${name}`);
  } catch {
    return null;
  }
}

function route(hash = location.hash) {
  const [, name = "", query = ""] = hash.match(/^#\/([^?]*)\??(.*)$/) ?? [];
  return { name, parameters: new URLSearchParams(query) };
}

function reveal(id) {
  const target = id && document.getElementById(id);
  if (!target) return false;
  for (let node = target; node; node = node.parentElement) if (node.tagName === "DETAILS") node.open = true;
  target.scrollIntoView({ block: "start" });
  target.focus({ preventScroll: true });
  return true;
}

// Whether a key press is a shortcut, and not typing or one of the browser's own.
function isShortcut(event) {
  const typing = event.target.closest?.("input, textarea, select, [contenteditable]");
  return !(typing || event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.defaultPrevented);
}

window.aura = { offline, localise, setting, route, reveal, isShortcut };

if (setting("theme")) root.dataset.theme = setting("theme");

document.addEventListener("click", async (event) => {
  if (event.target.closest("[data-theme-toggle]")) {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const wanted = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    // Choosing what the system has anyway goes back to following it.
    root.dataset.theme = wanted === system ? "" : wanted;
    setting("theme", root.dataset.theme);
    document.dispatchEvent(new CustomEvent("aura:theme"));
  }
  if (event.target.closest("[data-skip]")) {
    event.preventDefault();
    document.getElementById("content").focus();
  }
  const copier = event.target.closest("[data-copy]");
  if (copier) {
    await navigator.clipboard.writeText(copier.dataset.copy);
    aura.toast?.(document.getElementById("phrases").dataset.copied);
  }
});
