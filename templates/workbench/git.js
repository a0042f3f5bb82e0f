// The Git pane: running a command, and showing its output as it comes.
import { sleep } from "../actions.js";
import { fromBase64 } from "./bytes.js";

const OUTPUT_CHARS_MAX = 100_000;
const RETRY_MS = 1000;

let following = null;

// As a terminal would show it: without colour codes, and with each progress line overwritten.
const plain = (text) => text.replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, "").split("\n").map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");

// The state is running, lost, unknown, or the exit code. Git's hints are for its command line.
function show(box, command, text, state) {
  const [tag, output] = [box.querySelector(".tag"), box.querySelector("pre")];
  const hasFailed = typeof state === "number" && state !== 0;
  box.hidden = false;
  box.querySelector("code").textContent = command;
  box.querySelector("[data-act=cancel]").hidden = state !== "running";
  tag.textContent = hasFailed ? `${box.dataset.failed} ${state}` : box.dataset[state || "succeeded"];
  tag.className = `tag ${hasFailed ? "bad" : { 0: "good", running: "" }[state] ?? "warn"}`;
  for (const advice of box.querySelectorAll("[data-when]")) advice.hidden = !(hasFailed && text.match(advice.dataset.when));
  output.textContent = plain(text).replace(/^hint:.*\n?/gm, "").trimEnd();
  output.scrollTop = output.scrollHeight;
}

// The form whose command is under way. It is noted for the tab, since a commit outlasts a reload.
const sentName = () => `aura.workbench ${aura.workspace()} git sent`;
const sent = () => JSON.parse(sessionStorage.getItem(sentName()));
const noteSent = (value) => sessionStorage.setItem(sentName(), JSON.stringify(value));

// Empty the form of a command that succeeded, unless the person has typed on.
function settle(pane) {
  const { id, words, succeeded } = sent() ?? {};
  const form = succeeded && pane.find(`#${id}`);
  if (!form) return;
  if (form.elements[0].value === words) form.reset();
  noteSent(null);
}

async function follow(pane, box, command = "") {
  const decoder = new TextDecoder();
  show(box, command, "", "running");
  for (let offset = 0, text = "", state = "running"; state === "running" || state === "lost"; ) {
    try {
      const reply = await (await aura.request("/api/git_output", { method: "POST", body: JSON.stringify({ workspace: aura.workspace(), offset }) })).json();
      state = reply.chunk ? (reply.chunk.exit_code ?? "running") : "unknown";
      if (reply.chunk) [command, offset] = [reply.command, reply.chunk.end];
      text = (text + decoder.decode(fromBase64(reply.chunk?.data ?? ""), { stream: true })).slice(-OUTPUT_CHARS_MAX);
    } catch (error) {
      state = error.code === "unreachable" || error instanceof TypeError ? "lost" : "unknown";
    }
    show(box, command, text, state);
    if (state === "lost") await sleep(RETRY_MS);
    else if (state !== "running" && sent()?.command === command) noteSent(state === 0 ? { ...sent(), succeeded: true } : null);
    else if (state !== "running" && !sent()?.succeeded) noteSent(null);
  }
  settle(pane);
}

// Commands wait their turn, so that staging several files in a hurry loses none.
function inTurn(pane, work) {
  const mine = (following = Promise.allSettled([following]).then(work));
  return mine.finally(() => {
    if (following === mine) following = null;
    return pane.draw();
  });
}

export async function drawn(pane) {
  const box = pane.find("#wb-job");
  const isRunning = pane.element.firstElementChild.dataset.running === "true" || (sent() && !sent().succeeded);
  if (box && isRunning && !following) inTurn(pane, () => follow(pane, box)).catch(() => {});
  await null; // By now a draft is back in its form.
  settle(pane);
}

export const actions = {
  run(pane, source) {
    const [form, box] = [source.tagName === "FORM" ? source : null, pane.find("#wb-job")];
    const request = { ...JSON.parse(source.dataset.request), ...(form && Object.fromEntries(new FormData(form))) };
    const words = form?.elements[0].value;
    // The person's own earlier commands are about to change what is staged.
    if (following) delete request.staged_version;
    return inTurn(pane, async () => {
      const { command } = await aura.call("git_run", request);
      form?.querySelector(".error")?.remove();
      if (form?.id) noteSent({ id: form.id, words, command });
      await follow(pane, box, command);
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
