// Synthesised cues, browser notifications, and the pane that sets them.

// Each note is its pitch in hertz, its start and its length in seconds.
const CUES = {
  question: { wave: "sine", gain: 0.4, notes: [[523.25, 0, 0.14], [783.99, 0.12, 0.26]] },
  done: { wave: "sine", gain: 0.3, notes: [[783.99, 0, 0.16], [523.25, 0.14, 0.34]] },
  start: { wave: "triangle", gain: 0.2, notes: [[659.25, 0, 0.09]] },
  error: { wave: "square", gain: 0.1, notes: [[233.08, 0, 0.15], [185, 0.17, 0.28]] },
};
const DEFAULTS = { sounds: true, question: true, done: true, start: false, error: true, volume: 70, notify: false };

const settings = () => ({ ...DEFAULTS, ...JSON.parse(aura.setting("sounds") ?? "{}") });
let context;

function play(cue) {
  const { wave, gain, notes } = CUES[cue];
  const peak = (gain * settings().volume) / 100;
  if (!peak) return;
  context ??= new AudioContext();
  context.resume();
  for (const [frequency, delay, seconds] of notes) {
    const start = context.currentTime + delay;
    const tone = new OscillatorNode(context, { type: wave, frequency });
    const level = new GainNode(context, { gain: 0 });
    level.gain.setValueAtTime(0, start).linearRampToValueAtTime(peak, start + 0.012).exponentialRampToValueAtTime(0.0001, start + seconds);
    tone.connect(level).connect(context.destination);
    tone.start(start);
    tone.stop(start + seconds);
  }
}

// Several tabs get the same news, and only the first to claim it speaks.
function claim(what, news) {
  const name = `announced.${what} ${aura.workspace()}`;
  return aura.setting(name) !== news && Boolean(aura.setting(name, news));
}

export function announce(cue, news, awaitsSigning) {
  const wanted = settings();
  // Until the page has been used, a browser would hold the sound back and play it too late.
  const mayPlay = navigator.userActivation?.hasBeenActive ?? true;
  if (wanted.sounds && wanted[cue] && mayPlay && claim("sound", news)) play(cue);
  if (!awaitsSigning || !wanted.notify || document.hasFocus() || window.Notification?.permission !== "granted") return;
  const body = document.getElementById("workbench-button").dataset.notice;
  new Notification(document.title, { body, tag: aura.workspace() }).onclick = () => {
    focus();
    location.hash = "#/inbox";
  };
}

export function drawn(pane) {
  for (const [name, value] of Object.entries(settings())) {
    const field = pane.find(`[name=${name}]`);
    if (field) field[field.type === "checkbox" ? "checked" : "value"] = value;
  }
}

export const actions = { preview: (pane, button) => play(button.dataset.cue) };

export const on = {
  async change(pane, { target: field }) {
    if (field.name === "notify" && field.checked && (await window.Notification?.requestPermission()) !== "granted") {
      field.checked = false;
      aura.toast(field.dataset.denied, { bad: true });
    }
    aura.setting("sounds", JSON.stringify({ ...settings(), [field.name]: field.type === "checkbox" ? field.checked : Number(field.value) }));
    if (field.name === "volume") play("done");
  },
};
