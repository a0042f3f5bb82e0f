// The inbox by keyboard. Focus moves on at the key press, so a quick reviewer never waits.
const items = () => [...document.querySelectorAll("#items > .item:not(.gone)")].filter((item) => item.checkVisibility());
const isBusy = (item) => item.querySelector("form")?.ariaBusy === "true";

function focus(item) {
  item?.focus({ preventScroll: true });
  item?.scrollIntoView({ block: "nearest" });
}

function neighbour(item, step) {
  const open = items().filter((each) => each === item || !isBusy(each));
  return item ? open[open.indexOf(item) + step] : open[0];
}

function toggleEditor(item) {
  const editor = item.querySelector(".editor");
  if (!editor) return;
  editor.open = !editor.open;
  (editor.open ? editor.querySelector("textarea") : item).focus();
}

function whileTyping(event, item) {
  const field = event.target;
  if (event.isComposing || !field.matches("input, textarea")) return;
  const leaves = event.key === "Escape" || (event.key === "Enter" && field.tagName === "INPUT" && !event.ctrlKey && !event.metaKey);
  if (!leaves) return;
  event.preventDefault();
  item.focus();
}

document.addEventListener("keydown", (event) => {
  const item = event.target.closest?.(".item");
  if (item) whileTyping(event, item);
  if (!aura.isShortcut(event) || !/^[a-z1-9]$/.test(event.key) || !items().length) return;
  const button = item?.querySelector(`button[aria-keyshortcuts="${event.key}"]`);
  if (event.key === "j" || event.key === "k") focus(neighbour(item, event.key === "j" ? 1 : -1));
  else if (event.key === "w") item?.querySelector("[name=reason]")?.focus();
  else if (button && !event.repeat) button.click();
  else return;
  event.preventDefault();
});

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-edit]")) toggleEditor(target.closest(".item"));
  if (!target.closest("[data-tick-all]")) return;
  const checked = !members().every((box) => box.checked);
  for (const box of members()) box.checked = checked;
  for (const type of ["input", "change"]) members()[0].dispatchEvent(new Event(type, { bubbles: true }));
});

const members = () => [...document.querySelectorAll(".batch [name=members]")];

function countTicked() {
  const count = document.querySelector(".batch output");
  if (count) count.value = `${members().filter((box) => box.checked).length} / ${members().length}`;
}

for (const type of ["change", "aura:render"]) document.addEventListener(type, countTicked);

// What was left out of a batch must not be ticked again by the form's reset.
document.addEventListener("aura:done", () => members().forEach((box) => (box.checked = false)));

// A list that has only lost members needs no second reading.
document.addEventListener("aura:render", () => {
  const field = document.querySelector(".batch [data-moved] [data-seen]");
  if (!field) return;
  const shown = JSON.parse(field.value);
  field.form.toggleAttribute("data-moved", Object.entries(JSON.parse(field.dataset.seen)).some(([id, version]) => shown[id] !== version));
});

// This runs after the form's own handler, which may have stopped to ask about unsaved words.
addEventListener("submit", ({ target }) => {
  const item = target.closest(".item");
  if (items().includes(item) && isBusy(item)) focus(neighbour(item, 1) ?? neighbour(item, -1));
});

document.addEventListener("aura:failed", ({ target }) => focus(target.closest(".item")));

document.addEventListener("aura:render", ({ detail }) => {
  if (detail.navigated && !aura.offline && !aura.route().parameters.size) items()[0]?.focus({ preventScroll: true });
});
