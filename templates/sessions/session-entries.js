// Draws what opens under a turn's rows. Recorded text only ever becomes text nodes.
const TEXT_CHARS_AT_FIRST = 4000;
const PATH_ARGUMENTS = new Set(["path", "file_path", "filePath"]);

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

const span = (className, ...children) => make("span", { className }, ...children);
const phrase = (session, name) => session.querySelector(`.phrases [data-name="${name}"]`)?.cloneNode(true) ?? name;
const linkTo = (session, id) => `#/session?id=${session.dataset.id}&at=entry-${id}`;

function moreButton(session, left, onclick) {
  return make("button", { type: "button", className: "link more-text", onclick }, phrase(session, "more"), ` (${left.toLocaleString()})`);
}

function block(session, text, className) {
  const pre = make("pre", { className }, text.slice(0, TEXT_CHARS_AT_FIRST));
  if (text.length > TEXT_CHARS_AT_FIRST) {
    pre.append(moreButton(session, text.length - TEXT_CHARS_AT_FIRST, () => pre.replaceChildren(text)));
  }
  return pre;
}

function argumentsOf(session, value) {
  if (typeof value !== "object" || Array.isArray(value)) return block(session, typeof value === "string" ? value : JSON.stringify(value), "arguments");
  return make("dl", { className: "facts" }, ...Object.entries(value).flatMap(([name, item]) => {
    const shown = block(session, typeof item === "string" ? item : JSON.stringify(item, null, 2), "arguments");
    if (PATH_ARGUMENTS.has(name) && typeof item === "string") shown.dataset.path = item;
    return [make("dt", {}, name), make("dd", {}, shown)];
  }));
}

function diffOf(text) {
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const lines = text.trimEnd().split("\n").map((line) => span(/^(\+\+\+|---) /.test(line) ? "hunk" : (kinds[line[0]] ?? ""), `${line}\n`));
  return make("pre", { className: "diff", tabIndex: 0 }, ...lines);
}

function thumbnail(session, url) {
  if (!url) return span("tag", phrase(session, "image"));
  return make("button", { type: "button", className: "thumbnail" }, make("img", { src: url, alt: "image" }));
}

function footer(session, entry) {
  const time = make("time", { dateTime: new Date(entry.time).toISOString() });
  time.dataset.style = "second";
  const canPropose = "canPropose" in session.dataset && !entry.echo && !entry.erased;
  const line = make("div", { className: "meta" },
    entry.exit !== undefined && span("", phrase(session, "exit"), ` ${entry.exit}`),
    entry.time && time,
    entry.echo && span("tag", phrase(session, "echo")),
    entry.child && make("a", { href: `#/session?id=${entry.child}` }, phrase(session, "child")),
    make("a", { href: linkTo(session, entry.ids[0]) }, phrase(session, "link")),
    canPropose && make("a", { href: `#/now?source=${entry.ids.at(-1)}&at=write` }, phrase(session, "propose")));
  aura.localise(line);
  return line;
}

// Finding what mended a failure reads the calls after it, so it waits until the row is opened.
function whatMadeItPass(session, entry) {
  const node = make("div", { className: "passed", hidden: true });
  aura.call("show", { id: entry.ids.at(-1), around: 0 }).then(({ passed }) => {
    if (!passed) return;
    const links = [...passed.changes, passed.run].map(({ id, text }) => make("a", { href: linkTo(session, id) }, text));
    node.append(make("b", {}, phrase(session, "passed")), ...links);
    node.hidden = false;
  }, (error) => aura.toast(error.message, { bad: true }));
  return node;
}

function contents(session, entry) {
  const isSilent = entry.outcome && !entry.text && !entry.diff && !entry.images;
  return [
    entry.arguments !== undefined && argumentsOf(session, entry.arguments),
    entry.text && block(session, entry.text, "output"),
    isSilent && make("p", { className: "muted" }, phrase(session, entry.erased ? "erased" : "empty")),
    entry.cut && make("p", { className: "meta" }, phrase(session, "cut"), make("code", {}, `${entry.cut.size} ${entry.cut.blake3}`)),
    entry.diff && diffOf(entry.diff),
    ...(entry.images ?? []).map((url) => thumbnail(session, url)),
    entry.outcome === "failed" && "isServed" in session.dataset && whatMadeItPass(session, entry),
    footer(session, entry),
  ].filter(Boolean);
}

// A `details` whose inside is made when it first opens, or when `fill` is called.
function foldable(id, className, summary, inside) {
  const body = make("div", { className: "inside" });
  const node = make("details", { id, className, tabIndex: -1 }, make("summary", {}, ...summary), body);
  node.fill = () => body.firstChild || body.append(...inside());
  node.addEventListener("toggle", node.fill);
  return node;
}

function entryRow(session, entry) {
  const summary = [
    entry.number ? span("number", String(entry.number)) : span("tag", entry.label),
    span("brief", entry.brief || (entry.erased && phrase(session, "erased"))),
    entry.outcome && make("span", { className: `outcome ${entry.outcome}`, title: entry.reason ?? "" }, entry.reason || phrase(session, entry.outcome)),
    entry.took && span("took", entry.took),
  ];
  return foldable(`entry-${entry.ids[0]}`, "entry", summary, () => contents(session, entry));
}

function stepRow(session, step) {
  const [title, text] = step.summaries[document.documentElement.lang] ?? Object.values(step.summaries)[0];
  const node = foldable(`step-${step.id}`, "entry step", [make("b", {}, title), span("gist", text)], () => [
    ...step.words.map((entry) => make("div", { id: `entry-${entry.ids[0]}`, tabIndex: -1 },
      span("tag", phrase(session, entry.label)), ...contents(session, entry))),
    make("p", { className: "meta" }, ...step.calls.map(([id, tool, outcome]) =>
      make("a", { href: linkTo(session, id), className: `outcome ${outcome}` }, `${tool} · `, phrase(session, outcome)))),
  ]);
  node.dataset.step = step.id;
  return node;
}

aura.sessionParts = { make, phrase, moreButton, entryRow, stepRow };
