// What follows an operation on the pages of maps and runs: a download, or another page.
let ownVersion = null;

function download({ name, text }) {
  const href = URL.createObjectURL(new Blob([text]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

document.addEventListener("aura:done", ({ target, detail: reply }) => {
  const { then } = target.dataset;
  if (target.matches("[data-op$=_export][data-download]")) download(reply);
  if (then === "map") location.hash = `#/map?id=${reply.map}`;
  if (then === "run" && aura.route().parameters.has("id")) location.hash = `#/run?id=${reply.run}`;
  if (then === "plan" && aura.route().parameters.has("id")) location.hash = `#/run?map=${reply.map}`;
  if ("own" in target.dataset) ownVersion = reply.version;
});

// The person need not be warned of a change to the plan that they have just made themselves.
document.addEventListener("aura:render", () => {
  for (const version of document.querySelectorAll(".plan form[data-moved] [data-seen]")) {
    if (version.dataset.seen !== ownVersion) continue;
    version.value = ownVersion;
    version.form.removeAttribute("data-moved");
  }
});

// The refusal has told the person that the frame changed, so saving again replaces it.
document.addEventListener("aura:failed", ({ target, detail }) => {
  const version = detail.code === "stale_version" && target.querySelector("#map-frame [data-seen]");
  if (version?.dataset?.seen) version.value = version.dataset.seen;
});

document.addEventListener("input", ({ target }) => {
  if (!target.matches("textarea.source")) return;
  try {
    JSON.parse(target.value);
    target.setCustomValidity("");
  } catch (error) {
    target.setCustomValidity(error.message);
  }
});
