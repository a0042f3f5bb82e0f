// One session: opens rows, finds text and failures, and follows links into folded work.
const ROWS_AT_FIRST = 25;
const ROWS_MORE = 200;
const TYPING_MS = 200;
const NEAR_END_PX = 120;
const COMMITS_KEPT_MS = 20_000;

const details = new WeakMap(); // By turn: { version, data }.
const drawn = new WeakMap(); // By a row's box: its entries' nodes, each at its place in the list.
const listed = new WeakMap(); // By session: { key, places }, the last list that was asked for.
let typing;
let heading; // Stands for the latest jump, since an earlier one may load later.
let before; // How the session stood just before it was last drawn.
let arrived; // Called once a place in another part is on show.

const current = () => [...document.querySelectorAll(".session")].find((node) => !node.closest("[hidden]"));
const turnsOf = (session) => [...session.querySelectorAll(".turn")];
const listOf = (data, row) => (row === "steps" ? data.steps : data.rows[row]) ?? [];

// An offline file holds each turn's details, and the live page fetches those that it lacks.
async function load(session, turns) {
  const stale = turns.filter((turn) => !details.has(turn) || details.get(turn).version !== turn.dataset.version);
  const versions = stale.map((turn) => turn.dataset.version);
  let fetched;
  if (stale.length && !aura.offline) {
    const query = new URLSearchParams({ id: session.dataset.id, from: stale[0].dataset.from, to: stale.at(-1).dataset.from, language: document.documentElement.lang });
    fetched = await (await aura.request(`/sessions/turns?${query}`)).json();
  }
  stale.forEach((turn, index) => {
    const data = fetched ? fetched[turn.id.slice("turn-".length)] : JSON.parse(turn.querySelector("script")?.textContent ?? "null");
    details.set(turn, { version: versions[index], data: data ?? { steps: [], rows: [] } });
  });
}

// Draw a row's first entries, and those that lead up to `end`. A button stands for each stretch
// that is left out. Entries that have not changed stay as the person left them.
function draw(row, end = 0) {
  const { entryRow, stepRow, moreButton } = aura.sessionParts;
  const session = row.closest(".session");
  const list = listOf(details.get(row.closest(".turn")).data, row.dataset.row);
  const box = row.lastElementChild;
  if (!drawn.has(box)) drawn.set(box, []);
  const nodes = drawn.get(box);
  for (const node of [...nodes.splice(list.length), ...box.querySelectorAll(":scope > button")]) node?.remove();
  let last = -1;
  const put = (node) => (last < 0 ? box.prepend(node) : nodes[last].after(node));
  const leaveOut = (from, to) => from < to && put(moreButton(session, to - from, () => draw(row, from + ROWS_MORE)));
  list.forEach((item, index) => {
    const old = nodes[index];
    if (!old && index >= ROWS_AT_FIRST && (index >= end || index < end - ROWS_MORE)) return;
    const source = JSON.stringify(item);
    if (old?.source !== source) {
      const node = (nodes[index] = Object.assign((row.dataset.row === "steps" ? stepRow : entryRow)(session, item), { source, open: old?.open }));
      if (old) old.replaceWith(node);
      else put(node);
      if (node.dataset.step) aura.watchStep?.(node);
    }
    leaveOut(last + 1, index);
    last = index;
  });
  leaveOut(last + 1, list.length);
  return nodes;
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
  if (row) draw(row, index + 1)[index].fill();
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
  const mine = (heading = {});
  await load(session, turns);
  if (heading !== mine) return;
  for (const turn of turns.filter((each) => each.isConnected)) for (const place of placesIn(turn)) if (place.entry.ids.includes(id)) return show(place);
}

const stringsIn = (value) => (value && typeof value === "object" ? Object.values(value).flatMap(stringsIn) : [String(value ?? "")]);

async function placesInFile(session, text) {
  if (!text) return session.dataset.failures.split(" ").filter(Boolean).map((each) => each.split(":"));
  const holds = (each) => each?.toLowerCase().includes(text);
  await load(session, turnsOf(session));
  return turnsOf(session).flatMap((turn) => {
    const said = (kind) => [...turn.querySelectorAll(`.said${kind}`)].filter((node) => holds(node.querySelector(".prose").textContent)).map((node) => node.id.slice("entry-".length));
    const folded = [...placesIn(turn)].filter(({ entry }) => [entry.text, entry.diff, ...stringsIn(entry.arguments)].some(holds));
    return [...said(".prompt"), ...folded.map(({ entry }) => entry.ids[0]), ...said(":not(.prompt)")].map((id) => [id, turn.id.slice("turn-".length)]);
  });
}

// The entries of the whole session that hold a text, or its failures, each as [id, turn].
function placesOf(session, text) {
  const key = `${session.dataset.latest} ${document.getElementById("app").dataset.revision} ${text}`;
  if (listed.get(session)?.key !== key) {
    const ask = async () => (await aura.request(`/sessions/places?${new URLSearchParams({ id: session.dataset.id, text })}`)).json();
    const places = aura.offline ? placesInFile(session, text) : ask();
    places.catch(() => listed.delete(session));
    listed.set(session, { key, places });
  }
  return listed.get(session).places;
}

// What is being looked for, and the entry that was reached. It outlives a reload.
const cursors = new Map();
function cursorOf(session, changes) {
  const name = `aura.find ${session.dataset.id}`;
  const cursor = { typed: "", ...(cursors.get(name) ?? (aura.offline ? {} : JSON.parse(sessionStorage.getItem(name)))), ...changes };
  cursors.set(name, cursor);
  if (changes && !aura.offline) sessionStorage.setItem(name, JSON.stringify(cursor));
  return cursor;
}

// Move among the matches of a text, or among the failures. Moving by 0 only counts again.
async function step(session, text, by) {
  const places = await placesOf(session, text);
  if (text && text !== wanted(session)) return;
  const cursor = cursorOf(session);
  const last = cursor.text === text ? places.findIndex(([id]) => id === cursor.id) : -1;
  const index = by ? ((last < 0 && by < 0 ? 0 : last) + by + places.length) % places.length : last;
  session.querySelector("output").value = places[index] ? `${index + 1} / ${places.length}` : String(places.length);
  if (!by) return;
  const [id, turn] = places[index] ?? [];
  cursorOf(session, { text, id });
  if (!id) return;
  const holder = document.getElementById(`turn-${turn}`);
  if (holder) return goTo(session, id, holder);
  const hash = `#/session?id=${session.dataset.id}&at=entry-${id}`;
  if (hash !== location.hash) return new Promise((resolve) => ([arrived, location.hash] = [resolve, hash]));
}

const fieldOf = (session) => session.querySelector(".session-tools input");
const wanted = (session) => fieldOf(session).value.trim().toLowerCase();
const report = (error) => (error.code ? aura.toast(error.message, { bad: true }) : reportError(error));
const nextFailure = (session, by) => "hasFailures" in session.dataset && step(session, "", by).catch(report);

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

async function nextMatch(session, by) {
  const text = wanted(session);
  CSS.highlights?.delete("found");
  cursorOf(session, { typed: fieldOf(session).value, ...(!text && { text: undefined }) });
  if (!text) return void (session.querySelector("output").value = "");
  const target = await step(session, text, by).catch(report);
  if (!target) return;
  for (const button of target.querySelectorAll("pre > .more-text")) button.click();
  highlight(target, text);
  fieldOf(current()).focus({ preventScroll: true });
}

const isAtEnd = () => document.documentElement.scrollHeight - scrollY - innerHeight < NEAR_END_PX;
const cueOf = (session) => session?.querySelector("[data-action=newest]");

function goToEnd(session) {
  const newer = session.querySelector("[data-last-part]");
  if (newer) return void (location.hash = newer.dataset.lastPart);
  for (const turn of turnsOf(session).slice(-3)) turn.classList.add("seen");
  scrollTo(0, document.documentElement.scrollHeight);
  cueOf(session).hidden = true;
}

// A reader at the end is kept there, unless they are finding something. Any other gets a cue.
function followNewEntries(session) {
  if (before?.session !== session || before.latest === session.dataset.latest) return;
  if (before.isAtEnd && !wanted(session) && !session.querySelector("[data-last-part]")) goToEnd(session);
  else cueOf(session).hidden = isAtEnd() && !session.querySelector("[data-last-part]");
}

async function reopen(session, ids) {
  const rows = ids.map((id) => document.getElementById(id)).filter((node) => node?.matches("[data-row]"));
  await Promise.all(rows.map(open));
  const entries = new Set(ids.map((id) => id.replace(/^(entry|step)-/, "")));
  for (const row of rows) {
    const list = listOf(details.get(row.closest(".turn")).data, row.dataset.row);
    list.forEach((item, index) => entries.has(item.id ?? item.ids[0]) && draw(row, index + 1));
  }
  for (const id of ids) document.getElementById(id)?.fill?.();
}

// Matching commits to edits takes a while, so they come after the page and are seldom renewed.
async function listCommits(session) {
  const box = session.querySelector("#commits");
  const { latest } = session.dataset;
  if (!box || box.listed?.latest === latest || Date.now() < box.listed?.until) return;
  box.listed = { latest, until: Date.now() + COMMITS_KEPT_MS };
  const html = await (await aura.request(`/blame/commits?id=${session.dataset.id}`)).text();
  if (html !== box.html) box.innerHTML = box.html = html;
  aura.localise(box);
}

async function onRender({ navigated, place }) {
  const session = current();
  if (!session) return;
  for (const [node, className] of before?.marked.splice(0) ?? []) node.className = className;
  listCommits(session).catch(() => {});
  const field = fieldOf(session);
  const named = session.querySelector(`[data-name=find] [data-lang="${document.documentElement.lang}"]`);
  if (named) field.placeholder = field.ariaLabel = named.textContent;
  session.querySelector("[data-action=failure]").disabled = !("hasFailures" in session.dataset);
  if (!aura.offline) await aura.load("sessions/session-summaries.js");
  const cursor = cursorOf(session);
  if (navigated && (place || arrived)) field.value = cursor.typed;
  if (cursor.text !== undefined && session.querySelector("output").value + field.value) step(session, cursor.text, 0).catch(() => {});
  await Promise.all([...session.querySelectorAll("[data-row][open]")].map(open));
  if (!navigated) return followNewEntries(session);
  const at = aura.route().parameters.get("at");
  const target = at?.startsWith("entry-") && (await goTo(session, at.slice("entry-".length), session.querySelector("[data-target]")));
  arrived?.(target);
  arrived = null;
  if (place) await reopen(session, place.open);
  else if (at === "end") goToEnd(session);
}

document.getElementById("app").toggleAttribute("data-parsed", aura.offline);
document.addEventListener("aura:render", ({ detail }) => {
  const rendered = onRender(detail);
  detail.waitFor?.push(rendered);
});
document.addEventListener("aura:before-render", () => {
  before = { session: current(), marked: [...document.querySelectorAll(".turn.seen, .said.here")].map((node) => [node, node.className]), latest: current()?.dataset.latest, isAtEnd: isAtEnd() };
});
addEventListener("scroll", () => {
  const session = current();
  if (session && isAtEnd() && !session.querySelector("[data-last-part]")) cueOf(session).hidden = true;
}, { passive: true });
document.addEventListener("toggle", ({ target }) => target.open && target.matches(".session [data-row]") && open(target), true);
document.addEventListener("click", ({ target }) => {
  const session = target.closest(".session");
  if (!session) return;
  target.closest(".thumbnail")?.classList.toggle("whole");
  if (target.closest("[data-action=failure]")) nextFailure(session, 1);
  if (target.closest("[data-action=newest]")) goToEnd(session);
  if (target.closest("[data-action=fold]")) for (const row of session.querySelectorAll(".turn details[open]")) row.open = false;
  if (target.closest("a")?.hash === location.hash) onRender({ navigated: true });
});
document.addEventListener("submit", (event) => event.target.matches(".session-tools") && event.preventDefault());
document.addEventListener("input", ({ target, isComposing }) => {
  if (!target.matches(".session-tools input")) return;
  clearTimeout(typing);
  if (!isComposing) typing = setTimeout(() => nextMatch(target.closest(".session"), 1), TYPING_MS);
});
document.addEventListener("keydown", (event) => {
  const by = event.shiftKey ? -1 : 1;
  if (event.key === "Enter" && !event.isComposing && event.target.matches(".session-tools input")) {
    clearTimeout(typing);
    nextMatch(event.target.closest(".session"), by);
  } else if (event.key?.toLowerCase() === "f" && aura.isShortcut(event) && current()) {
    nextFailure(current(), by);
  }
});
