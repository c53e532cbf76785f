// Calls to the gateway, and keeping its list of models current.

import { state, update, watch } from "./state.js";

const POLL_MS = 2000, PATIENCE_MS = 4000;
export const UNREACHABLE = "The service is not answering. Is it running? This page keeps trying.";

class KeyError extends Error {}

export async function call(path, options) {
  const { key } = state;
  if (/[^ -~]/.test(key)) {
    throw new KeyError("That key has a character that no key has, such as a curly quote. Paste it without.");
  }
  let response, answer;
  try {
    response = await fetch(path, { ...options, headers: key ? { Authorization: `Bearer ${key}` } : {} });
    answer = await response.json();
  } catch {
    throw new Error(UNREACHABLE);
  }
  if (response.status === 401) {
    throw new KeyError(key ? "That key was not accepted. Check it, and try again." : "This service needs an API key.");
  }
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

async function listModels(signal) {
  try {
    const listing = await call("v1/models", { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]) });
    if (!listing.models.length) throw new Error("The service has no model to serve. Its log says why.");
    const names = listing.models.map(({ name }) => name);
    const same = JSON.stringify(listing.models) === JSON.stringify(state.cards);
    return {
      service: "ready",
      serviceProblem: "",
      cards: same ? state.cards : listing.models,
      model: [state.model, listing.default, ...names].find((name) => names.includes(name)),
    };
  } catch (error) {
    return { service: error instanceof KeyError ? "locked" : "down", serviceProblem: error.message };
  }
}

export function followService() {
  let polling;
  watch(({ key }) => [key], async () => {
    polling?.abort();
    const { signal } = (polling = new AbortController());
    while (!signal.aborted) {
      const changes = await listModels(signal);
      if (signal.aborted) return;
      update(changes);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
  });
}
