// The models, the gestures with their probabilities, the events, and any problem.

import { $, element, percent } from "./dom.js";
import { animationOf, wordsFor } from "./gestures.js";
import { card, state, watch } from "./state.js";

const shownEvents = new WeakMap();

function showModels({ cards, model }) {
  $("model").replaceChildren(...cards.map(({ name }) => new Option(name, name, false, name === model)));
}

function showGestures() {
  $("bars").replaceChildren(...(card()?.labels ?? []).map((label) => element(
    "div",
    {},
    animationOf(label),
    element("b", { textContent: label }),
    element("span", { className: "value" }),
    element("small", { textContent: wordsFor(label) }),
    element("span", { className: "bar" }),
  )));
}

function showProbabilities({ probabilities }) {
  const values = new Map(Object.entries(probabilities)), top = Math.max(...values.values());
  card()?.labels.forEach((label, index) => {
    const row = $("bars").children[index], value = values.get(label);
    row.classList.toggle("top", value === top);
    row.style.setProperty("--share", value ?? 0);
    row.querySelector(".value").textContent = value === undefined ? "" : percent(value);
  });
}

// Each keeps its element, so that a screen reader hears only the new one.
function showEvents({ events }) {
  for (const event of events.filter((event) => !shownEvents.has(event))) {
    const detail = ` ${percent(event.confidence)}, at ${event.end_s.toFixed(1)} s`;
    shownEvents.set(event, element("li", {}, element("b", { textContent: event.label }), detail));
    $("events").prepend(shownEvents.get(event));
  }
  while ($("events").children.length > events.length) $("events").lastChild.remove();
}

export function showResults() {
  watch(({ cards, model }) => [cards, model], showModels);
  watch(() => [card()], showGestures);
  watch(({ probabilities }) => [probabilities, card()], showProbabilities);
  watch(({ events }) => [events], showEvents);
  watch(({ service, key }) => [service === "locked" || Boolean(key)], () => {
    $("key-field").hidden = state.service !== "locked" && !state.key;
  });
  watch(({ problem, serviceProblem }) => [serviceProblem || problem], ({ problem, serviceProblem }) => {
    $("problem").textContent = serviceProblem || problem;
    $("problem").hidden = !$("problem").textContent;
  });
}
