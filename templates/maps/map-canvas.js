// Draws a map as a canvas or an outline, and lets the person move about in it.
//
// It changes nothing. It tells map-dock.js what happened with `map:shown`, `map:place`,
// `map:move` and `map:command` events, whose detail holds the view.
const CARD = { width: 216, height: 64, across: 56, down: 12 };
const LIMITS = { width: [160, 360], height: [64, 240], zoom: [0.02, 2] };
const HUB = 14;
const SNAP = 12;
const MARGIN = 28;
const OPEN_AT_FIRST_MAX = 40;
const LEGIBLE_ZOOM = 0.7;
const REST_MS = 250;
const SEARCHED = ["title", "understanding", "open_questions", "next_step", "note"];

const views = new WeakMap();
const clamp = (value, [low, high]) => Math.min(high, Math.max(low, value));
const snap = (value) => Math.round(value / SNAP) * SNAP;

function part(tag, className, parent) {
  return parent.appendChild(Object.assign(document.createElement(tag), { className }));
}

// Place a tree from left to right. Each branch gets a band of its own, as high as it needs.
function layOut(shown) {
  const columns = [];
  const bands = new Map();
  for (const node of shown.toReversed()) {
    const box = (node.box = { width: node.width || CARD.width, height: node.height || CARD.height });
    columns[node.depth] = Math.max(columns[node.depth] ?? 0, box.width);
    box.band = Math.max(box.height + CARD.down, bands.get(node.id) ?? 0);
    bands.set(node.parent, (bands.get(node.parent) ?? 0) + box.band);
  }
  const lefts = [0, HUB + CARD.across];
  for (let depth = 1; depth < columns.length; depth++) lefts.push(lefts[depth] + columns[depth] + CARD.across);
  const free = new Map([[null, -(bands.get(null) ?? 0) / 2]]);
  for (const node of shown) {
    const { box } = node;
    const top = free.get(node.parent);
    free.set(node.parent, top + box.band);
    free.set(node.id, top + (box.band - (bands.get(node.id) ?? 0)) / 2);
    box.x = lefts[node.depth] + (node.dx ?? 0);
    box.y = top + (box.band - box.height) / 2 + (node.dy ?? 0);
  }
}

class MapView {
  cards = new Map();
  shown = [];
  camera = { x: 0, y: 0, zoom: 1 };

  constructor(root) {
    this.root = root;
    const find = (selector) => root.querySelector(selector);
    Object.assign(this, { stage: find(".map-stage"), sheet: find(".map-sheet"), list: find(".map-nodes"), links: find(".map-links path") });
    Object.assign(this, { query: find("[data-find]"), only: find("[data-only]"), found: find("[data-found]") });
    this.stage.addEventListener("pointerdown", (event) => this.press(event));
    this.stage.addEventListener("click", (event) => this.click(event));
    this.stage.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.stage.addEventListener("keydown", (event) => this.key(event));
    this.query.addEventListener("input", () => this.filter());
    this.only.addEventListener("change", () => this.filter());
    this.query.addEventListener("keydown", (event) => event.key === "Enter" && this.nextMatch());
    root.addEventListener("click", ({ target }) => {
      const button = target.closest("[data-command], [data-go]");
      if (button?.dataset.go) this.go(button.dataset.go);
      else if (button) this.command(button.dataset.command, button);
    });
  }

  get active() {
    return this.nodes.get(this.kept.active);
  }

  get isOutline() {
    return this.stage.classList.contains("outline");
  }

  tell(name, detail = {}) {
    this.root.dispatchEvent(new CustomEvent(`map:${name}`, { bubbles: true, detail: { view: this, ...detail } }));
  }

  word(name) {
    return this.root.querySelector(`[data-word="${name}"]`).cloneNode(true);
  }

  load() {
    const text = this.root.querySelector("script").textContent;
    if (text === this.text || this.isDragging) return;
    const before = this.nodes;
    this.text = text;
    this.map = JSON.parse(text);
    this.nodes = new Map(this.map.nodes.map((node) => [node.id, Object.assign(node, { children: [] })]));
    for (const node of this.map.nodes) this.nodes.get(node.parent)?.children.push(node);
    for (const id of this.map.left_out) if (this.nodes.has(id)) this.nodes.get(id).status = "left_out";
    if (!before) this.recall();
    const fresh = before ? this.map.nodes.filter((node) => !before.has(node.id)) : [];
    for (const node of fresh) this.folded.delete(node.parent);
    const chosen = this.only.value;
    this.only.lastElementChild.replaceChildren(...this.map.nodes.filter((node) => !node.parent).map((node) => new Option(node.title, node.id)));
    this.only.value = chosen;
    if (this.only.selectedIndex < 0) this.only.value = "";
    this.draw();
    if (!before?.size || (fresh.length && !this.isSteered)) this.fit(LEGIBLE_ZOOM);
  }

  // What is folded and focused is the browser's own. A large map starts folded to fit a screen.
  recall() {
    this.kept = JSON.parse(aura.setting(`map.${this.map.id}`) || "{}");
    const depths = this.map.nodes.map((node) => node.depth).sort((a, b) => a - b);
    const deepest = Math.max(1, (depths[OPEN_AT_FIRST_MAX] ?? Infinity) - 1);
    this.folded = new Set(this.kept.folded ?? this.map.nodes.filter((node) => node.depth >= deepest && node.children.length).map((node) => node.id));
    this.setMode(aura.setting("map-mode") || (innerWidth < 700 ? "outline" : "canvas"));
  }

  remember() {
    aura.setting(`map.${this.map.id}`, JSON.stringify({ active: this.kept.active, folded: [...this.folded] }));
  }

  setMode(mode) {
    this.stage.classList.toggle("outline", mode === "outline");
    for (const button of this.root.querySelectorAll(".switch button")) button.ariaPressed = button.dataset.command === mode;
  }

  // Return the nodes that the search and the filter let through, or null if neither is set.
  matches() {
    const [query, only] = [this.query.value.trim().toLowerCase(), this.only.value];
    if (!query && !only) return null;
    let top;
    return new Set(this.map.nodes.filter((node) => {
      if (!node.parent) top = node.id;
      const fits = !only || only === top || only === node.status || (only === "pooled" && node.pooled);
      return fits && SEARCHED.some((name) => node[name]?.toLowerCase().includes(query));
    }));
  }

  draw() {
    const matches = (this.matching = this.matches());
    const wanted = new Set(matches);
    if (matches) for (const node of this.map.nodes.toReversed()) if (wanted.has(node)) wanted.add(this.nodes.get(node.parent));
    const open = new Set([null]);
    this.shown = this.map.nodes.filter((node) => {
      const isShown = matches ? wanted.has(node) : open.has(node.parent);
      if (isShown && !this.folded.has(node.id)) open.add(node.id);
      return isShown;
    });
    layOut(this.shown);
    const cards = new Map(this.shown.map((node) => [node.id, this.card(node, matches)]));
    for (const [id, card] of this.cards) if (!cards.has(id)) card.remove();
    let cursor = this.list.firstChild;
    for (const card of cards.values()) {
      if (card === cursor) cursor = cursor.nextSibling;
      else this.list.insertBefore(card, cursor);
    }
    this.cards = cards;
    this.found.textContent = matches ? `${matches.size} / ${this.nodes.size}` : "";
    this.stage.classList.toggle("vacant", !this.shown.length);
    this.drawLinks();
    this.mark();
  }

  card(node, matches) {
    let card = this.cards.get(node.id);
    const isFolded = !matches && this.folded.has(node.id);
    const isAside = matches && !matches.has(node);
    const look = [node.title, node.label, node.status, node.pooled, node.note_version, node.depth, node.children.length, isFolded, isAside].join();
    if (!card) {
      card = Object.assign(document.createElement("div"), { id: `node-${this.map.id}-${node.id}`, className: "map-node", role: "treeitem" });
      card.dataset.id = node.id;
    }
    if (card.look !== look) {
      Object.assign(card, { look, ariaLevel: node.depth, ariaExpanded: node.children.length ? !isFolded : null, title: node.title });
      Object.assign(card.dataset, { title: node.title, status: node.status, pooled: Boolean(node.pooled), aside: Boolean(isAside) });
      card.style.setProperty("--depth", node.depth - 1);
      this.fill(card, node, isFolded);
    }
    this.put(card, node.box);
    return card;
  }

  fill(card, node, isFolded) {
    card.replaceChildren();
    Object.assign(part("span", "fold", card), { ariaHidden: true, textContent: isFolded ? node.children.length : "–" });
    part("span", "name", card).textContent = node.title;
    const about = part("span", "about", card);
    about.append(this.word(node.status));
    if (node.pooled) about.append(Object.assign(this.word("pooled"), { className: "unseen" }));
    if (node.note) Object.assign(part("span", "noted", about), { textContent: "✎", title: this.root.querySelector("[data-words]").dataset.noted });
    if (node.label) part("span", "link-label", about).textContent = node.label;
    part("span", "gem", card).ariaHidden = true;
    part("span", "corner", card);
  }

  put(card, { x, y, width, height }) {
    const place = [x, y, width, height].join();
    if (card.place === place) return;
    card.place = place;
    Object.assign(card.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
  }

  drawLinks() {
    const hub = { x: 0, y: 0, width: HUB, height: 0 };
    const curves = this.shown.map(({ box, parent }) => {
      const from = this.nodes.get(parent)?.box ?? hub;
      const [x, y, to] = [from.x + from.width, from.y + from.height / 2, box.y + box.height / 2];
      const middle = (x + box.x) / 2;
      return `M${x} ${y}C${middle} ${y} ${middle} ${to} ${box.x} ${to}`;
    });
    this.links.setAttribute("d", curves.join(""));
  }

  mark() {
    const card = this.cards.get(this.kept.active);
    this.list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    card?.setAttribute("aria-selected", true);
    this.stage.setAttribute("aria-activedescendant", card?.id ?? "");
    this.tell("shown");
  }

  focus(id) {
    this.kept.active = id;
    this.remember();
    this.mark();
    if (this.cards.has(id)) this.bringIntoView(this.active);
  }

  // Focus a node wherever it is, unfolding or unfiltering the way to it.
  go(id) {
    if (this.nodes.has(id) && !this.cards.has(id)) {
      for (let node = this.nodes.get(id); node; node = this.nodes.get(node.parent)) this.folded.delete(node.parent);
      this.query.value = this.only.value = "";
      this.draw();
    }
    this.focus(id);
  }

  // The node stays where it is on the screen while the tree closes up around it.
  fold(node, isFolded) {
    if (!node.children.length) return;
    const { x, y } = node.box;
    this.folded[isFolded ? "add" : "delete"](node.id);
    this.remember();
    this.draw();
    this.pan((x - node.box.x) * this.camera.zoom, (y - node.box.y) * this.camera.zoom);
  }

  filter() {
    this.draw();
    this.fit(LEGIBLE_ZOOM);
  }

  nextMatch() {
    const matches = [...(this.matching ?? [])];
    if (matches.length) this.focus(matches[(matches.indexOf(this.active) + 1) % matches.length].id);
  }

  pan(dx, dy) {
    const { camera } = this;
    camera.x += dx;
    camera.y += dy;
    this.sheet.style.transform = `translate(${Math.round(camera.x)}px, ${Math.round(camera.y)}px) scale(${camera.zoom})`;
    this.stage.classList.toggle("far", camera.zoom < 0.3);
    // While it moves, the browser shifts a picture of the sheet. At rest it draws it sharply.
    this.sheet.style.willChange = "transform";
    clearTimeout(this.resting);
    this.resting = setTimeout(() => (this.sheet.style.willChange = ""), REST_MS);
  }

  zoom(factor, x = this.stage.clientWidth / 2, y = this.stage.clientHeight / 2) {
    const { camera } = this;
    const ratio = clamp(camera.zoom * factor, LIMITS.zoom) / camera.zoom;
    camera.zoom *= ratio;
    this.isSteered = true;
    this.pan((x - camera.x) * (1 - ratio), (y - camera.y) * (1 - ratio));
  }

  fit(least = LIMITS.zoom[0]) {
    const boxes = [{ x: 0, y: 0, width: HUB, height: 0 }, ...this.shown.map((node) => node.box)];
    const [left, top] = ["x", "y"].map((axis) => Math.min(...boxes.map((box) => box[axis])));
    const width = Math.max(...boxes.map((box) => box.x + box.width)) - left;
    const height = Math.max(...boxes.map((box) => box.y + box.height)) - top;
    const { clientWidth, clientHeight } = this.stage;
    const zoom = clamp(Math.min((clientWidth - 2 * MARGIN) / width, (clientHeight - 2 * MARGIN) / height), [least, 1]);
    this.camera = { zoom, x: -left * zoom, y: -top * zoom };
    this.isSteered = false;
    this.pan(Math.max(MARGIN, (clientWidth - width * zoom) / 2), Math.max(MARGIN, (clientHeight - height * zoom) / 2));
    const [first] = this.matching ?? this.shown;
    if (first && !this.isOutline) this.bringIntoView(first);
  }

  bringIntoView({ id, box }) {
    if (this.isOutline) return this.cards.get(id).scrollIntoView({ block: "nearest" });
    const { x, y, zoom } = this.camera;
    const shift = (start, size, room) => clamp(start, [MARGIN / 2, Math.max(MARGIN / 2, room - MARGIN / 2 - size)]) - start;
    this.pan(shift(x + box.x * zoom, box.width * zoom, this.stage.clientWidth), shift(y + box.y * zoom, box.height * zoom, this.stage.clientHeight));
  }

  wheel(event) {
    if (this.isOutline) return;
    event.preventDefault();
    const { left, top } = this.stage.getBoundingClientRect();
    this.isSteered = true;
    if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(-clamp(event.deltaY, [-30, 30]) / 120), event.clientX - left, event.clientY - top);
    else this.pan(-event.deltaX, -event.deltaY);
  }

  nodeAt(element) {
    return this.nodes.get(element?.closest(".map-node")?.dataset.id);
  }

  click({ target }) {
    const node = this.nodeAt(target);
    if (this.wasDragged) return;
    if (target.matches(".fold")) return this.fold(node, !this.folded.has(node.id));
    this.focus(node?.id);
    if (target.matches(".gem")) this.command("pool");
  }

  // Dragging a card moves it, dragging its corner sizes it, and dragging anything else pans.
  press(first) {
    this.wasDragged = false;
    if (this.isOutline || first.button) return;
    const node = "editable" in this.root.dataset && this.nodeAt(first.target);
    const start = node ? { ...node.box } : { ...this.camera };
    const stop = new AbortController();
    let parent;
    addEventListener("pointermove", (event) => {
      const [dx, dy] = [event.clientX - first.clientX, event.clientY - first.clientY];
      if (!(this.wasDragged ||= Math.hypot(dx, dy) > 4)) return;
      this.isDragging = this.isSteered = true;
      if (!node) return this.pan(start.x + dx - this.camera.x, start.y + dy - this.camera.y);
      const isSizing = first.target.matches(".corner");
      this.drag(node, start, snap(dx / this.camera.zoom), snap(dy / this.camera.zoom), isSizing);
      this.cards.get(parent?.id)?.classList.remove("receiving");
      parent = !isSizing && this.nodeAt(document.elementFromPoint(event.clientX, event.clientY));
      this.cards.get(parent?.id)?.classList.add("receiving");
    }, stop);
    const release = ({ type }) => {
      stop.abort();
      this.isDragging = false;
      for (const card of this.list.querySelectorAll(".dragged, .receiving")) card.classList.remove("dragged", "receiving");
      if (node && this.wasDragged && type === "pointerup") this.drop(node, start, parent);
      this.load();
    };
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, release, stop);
  }

  drag(node, start, dx, dy, isSizing) {
    const size = { width: clamp(start.width + dx, LIMITS.width), height: clamp(start.height + dy, LIMITS.height) };
    Object.assign(node.box, isSizing ? size : { x: start.x + dx, y: start.y + dy });
    this.cards.get(node.id).classList.add("dragged");
    this.put(this.cards.get(node.id), node.box);
    this.drawLinks();
  }

  drop(node, start, parent) {
    const { x, y, width, height } = node.box;
    if (parent && parent !== node) this.tell("move", { node, parent });
    else this.place(node, x - start.x, y - start.y, { width, height });
    this.draw();
  }

  place(node, dx, dy, size = {}) {
    Object.assign(node, size, { dx: (node.dx ?? 0) + dx, dy: (node.dy ?? 0) + dy });
    this.tell("place", { node });
  }

  command(name, button) {
    const own = {
      in: () => this.zoom(1.25),
      out: () => this.zoom(0.8),
      fit: () => this.fit(),
      blur: () => (this.focus(undefined), this.stage.focus()),
      canvas: () => (this.setMode(aura.setting("map-mode", name) ?? name), this.fit(LEGIBLE_ZOOM)),
      outline: () => this.setMode(aura.setting("map-mode", name) ?? name),
      expand: () => this.foldOnly([]),
      collapse: () => this.foldOnly(this.map.nodes.filter((node) => node.children.length)),
    };
    if (own[name]) own[name]();
    else this.tell("command", { name, button });
  }

  foldOnly(nodes) {
    this.folded = new Set(nodes.map((node) => node.id));
    this.remember();
    this.filter();
  }

  key(event) {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    const commands = { "+": "in", "=": "in", "-": "out", 0: "fit", Escape: "blur", Enter: "edit", n: "child", p: "pool", Delete: "remove" };
    const node = this.cards.has(this.kept.active) && this.active;
    if (!aura.isShortcut(event) || !(step || commands[event.key] || ["Home", "End"].includes(event.key))) return;
    event.preventDefault();
    // A key does not act on a node that a fold or a filter hides. It brings that node into view.
    if (this.active && !node && ["Enter", "n", "p", "Delete"].includes(event.key)) this.go(this.active.id);
    else if (event.repeat && ["p", "Delete"].includes(event.key)) return;
    else if (commands[event.key]) this.command(commands[event.key]);
    else if (!step || !node) this.focus(this.shown.at(event.key === "End" ? -1 : 0)?.id);
    else if (!event.shiftKey) this.walk(node, ...step);
    else if ("editable" in this.root.dataset) {
      this.place(node, step[0] * SNAP, step[1] * SNAP);
      this.draw();
    }
  }

  walk(node, across, down) {
    const next = this.shown[this.shown.indexOf(node) + 1];
    const isOpen = next?.parent === node.id;
    if (down) this.focus((down > 0 ? next : this.shown[this.shown.indexOf(node) - 1])?.id ?? node.id);
    else if (across > 0) isOpen ? this.focus(next.id) : this.fold(node, false);
    else isOpen && !this.matching ? this.fold(node, true) : this.focus(node.parent ?? node.id);
  }
}

const visible = () => document.querySelector(aura.offline ? ".sheet:not([hidden]) .mapbench" : ".mapbench");

document.addEventListener("aura:render", ({ detail }) => {
  const root = visible();
  if (!root) return;
  if (!views.has(root)) views.set(root, new MapView(root));
  views.get(root).load();
  const asked = aura.route().parameters.get("node");
  if (detail.navigated && asked) views.get(root).go(asked);
});

// A map has a history of its own, which takes the place of the page's undo.
document.addEventListener("keydown", (event) => {
  const view = views.get(visible());
  if (!view || event.target.closest("input, textarea, select")) return;
  const isUndo = ((event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "z") || (event.key === "u" && aura.isShortcut(event));
  if (!isUndo && !(event.key === "f" && aura.isShortcut(event))) return;
  event.preventDefault();
  event.stopPropagation();
  if (isUndo) view.command(event.shiftKey ? "redo" : "undo");
  else view.query.select();
}, { capture: true });
