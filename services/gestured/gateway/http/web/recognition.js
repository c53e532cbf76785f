// Recognises the source with the chosen settings. When any of them changes, it starts again.

import { $ } from "./dom.js";
import { recognise } from "./live.js";
import { UNREACHABLE, call } from "./service.js";
import { card, state, update, watch } from "./state.js";

const MOST_LIVE_EVENTS = 200;
const NO_ANSWER = { probabilities: {}, hands: [] };
const PICTURE_FAULTS = {
  STATE_BLACK: "The picture is black. Is the camera covered?",
  STATE_FROZEN: "The picture has frozen.",
};

async function classify({ source, model, mirrored, rotate }, signal) {
  const query = new URLSearchParams({ model, version: card().version, mirrored, rotate });
  const post = (route) => call(`v1/${route}?${query}`, { method: "POST", body: source.file, signal });
  const show = (changes) => signal.aborted || update(changes);
  update({ busy: true, events: [] });
  try {
    show({ probabilities: (await post("classify")).probabilities });
    if (card().none_label) show({ events: (await post("detect")).events });
  } catch (error) {
    show({ problem: error.message });
  }
  show({ busy: false });
}

function listen({ source, key, mirrored, rotate }, signal) {
  const { labels } = card();
  let isInterrupted = false;
  recognise($("video"), card(), { key, mirrored, rotate, since: source.since, signal }, (message) => {
    const { probabilities, hands, event, picture, error, lost } = message;
    if (error || lost) {
      isInterrupted = true;
      update({ ...NO_ANSWER, problem: error?.detail ?? UNREACHABLE });
    } else if (probabilities) {
      update({ probabilities: Object.fromEntries(labels.map((label, at) => [label, probabilities.values[at]])) });
      if (isInterrupted) update({ problem: "" });
      isInterrupted = false;
    } else if (hands) update({ hands: hands.hands });
    else if (event) update({ events: [...state.events.slice(1 - MOST_LIVE_EVENTS), event] });
    else if (picture) update({ problem: PICTURE_FAULTS[picture.state] ?? "" });
  });
}

export function followSource() {
  let running;
  const settings = ({ source, service, key, mirrored, rotate }) =>
    [source, service, key, mirrored, rotate, card()?.name, card()?.version];
  watch(settings, () => {
    running?.abort();
    running = new AbortController();
    update({ ...NO_ANSWER, busy: false, problem: "" });
    if (state.service !== "ready") return;
    if (state.source.kind === "clip") classify(state, running.signal);
    if (state.source.kind === "camera") listen(state, running.signal);
  });
}
