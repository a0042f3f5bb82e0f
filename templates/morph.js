// Brings the page into line with new HTML and leaves alone what the person is doing:
// scroll position, focus, open details and anything typed.
//
// Elements with an id keep their identity, as do those with a data-key among their siblings, and
// options, boxes and buttons by what they stand for. One with data-keep is left wholly to scripts.

export function isEdited(field) {
  if (field.type === "hidden") return false;
  if (field.type === "checkbox" || field.type === "radio") return field.checked !== field.defaultChecked;
  if (field.tagName === "SELECT") {
    return field.selectedIndex !== Math.max(0, [...field.options].findIndex((option) => option.defaultSelected));
  }
  return field.value !== field.defaultValue;
}

// A form's own `id` and `name` are hidden by fields of those names.
const attribute = (node, name) => node.getAttribute?.(name) ?? "";
const idOf = (node) => attribute(node, "id");

const MEANINGFUL = "option, button, [type=checkbox], [type=radio]";

// An element without an id is only ever rewritten into one that means the same.
function meaningOf(node) {
  const names = node.matches?.(MEANINGFUL) ? ["name", "data-key", "value", "data-op", "data-args"] : ["name", "data-key"];
  return [node.nodeName, ...names.map((name) => attribute(node, name))].join("\n");
}

const FIELDS = "form:is([data-op], [data-draft]) :is(input, textarea)";
const holdsDraft = (node) => node.nodeType === 1 && [...node.querySelectorAll(FIELDS)].some(isEdited);
const SCRIPTS_OWN = new Set(["open", "aria-busy", "data-moved", "aria-invalid", "aria-errormessage"]);

function copyAttributes(old, fresh) {
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !SCRIPTS_OWN.has(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

function update(old, fresh) {
  if (old.nodeType !== 1) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if ("seen" in old.dataset) {
    // The version that a signature covers moves on only once the person has been told.
    old.dataset.seen = fresh.value;
    const inView = old.form.checkVisibility() && (old.form.closest(".item") || holdsDraft(old.form));
    // What follows a tilde lists the nearest memories, which the item shows as they come and go.
    const isSame = !old.dataset.type && old.value.split("~")[0] === fresh.value.split("~")[0];
    if (!inView || isSame) old.value = fresh.value;
    old.form.toggleAttribute("data-moved", old.value !== fresh.value);
  } else if (!("keep" in old.dataset) && !old.isEqualNode(fresh)) {
    (old.tagName === "SELECT" ? morphChoice : morph)(old, fresh);
  }
}

// The option on show stays chosen, even if the list no longer has it. A filter follows the address.
function morphChoice(select, fresh) {
  const [chosen] = select.selectedOptions;
  const wanted = chosen && !select.form?.dataset.page ? chosen.value : isEdited(select) && select === document.activeElement ? select.value : fresh.value;
  morph(select, fresh);
  if (chosen?.value === wanted && ![...select.options].some(({ value }) => value === wanted)) select.add(chosen);
  select.value = wanted;
}

function enlist(lists, key, node) {
  if (!lists.has(key)) lists.set(key, []);
  lists.get(key).push(node);
}

export function morph(old, fresh) {
  copyAttributes(old, fresh);
  const wanted = new Set([...fresh.children].map((child) => idOf(child)));
  const named = new Map();
  const unnamed = new Map();
  for (const child of [...old.childNodes]) {
    if (!idOf(child)) enlist(unnamed, meaningOf(child), child);
    else if (wanted.has(idOf(child))) named.set(idOf(child), child);
    else if (holdsDraft(child) && !idOf(child).startsWith("page-")) keepAsGone(child);
    else if (!("added" in child.dataset)) child.remove();
  }
  const pairs = [...fresh.childNodes].map((child) => {
    if (idOf(child)) return [named.get(idOf(child)), child];
    return [unnamed.get(meaningOf(child))?.shift(), child];
  });
  for (const leftover of [...unnamed.values()].flat()) leftover.remove();
  place(old, pairs);
}

// Moving the focused element would blur it, so the others move around it.
function place(parent, pairs) {
  const nodes = pairs.map(([match, child]) => (match?.nodeName === child.nodeName ? match : (match?.remove(), child)));
  const staying = new Set(nodes);
  let cursor = parent.firstChild;
  nodes.forEach((node, index) => {
    while (cursor && !staying.has(cursor)) cursor = cursor.nextSibling;
    if (node === cursor || (node.parentNode === parent && node.contains(document.activeElement))) cursor = node.nextSibling;
    else parent.insertBefore(node, cursor);
    if (node !== pairs[index][1]) update(node, pairs[index][1]);
  });
}

function keepAsGone(node) {
  if (node.classList.contains("gone")) return;
  node.classList.add("gone");
  node.dataset.gone = document.getElementById("phrases").dataset.gone;
  for (const button of node.querySelectorAll("button")) button.disabled = true;
}
