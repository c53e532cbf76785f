// The recorded takes, and the commands that make a model of them.

import { $, element } from "./dom.js";
import { reporting, watch } from "./state.js";
import { removeTakes } from "./takes.js";

const tiles = new Map();

function tileOf(take) {
  const video = element("video", { src: URL.createObjectURL(take.blob), muted: true, playsInline: true });
  const play = element("button", { className: "play", ariaLabel: `Watch a take of ${take.label}` }, video);
  const remove = element("button", { className: "remove", ariaLabel: `Remove a take of ${take.label}` }, "×");
  play.onclick = () => (video.paused ? video.play() : video.pause());
  remove.onclick = reporting(() => {
    $("record").focus();
    return removeTakes([take]);
  });
  return element("figure", {}, play, remove, element("figcaption", { textContent: take.label }));
}

function showTiles({ takes }) {
  for (const [take, tile] of tiles) {
    if (takes.includes(take)) continue;
    URL.revokeObjectURL(tile.querySelector("video").src);
    tile.remove();
    tiles.delete(take);
  }
  for (const take of takes.filter((take) => !tiles.has(take))) {
    tiles.set(take, tileOf(take));
    $("takes").prepend(tiles.get(take));
  }
  const groups = [...Map.groupBy(takes, ({ label }) => label)];
  $("recorded").textContent = groups.map(([label, own]) => `${label}: ${own.length}`).join(", ");
  $("next").hidden = !takes.length;
}

function showCommands({ model }) {
  $("commands").textContent = [
    "make install && source .venv/bin/activate",
    `gestured train --from ${model || "hands"} --data my-clips.zip`,
    "gestured export runs/my-clips --name mine",
  ].join("\n");
}

export function showTakes() {
  watch(({ takes }) => [takes], showTiles);
  watch(({ model }) => [model], showCommands);
  // A disabled button would lose the focus, and Enter would not record again.
  watch(({ recording }) => [recording], ({ recording }) => ($("record").ariaDisabled = Boolean(recording)));
}
