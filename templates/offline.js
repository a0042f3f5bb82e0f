// Shows one sheet of an offline file at a time, in the browser's language.
const wanted = navigator.languages.find((language) => /^(en|zh)\b/.test(language));
document.documentElement.lang = wanted?.startsWith("zh") ? "zh-CN" : "en";

const sheets = [...document.querySelectorAll(".sheet")].map((node) => ({ node, ...aura.route(node.dataset.route) }));

// The sheet with the most parameters, all of which the link has.
function sheetFor(hash) {
  const { name, parameters } = aura.route(hash);
  return sheets
    .filter((sheet) => sheet.name === name && [...sheet.parameters].every(([key, value]) => parameters.get(key) === value))
    .sort((a, b) => b.parameters.size - a.parameters.size)[0];
}

function show() {
  const current = sheetFor(location.hash) ?? sheets[0];
  for (const { node } of sheets) node.hidden = node !== current.node;
  for (const link of document.querySelectorAll(".tabs a")) {
    link.ariaCurrent = aura.route(link.hash).name.startsWith(current.name) ? "page" : null;
  }
  if (!current.ready) {
    current.ready = true;
    aura.localise(current.node);
    for (const link of current.node.querySelectorAll('a[href^="#/"]')) {
      if (sheetFor(link.hash)) continue;
      link.removeAttribute("href");
      link.classList.add("absent");
    }
  }
  document.dispatchEvent(new CustomEvent("aura:render", { detail: { navigated: true } }));
  if (!aura.reveal(aura.route().parameters.get("at"))) scrollTo(0, 0);
}

aura.localise(document.querySelector("footer.status"));
addEventListener("hashchange", show);
show();
