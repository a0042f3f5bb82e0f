// Replaces a step's summary by the configured model's, once the step is in view.
const SETTLE_MS = 300; // So that steps which only scroll past cost nothing.
const BUSY_MS = 5000;
const THINKING_MS = 1200;

const inView = new WeakSet();
const language = () => document.documentElement.lang;

async function summarise(node) {
  if (node.isAsked || !node.isConnected || !inView.has(node)) return;
  const { make, phrase } = aura.sessionParts;
  const [title, gist] = node.firstChild.children;
  node.isAsked = true;
  node.querySelector(".summary-error")?.remove();
  const waiting = make("span", { className: "tag summarising", role: "status" }, phrase(node.closest(".session"), "summarising"));
  gist.append(" ", waiting);
  try {
    const reply = await aura.call("summarise_step", { id: node.dataset.step, language: language() });
    if (!reply.summary) return;
    title.textContent = reply.title || title.textContent;
    gist.replaceChildren(reply.summary, " ", make("span", { className: "tag" }, reply.model));
  } catch (error) {
    const again = (event) => {
      event?.preventDefault();
      node.isAsked = false;
      summarise(node);
    };
    if (error.code === "too_many_summaries") return void setTimeout(again, BUSY_MS);
    const button = make("button", { type: "button", className: "link", onclick: again }, phrase(node.closest(".session"), "retry"));
    node.firstChild.append(make("span", { className: "error summary-error" }, error.message, " ", button));
  } finally {
    waiting.remove();
  }
}

const observer = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) {
    if (!isIntersecting) inView.delete(target);
    else inView.add(target) && setTimeout(() => summarise(target), SETTLE_MS);
  }
});

aura.watchStep = (node) => "hasModel" in node.closest(".session").dataset && observer.observe(node);

// Reasoning in progress is in no log. The daemon has it only from a host that forwards it.
async function followThinking() {
  const line = document.querySelector(".session .thinking");
  const session = line?.closest(".session");
  if (session && "isLive" in session.dataset && !document.hidden) {
    const reply = await aura.call("summarise_step", { conversation: session.dataset.id, language: language() }).catch(() => ({}));
    line.hidden = !reply.summary;
    line.firstElementChild.textContent = reply.title ?? "";
    line.lastElementChild.textContent = reply.summary ?? "";
  }
  setTimeout(followThinking, THINKING_MS);
}

followThinking();
