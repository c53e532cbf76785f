// Controls change the state. The views and the recogniser follow it.

import { $ } from "./dom.js";
import { followSource } from "./recognition.js";
import { showResults } from "./results-view.js";
import { followService } from "./service.js";
import { openCamera, openClip, turnOff } from "./source.js";
import { showStage } from "./stage-view.js";
import { reporting, state, update } from "./state.js";
import { showTakes } from "./takes-view.js";
import { download, loadTakes, record, removeTakes } from "./takes.js";

function useKey() {
  sessionStorage.setItem("key", $("key").value.trim());
  update({ key: $("key").value.trim() });
}

$("key").value = state.key;
$("key").onchange = useKey;
$("key-field").onsubmit = (event) => {
  event.preventDefault();
  useKey();
};
$("model").onchange = ({ target }) => update({ model: target.value });
$("mirrored").onchange = ({ target }) => update({ mirrored: target.checked });
$("rotate").onchange = ({ target }) => update({ rotate: Number(target.value) });

$("camera").onclick = reporting(() => {
  if (state.source.kind === "camera") turnOff();
  else if (state.source.kind !== "opening") return openCamera();
});
$("choose").onclick = () => $("file").click();
$("file").onchange = ({ target }) => {
  if (target.files[0]) openClip(target.files[0]);
  target.value = ""; // or choosing the same file again would be no change
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = reporting((event) => {
  event.preventDefault();
  const { items, files } = event.dataTransfer;
  if (items[0]?.webkitGetAsEntry()?.isDirectory) throw new Error("That is a folder. Drop one clip, or a zip of frames.");
  if (files[0]) openClip(files[0]);
});

$("recorder").onsubmit = reporting((event) => {
  event.preventDefault();
  if (!state.recording) return record($("label").value);
});
$("download").onclick = reporting(download);
$("clear").onclick = reporting(() => confirm("Remove every take?") && removeTakes(state.takes));
window.onbeforeunload = (event) => {
  if (state.takes.length && !state.takesAreStored) event.preventDefault();
};

// Some browsers restore a form's values on reload.
update({ mirrored: $("mirrored").checked, rotate: Number($("rotate").value) });
showStage();
showResults();
showTakes();
followSource();
followService();
loadTakes();
