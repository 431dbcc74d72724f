// The reader's page: one scan, from the page itself in a report and otherwise from the server.

import { AxialView } from "ribvert/axial.js";
import { CageView } from "ribvert/cage.js";
import { CurvedView } from "ribvert/curved.js";
import { byId, fill, html } from "ribvert/dom.js";
import { unsaved } from "ribvert/draft.js";
import { Editor } from "ribvert/editor.js";
import { showLists } from "ribvert/lists.js";
import { keepPainted } from "ribvert/painter.js";
import { Raycaster } from "ribvert/raycast.js";
import { Refusal, ask } from "ribvert/server.js";
import { SpineView } from "ribvert/spine.js";
import { State } from "ribvert/state.js";
import { SectionView, StraightView, UnfoldedView } from "ribvert/straight.js";
import { showValidation } from "ribvert/validation.js";
import { unpackScan, unpackSkeleton } from "ribvert/volume.js";

/** @typedef {import("ribvert/view.js").View} View */

const STUB_MM = 150; // where no rib's course is longer, the scan is one of the spine

async function start() {
  const embedded = JSON.parse(byId("embedded").textContent),
    image = embedded?.name ?? new URLSearchParams(location.search).get("image") ?? "";
  byId("embedded").remove();
  document.title = `${image} · ribvert`;
  document.body.classList.toggle("is-served", !embedded);
  fill(byId("name"), image);
  /** @type {Opened & {voxels: PackedVoxels}} */
  const { voxels, ...opened } =
    embedded ?? (await ask("POST", "review/open", { image, key: unsaved(image).key ?? "" }));
  if (opened.title) fill(byId("name"), opened.title);
  showValidation(opened);
  const [volume, skeleton] = await Promise.all([
    unpackScan(voxels),
    voxels.skeleton && unpackSkeleton(voxels.skeleton),
  ]);
  const state = new State(opened, volume, Object.values(voxels.windows)[0]);
  const views = viewsOf(state, skeleton && voxels.skeleton && new Raycaster(volume, skeleton, voxels.skeleton));
  showLists(state);
  showToolbar(state, views, voxels);
  keepPainted(state, views);
  listenToKeys(state, views, embedded ? null : new Editor(state));
  byId("loading").remove();
  /** @type {HTMLElement} */ (document.querySelector("main")).hidden = false;

  state.begin();
}

/** Those that the scan and its findings allow. @param {State} state @param {Raycaster | null} raycaster */
function viewsOf(state, raycaster) {
  const { volume, courses, reading } = state;
  const views = [
    ...(volume.isPicture ? [] : [new AxialView(state)]),
    ...(courses.length ? [StraightView, SectionView, CurvedView, UnfoldedView].map((Kind) => new Kind(state)) : []),
    ...(reading.headlines.vertebrae ? [new SpineView(state)] : []),
    ...(raycaster ? [new CageView(state, raycaster)] : []),
  ];
  const chest = courses.every((course) => course.length < STUB_MM) ? "chest stubs" : "chest";
  byId("views").className = courses.length ? chest : views.length > 1 ? "column" : "single";
  fill(byId("views"), ...views.map((view) => view.element));
  return views;
}

/** @param {State} state @param {View[]} views @param {PackedVoxels} voxels */
function showToolbar(state, views, { windows, qualities: [near, far], isCt, isReduced, skeleton }) {
  const presets = Object.entries(windows).map(([name, window]) => ({
    window,
    button: html("button", { click: () => state.update({ window }) }, name),
  }));
  fill(byId("presets"), ...presets.map(({ button }) => button));
  byId("turning").hidden = !state.courses.length;
  byId("angle").addEventListener("input", () => state.update({ angle: byId("angle").valueAsNumber }));
  byId("angle").addEventListener("pointerup", () => byId("angle").blur());
  byId("toggle-marks").addEventListener("click", () =>
    byId("toggle-marks").setAttribute("aria-pressed", !document.body.classList.toggle("no-marks")),
  );
  byId("reset").addEventListener("click", () => {
    views.forEach((view) => view.reset());
    state.update({ angle: 0, window: presets[0].window });
  });
  byId("show-help").addEventListener("click", () => byId("help").showModal());
  fill(
    byId("fidelity"),
    `These pictures have 256 grey levels and lossy compression: JPEG quality ${near}${skeleton ? ` near bone and ${far} elsewhere` : ""}. `,
    isReduced && "This scan is too large for a browser, so neighbouring voxels are averaged. ",
    isCt && "The volume rendering leaves out all but the ribs, spine and sternum. ",
    "Check anything subtle in the original scan.",
  );
  byId("caveats").append(" Pictures are lossy.");
  state.addEventListener("change", () => {
    const { cursor, angle, window, volume, opened } = state;
    for (const preset of presets) preset.button.setAttribute("aria-pressed", preset.window === window);
    byId("angle").value = angle;
    fill(byId("position"), !volume.isPicture && `LPS ${cursor.map((at) => at.toFixed(1)).join(", ")} ${opened.units}`);
  });
}

/** @param {State} state @param {View[]} views @param {Editor | null} editor */
function listenToKeys(state, views, editor) {
  const axial = views.find((view) => view instanceof AxialView);
  /** @type {Record<string, () => void>} */
  const keys = {
    arrowdown: () => state.step(1),
    arrowright: () => state.step(1),
    arrowup: () => state.step(-1),
    arrowleft: () => state.step(-1),
    pagedown: () => axial?.scroll(1),
    pageup: () => axial?.scroll(-1),
    escape: () => document.querySelector(".enlarged")?.classList.remove("enlarged"),
    m: () => byId("toggle-marks").click(),
    ...(editor && {
      a: () => editor.decide("accepted"),
      r: () => editor.decide("rejected"),
      "ctrl+z": () => editor.draft.undo(),
      "ctrl+s": () => editor.draft.save(),
    }),
  };
  addEventListener("keydown", (event) => {
    const name = `${event.ctrlKey || event.metaKey ? "ctrl+" : ""}${event.key?.toLowerCase()}`;
    const isTyping = /** @type {Element} */ (event.target).matches("input, select") && name !== "ctrl+s";
    if (!keys[name] || isTyping || event.altKey || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    keys[name]();
  });
}

start().catch((error) => {
  fill(byId("loading"), `This scan cannot be shown. ${error.message}`);
  byId("loading").className = "error";
  if (!(error instanceof Refusal)) throw error;
});
