// The focus dock: shows the node that map-canvas.js has in focus, and changes the map.
const PLACE_DELAY_MS = 300;

const docks = new WeakMap();

class Dock {
  constructor(view) {
    this.view = view;
    const { root } = view;
    this.panel = root.querySelector(".focus");
    this.words = root.querySelector("[data-words]").dataset;
    root.addEventListener("submit", (event) => event.target.dataset.form && this.submit(event.target));
    root.addEventListener("click", ({ target }) => target.closest("[data-ask]") && this.ask(target.closest("[data-ask]")));
    this.panel.addEventListener("input", ({ target }) => target.tagName === "TEXTAREA" && this.type(target));
    this.panel.addEventListener("reset", (event) => this.discard(event));
    this.panel.addEventListener("keydown", (event) => this.key(event));
    this.panel.querySelector("[data-move]")?.addEventListener("toggle", () => this.listParents());
    this.makeResizable(root.querySelector(".map-grip"));
  }

  makeResizable(grip) {
    const width = () => grip.nextElementSibling.offsetWidth;
    const resize = (pixels) => {
      aura.setting("dock-width", Math.min(grip.ariaValueMax, Math.max(grip.ariaValueMin, Math.round(pixels))));
      applySettings();
      grip.ariaValueNow = width();
    };
    grip.ariaValueNow = width();
    grip.addEventListener("keydown", ({ key }) => /^Arrow(Left|Right)$/.test(key) && resize(width() + (key === "ArrowLeft" ? 24 : -24)));
    grip.addEventListener("pointerdown", (event) => (event.preventDefault(), grip.setPointerCapture(event.pointerId)));
    grip.addEventListener("pointermove", ({ pointerId, clientX }) => {
      if (grip.hasPointerCapture(pointerId)) resize(grip.parentElement.getBoundingClientRect().right - clientX);
    });
  }

  show() {
    const { view, panel } = this;
    const node = view.active;
    panel.hidden = !node;
    if (!node) return;
    if (node.id !== this.shownId) {
      for (const error of panel.querySelectorAll(".error")) error.hidden = true;
      panel.querySelector("[data-move]")?.removeAttribute("open");
    }
    this.shownId = node.id;
    panel.querySelector("[data-status]").replaceChildren(view.word(node.status));
    panel.querySelector("[data-own]").hidden = node.source !== "person";
    panel.querySelector("[data-trail]").textContent = view.nodes.get(node.parent)?.title ?? "";
    for (const text of panel.querySelectorAll("[data-text]")) text.textContent = node[text.dataset.text] ?? "";
    const isParked = node.status === "parked";
    const holds = { pooled: node.pooled, unpooled: !node.pooled, parked: isParked, unparked: !isParked, noted: node.note, parent: node.children.length };
    for (const each of panel.querySelectorAll("[data-if]")) each.hidden = !holds[each.dataset.if];
    const allows = { open: view.map.phase === "exploring", idle: !view.map.run };
    for (const each of panel.querySelectorAll("[data-needs]")) each.disabled = !allows[each.dataset.needs];
    this.showDrafts(node);
  }

  // A draft is kept for each node and field, with the words that it was written against.
  drafts(node, drafts) {
    const name = `aura.node ${this.view.map.id} ${node.id}`;
    if (drafts) sessionStorage.setItem(name, JSON.stringify(drafts));
    return JSON.parse(sessionStorage.getItem(name) ?? "{}");
  }

  showDrafts(node) {
    for (const form of this.panel.querySelectorAll("form:has(textarea)")) {
      const [drafts, fields] = [this.drafts(node), [...form.querySelectorAll("textarea")]];
      for (const field of fields) {
        const value = drafts[field.name]?.value ?? node[field.name] ?? "";
        if (field.value !== value) field.value = value;
      }
      form.querySelector("[data-unsaved]").hidden = !fields.some((field) => drafts[field.name]);
    }
  }

  type({ name, value }) {
    const node = this.view.active;
    const drafts = this.drafts(node);
    drafts[name] = value === (node[name] ?? "") ? undefined : { base: drafts[name]?.base ?? node[name] ?? "", value };
    this.drafts(node, drafts);
    this.showDrafts(node);
  }

  discard(event) {
    event.preventDefault();
    const drafts = this.drafts(this.view.active);
    for (const field of event.target.querySelectorAll("textarea")) delete drafts[field.name];
    this.drafts(this.view.active, drafts);
    event.target.querySelector(".error").hidden = true;
    this.show();
  }

  async save(form) {
    const node = this.view.active;
    const drafts = this.drafts(node);
    const names = [...form.querySelectorAll("textarea")].map((field) => field.name).filter((name) => drafts[name]);
    const overtaken = names.filter((name) => drafts[name].base !== (node[name] ?? ""));
    const error = form.querySelector(".error");
    if (overtaken.length) {
      for (const name of overtaken) drafts[name].base = node[name] ?? "";
      this.drafts(node, drafts);
      return Object.assign(error, { hidden: false, textContent: [this.words.conflict, ...overtaken.map((name) => node[name])].join("\n") });
    }
    const sent = Object.fromEntries(names.map((name) => [name, drafts[name].value]));
    const request = "note" in sent
      ? ["map_note", { node: node.id, text: sent.note, version: node.note_version ?? 0 }]
      : ["map_update", { nodes: [{ id: node.id, version: node.version, ...sent }] }];
    if (!names.length || !(await this.call(...request, error))) return;
    // What was typed while the request was under way stays a draft.
    const left = this.drafts(node);
    for (const name of names) {
      if (left[name]?.value === sent[name]) delete left[name];
      else if (left[name]) left[name].base = this.view.nodes.get(node.id)?.[name] ?? "";
    }
    this.drafts(node, left);
    this.show();
  }

  // Perform an operation on this map and draw the result. Return the reply, unless it is refused.
  call(operation, fields, problem) {
    return aura.inTurn(() => this.send(operation, fields, problem));
  }

  async send(operation, fields, problem) {
    try {
      const reply = await aura.call(operation, { map: this.view.map.id, ...fields });
      if (problem) problem.hidden = true;
      return reply;
    } catch (error) {
      if (problem) Object.assign(problem, { hidden: false, textContent: error.message });
      else aura.toast(error.message, { bad: true });
    } finally {
      await aura.refresh();
    }
  }

  async submit(form) {
    const kind = form.dataset.form;
    if (kind === "text" || kind === "note") return this.save(form);
    if (kind === "move") return this.move(this.view.active, form.elements.parent.value);
    const field = form.elements.title;
    const title = field.value;
    field.value = "";
    const parent = kind === "child" ? this.view.active.id : undefined;
    if (!(await this.call("map_update", { nodes: [{ title, parent }] }))) field.value ||= title;
  }

  async move(node, parent) {
    if (await this.call("map_update", { nodes: [{ id: node.id, parent }] })) this.view.go(node.id);
  }

  listParents() {
    const select = this.panel.querySelector("[name=parent]");
    const below = new Set([this.view.active?.id]);
    const others = this.view.map.nodes.filter((node) => !(below.has(node.id) || (below.has(node.parent) && below.add(node.id))));
    const indent = (node) => "\u2003".repeat(Math.min(8, node.depth - 1));
    select.replaceChildren(select.firstElementChild, ...others.map((node) => new Option(indent(node) + node.title, node.id)));
    select.value = this.view.active?.parent ?? "root";
  }

  // A run of nudges is saved as one change.
  place({ id, dx, dy, width, height }) {
    aura.soon(`place ${id}`, PLACE_DELAY_MS, () => this.send("map_place", { node: id, dx, dy, width, height }));
  }

  async ask({ dataset }) {
    const to = this.view.root.querySelector("[name=to]");
    const node = "whole" in dataset ? undefined : this.view.active.id;
    const reply = await this.call("map_ask", { action: dataset.ask, node, to: to.value || undefined });
    if (!reply) return;
    aura.toast(this.words.asked);
    if (to.selectedOptions[0].dataset.delivery === "copy") document.getElementById(`message-${reply.message}`)?.scrollIntoView({ block: "nearest" });
  }

  async command(name) {
    const { view } = this;
    const node = view.active;
    if (name === "dock") return closeDock(!aura.setting("dock"));
    if (!("editable" in view.root.dataset)) return;
    if (name === "undo" || name === "redo") return aura.inTurn(() => view.map[name] && this.send("map_undo", { redo: name === "redo", change: view.map[name] }));
    if (name === "edit" || name === "child") {
      closeDock(false);
      return view.root.querySelector(`[data-form=${node ? { edit: "text", child: "child" }[name] : "root"}] [name=title]`).focus();
    }
    const done = this.panel.querySelector(`[data-command=${name}]`).dataset.done;
    const requests = node && {
      pool: ["map_pool", { nodes: [node.id], pooled: !node.pooled }],
      park: ["map_update", { nodes: [{ id: node.id, status: node.status !== "parked" ? "parked" : node.children.length ? "expanded" : "unexplored" }] }],
      remember: ["promote", { into: "memory", node: node.id }],
      remove: ["map_update", { remove: [node.id] }],
    };
    if (!requests || !(await this.call(...requests[name]))) return;
    if (done) aura.toast(done, name === "remove" ? { action: { label: this.words.undo, run: this.undoer(view.map.undo) } } : {});
    if (name !== "remove") return;
    view.focus(node.parent ?? undefined);
    view.stage.focus();
  }

  undoer(change) {
    return async () => (await this.call("map_undo", { change })) && (document.getElementById("toast").hidden = true);
  }

  key(event) {
    const { key, target } = event;
    if (event.isComposing) return;
    if (key === "Escape") this.view.stage.focus();
    if (key !== "Enter" || target.tagName !== "TEXTAREA" || !(event.ctrlKey || event.metaKey || target.name === "title")) return;
    event.preventDefault();
    target.form.requestSubmit();
  }
}

// These sit on the document, where drawing the page again does not disturb them.
function applySettings() {
  const { style, dataset } = document.documentElement;
  if (aura.setting("dock-width")) style.setProperty("--dock", `${aura.setting("dock-width")}px`);
  dataset.dock = aura.setting("dock") ?? "";
}

function closeDock(isClosed) {
  aura.setting("dock", isClosed ? "closed" : "");
  applySettings();
}

function on(name, act) {
  document.addEventListener(`map:${name}`, ({ detail }) => {
    if (!docks.has(detail.view)) docks.set(detail.view, new Dock(detail.view));
    act(docks.get(detail.view), detail);
  });
}

applySettings();
on("shown", (dock) => dock.show());
on("command", (dock, { name }) => dock.command(name));
on("place", (dock, { node }) => dock.place(node));
on("move", (dock, { node, parent }) => dock.move(node, parent.id));
