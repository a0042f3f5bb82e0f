// One session: opens rows, finds text and failures, and follows links into folded work.
const ROWS_AT_FIRST = 25;
const ROWS_MORE = 200;
const TYPING_MS = 200;

const details = new WeakMap(); // By turn: { version, data }.
let found = { text: "", places: [], index: -1 };
let lastFailure = "";
let typing;

const current = () => [...document.querySelectorAll(".session")].find((node) => !node.closest("[hidden]"));
const turnsOf = (session) => [...session.querySelectorAll(".turn")];
const listOf = (data, row) => (row === "steps" ? data.steps : data.rows[row]) ?? [];

// An offline file holds each turn's details, and the live page fetches those that it lacks.
async function load(session, turns) {
  const stale = turns.filter((turn) => !details.has(turn) || details.get(turn).version !== turn.dataset.version);
  const versions = stale.map((turn) => turn.dataset.version);
  let fetched;
  if (stale.length && !aura.offline) {
    const to = Math.max(...stale.map((turn) => turn.dataset.to));
    const query = new URLSearchParams({ id: session.dataset.id, from: stale[0].dataset.from, to, language: document.documentElement.lang });
    fetched = await (await aura.request(`/sessions/turns?${query}`)).json();
  }
  stale.forEach((turn, index) => {
    const data = fetched ? fetched[turn.id.slice("turn-".length)] : JSON.parse(turn.querySelector("script")?.textContent ?? "null");
    details.set(turn, { version: versions[index], data: data ?? { steps: [], rows: [] } });
  });
}

// Draw a row's first entries. Those that have not changed stay as the person left them.
function draw(row, atLeast = ROWS_AT_FIRST) {
  const { entryRow, stepRow, moreButton } = aura.sessionParts;
  const session = row.closest(".session");
  const list = listOf(details.get(row.closest(".turn")).data, row.dataset.row);
  const box = row.lastElementChild;
  box.querySelector(":scope > button")?.remove();
  const old = [...box.children];
  const shown = list.slice(0, Math.max(atLeast, old.length));
  shown.forEach((item, index) => {
    const source = JSON.stringify(item);
    if (old[index]?.source === source) return;
    const node = Object.assign((row.dataset.row === "steps" ? stepRow : entryRow)(session, item), { source, open: old[index]?.open });
    if (old[index]) old[index].replaceWith(node);
    else box.append(node);
    if (node.dataset.step) aura.watchStep?.(node);
  });
  for (const node of old.slice(shown.length)) node.remove();
  if (list.length > shown.length) box.append(moreButton(session, list.length - shown.length, () => draw(row, shown.length + ROWS_MORE)));
}

async function open(row) {
  await load(row.closest(".session"), [row.closest(".turn")]);
  draw(row);
}

// Each folded entry of a loaded turn, with the row and the position that it is drawn at.
function* placesIn(turn) {
  for (const row of turn.querySelectorAll("[data-row]")) {
    for (const [index, item] of listOf(details.get(turn).data, row.dataset.row).entries()) {
      for (const entry of item.words ?? [item]) yield { row, index, entry };
    }
  }
}

function show({ row, index, entry, node }) {
  if (row) {
    draw(row, Math.max(index + 1, ROWS_AT_FIRST));
    row.lastElementChild.children[index].fill();
  }
  const id = node?.id ?? `entry-${entry.ids[0]}`;
  document.querySelector(".session .here")?.classList.remove("here");
  const target = document.getElementById(id);
  target.classList.add("here");
  // Turns out of sight have only an estimated height, so this one is laid out first.
  target.closest(".turn").classList.add("seen");
  aura.reveal(id);
  return target;
}

async function goTo(session, id, likely) {
  const node = document.getElementById(`entry-${id}`);
  if (node?.matches(".said")) return show({ node });
  const turns = likely ? [likely] : turnsOf(session);
  await load(session, turns);
  for (const turn of turns) for (const place of placesIn(turn)) if (place.entry.ids.includes(id)) return show(place);
}

function nextFailure(session, by) {
  const failures = session.dataset.failures.split(" ").filter(Boolean);
  if (!failures.length) return;
  const last = failures.indexOf(lastFailure);
  lastFailure = failures.at((last < 0 && by < 0 ? -1 : last + by) % failures.length);
  const [id, turn] = lastFailure.split(":");
  session.querySelector("output").value = `${failures.indexOf(lastFailure) + 1} / ${failures.length}`;
  goTo(session, id, document.getElementById(`turn-${turn}`));
}

const stringsIn = (value) => (value && typeof value === "object" ? Object.values(value).flatMap(stringsIn) : [String(value ?? "")]);

async function search(session, text) {
  const turns = turnsOf(session);
  const places = [];
  if (text) await load(session, turns);
  const holds = (each) => each?.toLowerCase().includes(text);
  for (const turn of text ? turns : []) {
    const said = [...turn.querySelectorAll(".said")].filter((node) => holds(node.querySelector(".prose").textContent));
    const folded = [...placesIn(turn)].filter(({ entry }) => [entry.text, entry.diff, ...stringsIn(entry.arguments)].some(holds));
    const isPrompt = (node) => node.matches(".prompt");
    places.push(...said.filter(isPrompt).map((node) => ({ node })), ...folded, ...said.filter((node) => !isPrompt(node)).map((node) => ({ node })));
  }
  found = { text, places, index: -1 };
}

function highlight(within, text) {
  const ranges = [];
  const walker = document.createTreeWalker(within.querySelector(".inside, .prose") ?? within, NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    const lowered = node.data.toLowerCase();
    for (let at = lowered.indexOf(text); at >= 0 && at + text.length <= node.length && ranges.length < 500; at = lowered.indexOf(text, at + text.length)) {
      const range = new Range();
      range.setStart(node, at);
      range.setEnd(node, at + text.length);
      ranges.push(range);
    }
  }
  CSS.highlights?.set("found", new Highlight(...ranges));
  const top = ranges[0]?.getBoundingClientRect().top;
  if (top > innerHeight * 0.8) scrollBy(0, top - innerHeight / 2);
}

async function nextMatch(form, by) {
  const text = form.elements.text.value.trim().toLowerCase();
  if (text !== found.text) await search(form.closest(".session"), text);
  const { places } = found;
  CSS.highlights?.delete("found");
  found.index = (Math.max(found.index, by < 0 ? 0 : -1) + by + places.length) % places.length;
  form.querySelector("output").value = !text ? "" : places.length ? `${found.index + 1} / ${places.length}` : "0";
  if (!places.length) return;
  const target = show(places[found.index]);
  for (const button of target.querySelectorAll("pre > .more-text")) button.click();
  highlight(target, text);
  form.elements.text.focus({ preventScroll: true });
}

async function onRender({ navigated }) {
  const session = current();
  if (!session) return;
  if (!aura.offline) await aura.load("sessions/session-summaries.js");
  found.text = "";
  const field = session.querySelector(".session-tools input");
  const named = session.querySelector(`[data-name=find] [data-lang="${document.documentElement.lang}"]`);
  if (named) field.placeholder = field.ariaLabel = named.textContent;
  session.querySelector("[data-action=failure]").disabled = !session.dataset.failures;
  for (const row of session.querySelectorAll("[data-row][open]")) open(row);
  const at = aura.route().parameters.get("at");
  if (navigated && at?.startsWith("entry-")) goTo(session, at.slice("entry-".length), session.querySelector("[data-target]"));
}

document.getElementById("app").toggleAttribute("data-parsed", aura.offline);
document.addEventListener("aura:render", ({ detail }) => onRender(detail));
document.addEventListener("toggle", ({ target }) => target.open && target.matches(".session [data-row]") && open(target), true);
document.addEventListener("click", ({ target }) => {
  const session = target.closest(".session");
  if (!session) return;
  target.closest(".thumbnail")?.classList.toggle("whole");
  if (target.closest("[data-action=failure]")) nextFailure(session, 1);
  if (target.closest("[data-action=fold]")) for (const row of session.querySelectorAll(".turn details[open]")) row.open = false;
  if (target.closest("a")?.hash === location.hash) onRender({ navigated: true });
});
document.addEventListener("submit", (event) => event.target.matches(".session-tools") && event.preventDefault());
document.addEventListener("input", ({ target, isComposing }) => {
  if (!target.matches(".session-tools input")) return;
  clearTimeout(typing);
  if (!isComposing) typing = setTimeout(() => nextMatch(target.form, 1), TYPING_MS);
});
document.addEventListener("keydown", (event) => {
  const by = event.shiftKey ? -1 : 1;
  if (event.key === "Enter" && !event.isComposing && event.target.matches(".session-tools input")) {
    clearTimeout(typing);
    nextMatch(event.target.form, by);
  } else if (event.key?.toLowerCase() === "f" && aura.isShortcut(event) && current()) {
    nextFailure(current(), by);
  }
});
