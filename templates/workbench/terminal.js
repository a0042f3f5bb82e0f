// The Terminal pane. One short stream brings every tab's output, and the next starts only when
// xterm.js has taken that in, so a flood waits in the daemon and not here.
import { fromBase64, toBase64 } from "./bytes.js";

const RETRY_MS = 1000;
const FIT_DELAY_MS = 80;
const SCROLLBACK_LINES = 10_000;
const INPUT_BYTES_PER_REQUEST = 64 << 10;
const COLOURS = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
const PALETTES = {
  light: "21252a ad2c25 226b36 7d5200 1f5cb0 8039a8 0d6b62 b9b7b0 62666b cf3a31 2c8745 996a00 2f74d6 9b4fc8 12867b ffffff",
  dark: "2e3235 f5978f 7bcf92 e6bb62 8ab6f5 cf9bee 5fcabb d0d2d0 7d8488 ffb3ac 9ce5af f5d48c aecdff e1b9f8 88e0d3 ffffff",
};

const screens = new Map();
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let library;
let chosen = sessionStorage.getItem("aura.workbench.terminal");
let polling = null;

function loadXterm() {
  const sheet = aura.load("xterm/xterm.css");
  const modules = ["xterm", "xterm-fit", "xterm-unicode"].map((name) => import(`/static/xterm/${name}.js`));
  return Promise.all([...modules, sheet]).then((loaded) => Object.assign({}, ...loaded.slice(0, -1)));
}

function theme() {
  const scheme = document.documentElement.dataset.theme || (prefersDark.matches ? "dark" : "light");
  const palette = PALETTES[scheme].split(" ").map((hex) => `#${hex}`);
  const { backgroundColor: background, color: foreground } = getComputedStyle(document.getElementById("workbench"));
  const names = [...COLOURS, ...COLOURS.map((name) => `bright${name[0].toUpperCase()}${name.slice(1)}`)];
  const colours = Object.fromEntries(names.map((name, index) => [name, palette[index]]));
  return { ...colours, background, foreground, cursor: foreground, cursorAccent: background, selectionBackground: `${palette[6]}44` };
}

class Screen {
  offset = 0;
  isOver = false;
  #isReplaying = false;
  #wasReplayed = false;
  #typed = [];
  #sending = false;
  #fitTimer;

  constructor({ terminal: id, columns, rows }, holder, { Terminal, FitAddon, Unicode11Addon }) {
    this.id = id;
    this.element = holder.appendChild(document.createElement("div"));
    const fontFamily = getComputedStyle(holder).fontFamily;
    const size = { cols: Number(columns), rows: Number(rows) };
    this.xterm = new Terminal({ ...size, fontFamily, fontSize: 13, scrollback: SCROLLBACK_LINES, theme: theme(), allowProposedApi: true });
    this.fitter = new FitAddon();
    this.xterm.loadAddon(this.fitter);
    this.xterm.loadAddon(new Unicode11Addon());
    this.xterm.unicode.activeVersion = "11";
    this.xterm.open(this.element);
    // While old output is drawn again, xterm.js answers its queries again, with escape sequences.
    this.xterm.onData((text) => (this.#isReplaying && text[0] === "\x1b") || this.#send(new TextEncoder().encode(text)));
    this.xterm.onBinary((text) => this.#send(Array.from(text, (character) => character.charCodeAt(0))));
    this.xterm.onResize(() => this.#isReplaying || this.#tellSize());
    // With a selection, Ctrl+C is left to the browser, which copies it.
    this.xterm.attachCustomKeyEventHandler((event) => !(event.ctrlKey && event.code === "KeyC" && this.xterm.hasSelection()));
    this.element.addEventListener("copy", () => setTimeout(() => this.xterm.clearSelection()));
  }

  fit() {
    if (!this.#isReplaying && this.element.checkVisibility() && this.element.clientHeight > 40) this.fitter.fit();
  }

  // A shell redraws its prompt at each size, so it is told only the one at which a drag rests.
  fitSoon() {
    clearTimeout(this.#fitTimer);
    this.#fitTimer = setTimeout(() => this.fit(), FIT_DELAY_MS);
  }

  #tellSize(rows = this.xterm.rows) {
    return (this.resizing = Promise.resolve(this.resizing).then(() => aura.call("terminal_resize", { id: this.id, columns: this.xterm.cols, rows }).catch(() => {})));
  }

  // One request at a time keeps the keys in order.
  async #send(bytes) {
    for (const byte of bytes) this.#typed.push(byte);
    if (this.#sending) return;
    this.#sending = true;
    try {
      while (this.#typed.length) await aura.call("terminal_input", { id: this.id, data: toBase64(this.#typed.splice(0, INPUT_BYTES_PER_REQUEST)) });
    } catch (error) {
      this.#typed = [];
      aura.toast(error.message, { bad: true });
    }
    this.#sending = false;
  }

  async take({ data, end, skipped, replayed, size, exit_code: exitCode }) {
    this.offset = end;
    this.isOver = exitCode !== null;
    this.#isReplaying = replayed;
    if (size) this.xterm.resize(...size);
    if (skipped) this.xterm.write("\x1bc");
    await new Promise((written) => this.xterm.write(fromBase64(data), written));
    this.#isReplaying = false;
    if (replayed) this.fitSoon();
    if (this.isOver) this.xterm.write(`\r\n\x1b[0;2m[${this.element.parentElement.dataset.exited} ${exitCode}]\x1b[0m\x1b[?25l`);
    // A full-screen program draws itself anew when its size changes.
    if ((skipped || (replayed && !this.#wasReplayed)) && this.xterm.buffer.active.type === "alternate") {
      this.#wasReplayed = true;
      this.#tellSize(this.xterm.rows + 1);
      this.#tellSize();
    }
  }
}

async function* linesOf(response) {
  const [reader, decoder] = [response.body.getReader(), new TextDecoder()];
  for (let rest = "", piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + decoder.decode(piece.value, { stream: true })).split("\n");
    rest = lines.pop();
    yield* lines;
  }
}

async function poll(pane, { signal }) {
  while (!signal.aborted) {
    const live = [...screens.values()].filter((screen) => !screen.isOver);
    if (!live.length) return;
    const offsets = Object.fromEntries(live.map((screen) => [screen.id, screen.offset]));
    try {
      const response = await aura.request("/workbench/output", { method: "POST", body: JSON.stringify({ offsets }), signal });
      for await (const line of linesOf(response)) {
        if (signal.aborted) return;
        const chunks = Object.entries(JSON.parse(line).chunks);
        await Promise.all(chunks.map(([id, chunk]) => chunk && screens.get(id)?.take(chunk)));
        if (chunks.some(([, chunk]) => !chunk)) return await pane.draw();
      }
    } catch {
      if (!signal.aborted) await new Promise((wake) => setTimeout(wake, RETRY_MS));
    }
  }
}

export function unseen() {
  polling?.abort();
}

const resized = new ResizeObserver(() => screens.get(chosen)?.fitSoon());

export async function drawn(pane) {
  const xterm = pane.find("#wb-screens") && (await (library ??= loadXterm()));
  const holder = pane.find("#wb-screens");
  const tabs = new Map([...pane.element.querySelectorAll("[data-terminal]")].map((tab) => [tab.dataset.terminal, tab]));
  for (const [id, screen] of screens) {
    if (tabs.has(id) && holder?.contains(screen.element)) continue;
    screen.xterm.dispose();
    screen.element.remove();
    screens.delete(id);
  }
  unseen();
  if (!holder || !pane.isSeen()) return;
  for (const [id, tab] of tabs) if (!screens.has(id)) screens.set(id, new Screen(tab.dataset, holder, xterm));
  resized.observe(holder);
  choose(pane, tabs.has(chosen) ? chosen : [...tabs.keys()].at(-1));
  poll(pane, (polling = new AbortController()));
}

function choose(pane, id) {
  sessionStorage.setItem("aura.workbench.terminal", (chosen = id));
  for (const tab of pane.element.querySelectorAll("[data-terminal]")) tab.ariaPressed = String(tab.dataset.terminal === id);
  for (const screen of screens.values()) screen.element.hidden = screen.id !== id;
  screens.get(id)?.fit();
}

export const actions = {
  choose(pane, tab) {
    choose(pane, tab.dataset.terminal);
    screens.get(chosen)?.xterm.focus();
  },
  async open(pane, { dataset: { command } }) {
    const { cols: columns, rows } = screens.get(chosen)?.xterm ?? { cols: Math.floor(pane.element.clientWidth / 8.4), rows: 24 };
    chosen = (await aura.call("terminal_open", { command, columns, rows })).terminals.at(-1).id;
    await pane.draw();
    screens.get(chosen)?.xterm.focus();
  },
};

function recolour() {
  for (const screen of screens.values()) screen.xterm.options.theme = theme();
}
document.addEventListener("aura:theme", recolour);
prefersDark.addEventListener("change", recolour);
