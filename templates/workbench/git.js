// The Git pane: running a command, and showing its output as it comes.
import { fromBase64 } from "./bytes.js";

const OUTPUT_CHARS_MAX = 100_000;

let following = null;

// As a terminal would show it: without colour codes, and with each progress line overwritten.
const plain = (text) => text.replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, "").split("\n").map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");

function show(box, command, text, exitCode) {
  const { running, succeeded, failed } = box.dataset;
  const [state, output] = [box.querySelector(".tag"), box.querySelector("pre")];
  box.hidden = false;
  box.querySelector("code").textContent = command;
  box.querySelector("[data-act=cancel]").hidden = exitCode !== null;
  state.textContent = exitCode === null ? running : exitCode ? `${failed} ${exitCode}` : succeeded;
  state.className = `tag ${exitCode === null ? "" : exitCode ? "bad" : "good"}`;
  output.textContent = plain(text).trimEnd();
  output.scrollTop = output.scrollHeight;
}

async function follow(pane, command = "") {
  const box = pane.find("#wb-job");
  const decoder = new TextDecoder();
  show(box, command, "", null);
  for (let offset = 0, text = ""; ; ) {
    const { command, chunk } = await aura.call("git_output", { offset });
    if (!chunk) return null;
    offset = chunk.end;
    text = (text + decoder.decode(fromBase64(chunk.data), { stream: true })).slice(-OUTPUT_CHARS_MAX);
    show(box, command, text, chunk.exit_code);
    if (chunk.exit_code !== null) return chunk.exit_code;
  }
}

// Commands wait their turn, so that staging several files in a hurry loses none.
function inTurn(pane, work) {
  const mine = (following = Promise.allSettled([following]).then(work));
  return mine.finally(() => {
    if (following === mine) following = null;
    return pane.draw();
  });
}

export function drawn(pane) {
  const isRunning = pane.element.firstElementChild.dataset.running === "true";
  if (isRunning && !following) inTurn(pane, () => follow(pane)).catch(() => {});
}

export const actions = {
  run(pane, source) {
    const form = source.tagName === "FORM" ? source : null;
    const request = { ...JSON.parse(source.dataset.request), ...(form && Object.fromEntries(new FormData(form))) };
    return inTurn(pane, async () => {
      const { command } = await aura.call("git_run", request);
      if ((await follow(pane, command)) === 0) form?.reset();
    });
  },
  cancel: () => aura.call("git_run", { action: "cancel" }),
  dismiss: (pane) => (pane.find("#wb-job").hidden = true),
};

export const on = {
  async toggle(pane, { target }) {
    if (target.open && target.dataset.calls) target.lastElementChild.replaceWith(await pane.fetch(target.dataset.calls));
  },
  keydown(pane, event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.id === "wb-message") event.target.form.requestSubmit();
  },
};
