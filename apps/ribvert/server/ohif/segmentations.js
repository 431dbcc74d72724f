// One segmentation for each model and series. The stock panel has one for all, and copies bytes blind to their place.

import { COLOURS } from "./constants.js";

const SPARE = 6; // empty segments beside the painted ones: more fractures, or one more vertebra each way
const BONE = { window: 1800, level: 400 };
const unsaved = new Set(),
  shown = new Map();
let runs = 0;

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

export function activeSeries() {
  const { viewports, activeViewportId } = services.viewportGridService.getState();
  const own = services.displaySetService.getDisplaySetByUID(viewports.get(activeViewportId).displaySetInstanceUIDs[0]);
  return own.isOverlayDisplaySet
    ? services.displaySetService.getDisplaySetByUID(own.referencedDisplaySetInstanceUID)
    : own;
}

const idOf = (model, series) => [...shown].find(([, own]) => own.model === model && own.series === series)?.[0];
export const isUnsaved = (model, series) => unsaved.has(idOf(model, series));
export const markSaved = (id) => unsaved.delete(id);
export const originOf = (id) => shown.get(id);

/** `labels` are the model's values by name, and `file` its NRRD. */
export async function show(model, labels, series, file) {
  const { segmentationService, viewportGridService } = services,
    map = await readNrrd(file),
    old = idOf(model, series),
    segmentationId = `${model}-${++runs}`;
  if (!shown.size) watchPainting();
  await segmentationService.createLabelmapForDisplaySet(series, { segmentationId, label: model });
  const segmentation = segmentationService.getSegmentation(segmentationId);
  const centres = fill(segmentation.representationData.Labelmap.imageIds, map, model === "vertebrae_mask");
  const painted = [...centres.keys()],
    [low, high] = painted.length ? [Math.min(...painted), Math.max(...painted)] : [0, 0];
  const listed = Object.entries(labels).filter(
    ([, at]) => model === "ribs" || (at >= low - SPARE && at <= high + SPARE),
  );
  const segment = ([label, segmentIndex]) => [
    segmentIndex,
    { segmentIndex, label, active: segmentIndex === (low || 1), locked: false, cachedStats: centres.get(segmentIndex) },
  ];
  segmentationService.addOrUpdateSegmentation({ segmentationId, segments: Object.fromEntries(listed.map(segment)) });
  if (old && segmentationService.getSegmentation(old)) segmentationService.remove(old);
  unsaved.delete(old);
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
  segmentationService.setActiveSegment(segmentationId, low || 1);
  shown.set(segmentationId, { model, series });
}

function watchPainting() {
  cornerstone.eventTarget.addEventListener(
    cornerstoneTools.Enums.Events.SEGMENTATION_DATA_MODIFIED,
    ({ detail }) =>
      detail.modifiedSlicesToUse && shown.has(detail.segmentationId) && unsaved.add(detail.segmentationId),
  );
}

/** As the server writes it: 8 bits, compressed, in LPS. */
async function readNrrd(file) {
  const [header] = (await file.slice(0, 4096).text()).split("\n\n");
  const numbers = (key) =>
    header
      .match(`\n${key}: (.*)`)[1]
      .match(/[-+.\de]+/g)
      .map(Number);
  const stream = file
    .slice(header.length + 2)
    .stream()
    .pipeThrough(new DecompressionStream("gzip"));
  const steps = numbers("space directions");
  return {
    sizes: numbers("sizes"),
    origin: numbers("space origin"),
    axes: [0, 3, 6].map((at) => steps.slice(at, at + 3)),
    voxels: new Uint8Array(await new Response(stream).arrayBuffer()),
  };
}

const dot = (one, other) => one.reduce((sum, value, axis) => sum + value * other[axis], 0);
const cross = ([a, b, c], [d, e, f]) => [b * f - c * e, c * d - a * f, a * e - b * d];

/**
 * Gives each image the plane at its own position, and returns a place in each segment, to which a click on it jumps.
 * With `everyPlane`, those that were interpolated for missing slices go to the nearest image too.
 */
function fill(imageIds, { sizes: [columns, rows, planes], origin, axes, voxels }, everyPlane) {
  const normal = cross(axes[0], axes[1]),
    area = columns * rows;
  const images = imageIds.flatMap((id) => {
    const image = cornerstone.cache.getImage(id),
      { imagePositionPatient, rowCosines } = cornerstone.metaData.get("imagePlaneModule", image.referencedImageId);
    const isParallel = dot([...rowCosines], axes[0]) > 0.999 * Math.hypot(...axes[0]);
    const at = (dot([...imagePositionPatient], normal) - dot(origin, normal)) / dot(axes[2], normal);
    return isParallel && image.columns === columns && image.rows === rows ? [{ pixels: image.getPixelData(), at }] : [];
  });
  if (!images.length) throw new Error("The series has several stacks of slices, and the result is for another one.");
  const found = new Map();
  for (let plane = 0; plane < planes; plane++) {
    const nearest = Math.min(...images.map(({ at }) => Math.abs(at - plane))),
      own = images.filter(({ at }) => Math.round(at) === plane || (everyPlane && Math.abs(at - plane) === nearest));
    for (let at = 0, start = plane * area; at < area; at++) {
      const value = voxels[start + at];
      if (!value) continue;
      for (const { pixels } of own) pixels[at] = value;
      if (!found.has(value)) found.set(value, []);
      found.get(value).push(start + at);
    }
  }
  const place = (own) => {
    const index = (at) => [at % columns, Math.floor(at / columns) % rows, Math.floor(at / area)];
    const [first, middle, last] = [0, own.length >> 1, own.length - 1].map((at) => index(own[at]));
    // A block's middle lies between its corners. A rib's may lie in the lung.
    const between = first.map((value, axis) => Math.round((value + last[axis]) / 2));
    const image = voxels[dot(between, [1, columns, area])] === voxels[own[0]] ? between : middle;
    return {
      center: {
        image,
        world: origin.map(
          (value, axis) =>
            value +
            dot(
              image,
              axes.map((one) => one[axis]),
            ),
        ),
      },
    };
  };
  return new Map([...found].map(([value, own]) => [value, place(own)]));
}
