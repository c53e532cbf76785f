// Everything that the page shows. Change it only through `update`.

export const state = {
  // "loading", "ready", "locked" (it wants a key) or "down", and why.
  service: "loading",
  serviceProblem: "",
  cards: [],
  model: "",
  key: sessionStorage.getItem("key") ?? "",
  mirrored: false,
  rotate: 0,
  // One of: { kind: "none" }, { kind: "opening" }, { kind: "camera", stream, since },
  // { kind: "clip", file, url }.
  source: { kind: "none" },
  // The rest of these belong to the source, and are cleared when it changes.
  busy: false,
  probabilities: {},
  hands: [],
  events: [],
  problem: "",
  // "", a number to count down, or "recording".
  recording: "",
  takes: [],
  takesAreStored: true,
};

const watchers = [];

export const card = () => state.cards.find(({ name }) => name === state.model);

// Calls `react` now, and whenever any of the values that `pick` lists has changed.
export function watch(pick, react) {
  watchers.push({ pick, react, seen: null });
  update({});
}

export function update(changes) {
  Object.assign(state, changes);
  for (const watcher of watchers) {
    const values = watcher.pick(state);
    if (watcher.seen?.every((value, index) => value === values[index])) continue;
    watcher.seen = values;
    watcher.react(state);
  }
}

// For event handlers: a failure is shown, in place of the last.
export const reporting = (action) => async (...args) => {
  update({ problem: "" });
  try {
    await action(...args);
  } catch (error) {
    update({ problem: error.message });
  }
};
