// The focus dock: shows the node that map-canvas.js has in focus, and changes the map.
const PLACE_DELAY_MS = 300;

const docks = new WeakMap();
const edited = (form) => [...form.querySelectorAll("textarea, input")].filter(aura.isEdited);

class Dock {
  constructor(view) {
    this.view = view;
    const { root } = view;
    this.panel = root.querySelector(".focus");
    this.words = root.querySelector("[data-words]").dataset;
    this.changes = [];
    root.addEventListener("submit", ({ target, submitter }) => target.dataset.form && this.submit(target, submitter ?? target));
    root.addEventListener("click", ({ target }) => target.closest("[data-ask]") && this.ask(target.closest("[data-ask]")));
    root.addEventListener("aura:done", ({ detail }) => this.done(detail));
    this.panel.addEventListener("aura:failed", ({ target, detail }) => detail.code === "stale_version" && this.showConflict(target));
    this.panel.addEventListener("input", () => this.showUnsaved());
    this.panel.addEventListener("reset", ({ target }) => {
      for (const error of target.querySelectorAll(".error")) error.hidden = true;
      setTimeout(() => this.show());
    });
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
    if (node?.id !== this.shownId) panel.querySelector("[data-move]")?.removeAttribute("open");
    this.shownId = node?.id;
    for (const place of panel.querySelectorAll("[data-place]")) this.showForm(place, node);
    if (!node) return;
    panel.querySelector("[data-status]").replaceChildren(view.word(node.status));
    panel.querySelector("[data-own]").hidden = node.source !== "person";
    panel.querySelector("[data-trail]").textContent = view.nodes.get(node.parent)?.title ?? "";
    for (const text of panel.querySelectorAll("[data-text]")) text.textContent = node[text.dataset.text] ?? "";
    const isParked = node.status === "parked";
    const holds = { pooled: node.pooled, unpooled: !node.pooled, parked: isParked, unparked: !isParked, parent: node.children.length };
    for (const each of panel.querySelectorAll("[data-if]")) each.hidden = !holds[each.dataset.if];
    const allows = { open: view.map.phase === "exploring", idle: !view.map.run };
    for (const each of panel.querySelectorAll("[data-needs]")) each.disabled = !allows[each.dataset.needs];
    // The shared drafts are put back into new forms just before this runs.
    queueMicrotask(() => this.showUnsaved());
  }

  // Each node has forms of its own, so that the shared drafts keep words with their node.
  showForm(place, node) {
    if (!node) return place.replaceChildren();
    const form = this.view.root.querySelector(`template[data-for-place=${place.dataset.place}]`).content.firstElementChild.cloneNode(true);
    form.dataset.subject = `${this.view.map.id}-${node.id}`;
    form.id = `${place.dataset.place}-${form.dataset.subject}`;
    for (const field of form.querySelectorAll("[data-from]")) field.defaultValue = node[field.dataset.from] ?? field.defaultValue;
    if (place.firstElementChild?.id === form.id) aura.morph(place.firstElementChild, form);
    else place.replaceChildren(form);
  }

  showUnsaved() {
    for (const each of this.panel.querySelectorAll("[data-unsaved]")) each.hidden = !edited(each.closest("form")).length;
    const bring = this.panel.querySelector("[data-ask=note]");
    if (bring) bring.hidden = !(this.view.active.note && bring.form.elements.text.value.trim());
  }

  // The refusal comes before the page is drawn again, so the other words are waited for.
  async showConflict(form) {
    await aura.refresh();
    const theirs = edited(form).map((field) => field.defaultValue);
    aura.showProblem(form, [this.words.conflict, ...theirs].join("\n"));
    form.elements.version.value = form.elements.version.dataset.seen;
  }

  submit(form, button) {
    const { active, map } = this.view;
    const kind = form.dataset.form;
    if (kind === "move") return this.move(active, form.elements.parent.value);
    if (kind === "child" || kind === "root") return this.add(form, kind === "child" ? active.id : undefined);
    const words = Object.fromEntries(edited(form).map((field) => [field.name, field.value]));
    const version = Number(form.elements.version.value);
    if (kind === "note") aura.perform(form, "map_note", { map: map.id, node: active.id, version, text: form.elements.text.value }, button);
    else aura.perform(form, "map_update", { map: map.id, nodes: [{ id: active.id, version, ...words }] }, button);
  }

  // The field is emptied at once, so that the next title can be typed. A refused one comes back.
  async add(form, parent) {
    const field = form.elements.title;
    const title = field.value;
    form.reset();
    if (await this.call("map_update", { nodes: [{ title, parent }] })) return;
    field.value = `${title} ${field.value}`.trim();
    aura.saveDraft(form);
  }

  done(reply) {
    if (reply.change) this.changes.push(reply.change);
    if (reply.message) aura.refresh().then(() => this.showToCopy(reply.message));
    if (reply.matched?.length) aura.toast(this.words.matched);
  }

  showToCopy(message) {
    if (this.view.root.querySelector("[name=to] [data-delivery=copy]:checked")) document.getElementById(`message-${message}`)?.scrollIntoView({ block: "nearest" });
  }

  // Perform an operation that has no form or button. Return the reply, unless it is refused.
  call(operation, fields) {
    return aura.inTurn(() => this.send(operation, fields));
  }

  async send(operation, fields) {
    try {
      const reply = await aura.call(operation, { map: this.view.map.id, ...fields });
      this.done(reply);
      return reply;
    } catch (error) {
      aura.toast(error.message, { bad: true });
    } finally {
      await aura.refresh();
    }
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

  ask(button) {
    const to = this.view.root.querySelector("[name=to]").value || undefined;
    const node = "whole" in button.dataset ? undefined : this.view.active.id;
    button.dataset.done = this.words.asked;
    button.dataset.needsSaved = button.dataset.ask === "note" ? "[data-form=note]" : "[data-form=text]";
    aura.perform(button, "map_ask", { map: this.view.map.id, action: button.dataset.ask, node, to });
  }

  // Take back the change that was on show, or the person's own if it was still on its way. If an
  // agent has changed the map since, the daemon refuses.
  undo(name) {
    const { view, changes } = this;
    const [shown, count] = [view.map[name], changes.length];
    aura.inTurn(async () => {
      await aura.refresh();
      const change = changes.length === count ? shown : (name === "undo" && changes.at(-1)) || view.map[name];
      const { what, said, nothing } = view.root.querySelector(`[data-command=${name}]`).dataset;
      if (!change) return aura.toast(nothing);
      if (!(await this.send("map_undo", { redo: name === "redo", change }))) return;
      changes.push(null);
      aura.toast(said.replace("{what}", () => what));
    });
  }

  command(name, button) {
    const { view } = this;
    const node = view.active;
    if (name === "dock") return closeDock(!aura.setting("dock"));
    if (!("editable" in view.root.dataset)) return;
    if (name === "undo" || name === "redo") return this.undo(name);
    if (name === "edit" || name === "child") {
      closeDock(false);
      return view.root.querySelector(`[data-form=${node ? { edit: "text", child: "child" }[name] : "root"}] [name=title]`).focus();
    }
    if (!node) return;
    if (name === "remember") return aura.perform(button, "promote", { map: view.map.id, into: "memory", node: node.id });
    if (name === "pool") return this.call("map_pool", { nodes: [node.id], pooled: !node.pooled });
    if (name === "remove") return this.remove(node);
    const status = node.status !== "parked" ? "parked" : node.children.length ? "expanded" : "unexplored";
    this.call("map_update", { nodes: [{ id: node.id, status }] });
  }

  async remove(node) {
    const record = aura.undoRecorder();
    const reply = await this.call("map_update", { remove: [node.id] });
    if (!reply) return;
    const what = aura.phrase("about", { outcome: this.words.removed, title: node.title });
    aura.toast(what, { action: record({ what, operation: "map_undo", fields: { map: reply.map, change: reply.change } }) });
    if (this.view.active) return;
    this.view.focus(node.parent ?? undefined);
    this.view.stage.focus();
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
on("command", (dock, { name, button }) => dock.command(name, button));
on("place", (dock, { node }) => dock.place(node));
on("move", (dock, { node, parent }) => dock.move(node, parent.id));
