// Erasing from the page: a preview by workspace, then what was really erased and what stays.
// The text goes only into the body of a request, and never into the address or a saved draft.
import { dropDraftsHolding } from "../drafts.js";
import { fieldsOf } from "../forms.js";

const box = () => document.getElementById("erasure");
const part = (name) => box().querySelector(`[data-part=${name}]`);
let latest = 0;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const total = (places, name) => places.reduce((sum, place) => sum + place[name], 0);
const counted = (phrase, count) => element("p", {}, element("strong", {}, `${box().dataset[phrase]} ${count.toLocaleString()}`));

function list(events, workspace) {
  const where = workspace && workspace !== "user" && workspace !== aura.workspace() ? `/review?workspace=${encodeURIComponent(workspace)}` : "";
  const id = (event) => (workspace ? element("a", { className: "id", href: `${where}#/event?id=${event.id}` }, event.id.slice(-8)) : element("code", { className: "id" }, event.id.slice(-8)));
  const kind = (event) => (event.retires
    ? element("span", { className: "tag warn" }, `${box().dataset.retires} ${event.retires}`)
    : element("span", { className: "muted" }, box().getAttribute(`data-type-${event.type.split(".")[0]}`) ?? event.type));
  const row = (event) => element("li", {}, id(event), " ", kind(event), " ", event.excerpt);
  return element("ul", { className: "plain" }, ...events.map(row));
}

function byWorkspace(places, count, listed) {
  return places.filter((place) => place[count]).flatMap((place) => {
    const [events, name] = [place[listed], place.workspace === "user" ? box().dataset.user : place.workspace];
    const heading = element("h3", {}, name, " ", element("span", { className: "tag" }, place[count].toLocaleString()));
    const more = place[count] > events.length ? [element("p", { className: "muted" }, `${box().dataset.more} ${(place[count] - events.length).toLocaleString()}`)] : [];
    return events.length ? [heading, list(events, place.workspace), ...more] : [heading];
  });
}

function report({ places, cited_by: citing, matched }, isPreview) {
  const [count, kept] = [isPreview ? "matched" : "erased", total(places, "kept")];
  return [
    isPreview && !matched ? element("p", {}, box().dataset.nothing) : counted(count, total(places, count)),
    ...byWorkspace(places, count, "sample"),
    ...(kept ? [counted("kept", kept), ...byWorkspace(places, "kept", "also_in")] : []),
    ...(citing.length ? [counted("cited", citing.length), list(citing)] : []),
    ...places.filter((place) => place.problem).map((place) => element("p", { className: "error" }, `${place.workspace}: ${place.problem}`)),
  ];
}

function show(nodes, visible = {}) {
  part("report").replaceChildren(...nodes);
  for (const name of ["warning", "afterwards", "erase", "copies"]) part(name).hidden = !visible[name];
  box().hidden = false;
  box().focus();
}

async function run(fields, isPreview) {
  const [turn, shownIn] = [++latest, box()];
  const isCurrent = () => turn === latest && box() === shownIn;
  show([element("p", { className: "muted" }, box().dataset[isPreview ? "working" : "erasing"])]);
  try {
    const reply = await aura.call("forget", { ...fields, preview: isPreview });
    if (!isPreview && fields.matching) dropDraftsHolding(fields.matching);
    if (!isCurrent()) return;
    // Undo files and fetched pages may hold a text that no event does.
    const erase = isPreview && (reply.matched || fields.matching);
    show(report(reply, isPreview), { erase, warning: erase, afterwards: reply.erased, copies: isPreview && reply.also_in.length });
    part("erase").onclick = () => run({ ...fields, seen: reply.seen }, false);
    part("copies").onclick = () => run({ ...fields, copies: true }, true);
    if (!isPreview) for (const form of document.querySelectorAll("form[data-erase]")) form.reset();
  } catch (error) {
    if (isCurrent()) show([element("p", { className: "error" }, error.message)]);
    else aura.toast(error.message, { bad: true });
  }
  if (!isPreview) aura.refresh();
}

document.addEventListener("submit", ({ target }) => {
  if (target.matches("form[data-erase]")) run(fieldsOf(target), true);
});

// A preview must not stay on offer once the form says something else.
document.addEventListener("input", ({ target }) => {
  if (!target.form?.matches("[data-erase]") || part("erase").hidden) return;
  latest++;
  box().hidden = true;
});
