// One segmentation for each model and series. The stock panel has one for all, and copies bytes blind to their place.

import { COLOURS } from "./constants.js";
import { fill, readNrrd } from "./planes.js";

const SPARE = 6; // empty segments beside the painted ones: more fractures, or one more vertebra each way
const BONE = { window: 1800, level: 400 };
/** By segmentation: its strokes, and how many of them were saved. */
const strokes = new Map(),
  saved = new Map(),
  shown = new Map();
let runs = 0;

export const strokesIn = (id) => strokes.get(id) ?? 0;
const hasUnsaved = (id) => strokesIn(id) > (saved.get(id) ?? 0) && services.segmentationService.getSegmentation(id);
const anyUnsaved = () => [...strokes.keys()].some(hasUnsaved);

addEventListener("beforeunload", (event) => anyUnsaved() && event.preventDefault());
addEventListener(
  "click",
  (event) =>
    event.target.closest("[data-cy=return-to-work-list]") &&
    anyUnsaved() &&
    !confirm("Leave without saving your changes?") &&
    event.stopPropagation(),
  true,
);

export function activeSeries() {
  const { viewports, activeViewportId } = services.viewportGridService.getState();
  const own = services.displaySetService.getDisplaySetByUID(viewports.get(activeViewportId).displaySetInstanceUIDs[0]);
  return own.isOverlayDisplaySet
    ? services.displaySetService.getDisplaySetByUID(own.referencedDisplaySetInstanceUID)
    : own;
}

const idOf = (model, series) => [...shown].find(([, own]) => own.model === model && own.series === series)?.[0];
export const isUnsaved = (model, series) => hasUnsaved(idOf(model, series));
export const markSaved = (id, count) => saved.set(id, count);
export const originOf = (id) => shown.get(id);

/** `labels` are the model's values by name, and `file` its NRRD. */
export async function show(model, labels, series, file) {
  const { segmentationService, viewportGridService } = services,
    { grid, voxels } = await readNrrd(file),
    old = idOf(model, series),
    segmentationId = `${model}-${++runs}`;
  await segmentationService.createLabelmapForDisplaySet(series, { segmentationId, label: model });
  const segmentation = segmentationService.getSegmentation(segmentationId);
  const centres = fill(segmentation.representationData.Labelmap.imageIds, grid, voxels, model === "vertebrae_mask");
  const painted = [...centres.keys()],
    [low, high] = painted.length ? [Math.min(...painted), Math.max(...painted)] : [0, 0];
  const first = model === "vertebrae_mask" ? (painted[painted.length >> 1] ?? 1) : low || 1;
  const listed = Object.entries(labels).filter(
    ([, at]) => model === "ribs" || (at >= low - SPARE && at <= high + SPARE),
  );
  const segment = ([label, segmentIndex]) => [
    segmentIndex,
    {
      segmentIndex,
      label,
      active: segmentIndex === first,
      locked: false,
      cachedStats: { center: centres.get(segmentIndex) },
    },
  ];
  segmentationService.addOrUpdateSegmentation({ segmentationId, segments: Object.fromEntries(listed.map(segment)) });
  if (old && segmentationService.getSegmentation(old)) segmentationService.remove(old);
  shown.delete(old);
  // One table of colours for all viewports. Setting them one by one redraws the panel each time.
  const colours = [[0, 0, 0, 0], ...Object.keys(labels).map((label) => [...COLOURS[label], 255])];
  const table = cornerstoneTools.segmentation.state.addColorLUT(colours);
  for (const [viewportId, { displaySetInstanceUIDs }] of viewportGridService.getState().viewports) {
    if (displaySetInstanceUIDs?.[0] !== series.displaySetInstanceUID) continue;
    await segmentationService.addSegmentationRepresentation(viewportId, { segmentationId, type: "Labelmap" });
    cornerstoneTools.segmentation.config.color.setColorLUT(viewportId, segmentationId, table);
    segmentationService.setActiveSegmentation(viewportId, segmentationId);
    if (series.Modality === "CT" && runs === 1) commandsManager.run("setViewportWindowLevel", { viewportId, ...BONE });
  }
  segmentationService.setActiveSegment(segmentationId, first);
  if (model !== "ribs") segmentationService.jumpToSegmentCenter(segmentationId, first, undefined, 0, false);
  shown.set(segmentationId, { model, series, grid });
}

function countStroke({ detail: { segmentationId, modifiedSlicesToUse } }) {
  if (modifiedSlicesToUse) strokes.set(segmentationId, strokesIn(segmentationId) + 1);
}

export function watchPainting() {
  cornerstone.eventTarget.addEventListener(cornerstoneTools.Enums.Events.SEGMENTATION_DATA_MODIFIED, countStroke);
}
