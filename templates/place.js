// Back, Forward and a reload return to where the person was: each history entry holds its place.
const SETTLE_MS = 150;
const SETTLE_FRAMES = 5;

let shownHash = null;
let timer;

// Heights above may differ next time, so the place is that of an element in view.
function remember() {
  clearTimeout(timer);
  if (location.hash !== shownHash) return;
  const inView = [2, 3, 4].map((part) => document.elementFromPoint(innerWidth / 2, innerHeight / part)?.closest("#content [id]"));
  const idOf = (node) => node?.getAttribute("id"); // A form's `id` may be one of its fields.
  const anchor = inView.find((node) => node && !idOf(node).startsWith("page-"));
  const open = [...document.querySelectorAll("#content details[id][open]")].map(({ id }) => id);
  history.replaceState({ place: { id: idOf(anchor), top: anchor?.getBoundingClientRect().top, y: scrollY, open } }, "");
}

// Tell the page's scripts that it was drawn. One that draws more by itself adds to `waitFor`.
export async function arrive(navigated, goToStart) {
  const hash = location.hash;
  const detail = { navigated, place: navigated && history.state?.place, waitFor: [] };
  document.dispatchEvent(new CustomEvent("aura:render", { detail }));
  if (!navigated) return;
  shownHash = null;
  goToStart();
  if (detail.place) {
    await Promise.allSettled(detail.waitFor);
    if (hash !== location.hash) return;
    const { id, top, y, open } = detail.place;
    for (const each of open) document.getElementById(each)?.setAttribute("open", "");
    const anchor = y && id && document.getElementById(id);
    if (!anchor) scrollTo(0, y);
    // What the browser had skipped as out of sight gets its true height a frame after it shows.
    for (let frame = 0; anchor && frame < SETTLE_FRAMES; frame++) {
      scrollBy(0, anchor.getBoundingClientRect().top - top);
      if (!document.hidden) await new Promise(requestAnimationFrame);
    }
  }
  shownHash = hash;
}

history.scrollRestoration = "manual";
for (const name of ["scroll", "toggle"]) {
  addEventListener(name, () => {
    clearTimeout(timer);
    timer = setTimeout(remember, SETTLE_MS);
  }, { capture: true, passive: true });
}
for (const name of ["submit", "beforeunload"]) addEventListener(name, remember, { capture: true });
addEventListener("click", ({ target }) => target.closest("a") && remember(), { capture: true });
