// Sending a segmentation through the server, which stores it as a label and in the archive, or says why not.

import { CONFIRMED } from "./constants.js";
import { sortForExport, writeNrrd } from "./planes.js";
import { markSaved, originOf, strokesIn } from "./segmentations.js";
import { Refusal, annotator, ask, tell } from "./server.js";

const UNCHANGED = 409;
const dataSource = () => extensionManager.getActiveDataSource()[0];
const labelmapOf = (id) => services.segmentationService.getSegmentation(id).representationData.Labelmap;
let isSaving = false;

/** The Save button. A model's segmentation goes as a label map, of which the server writes a coded SEG. */
export function saveActive() {
  const { segmentationService, viewportGridService } = services;
  const segmentation = segmentationService.getActiveSegmentation(viewportGridService.getActiveViewportId());
  if (!segmentation) return tell("There is nothing to save: run a model first.", "error");
  const { segmentationId } = segmentation;
  if (!originOf(segmentationId)) return commandsManager.run("storeSegmentation", { segmentationId });
  return told(segmentationId, (confirmed) => sendMap(segmentation, confirmed));
}

/** Mends the commands behind the menu's Export DICOM SEG and Download DICOM SEG. */
export function mendExports() {
  for (const name of ["storeSegmentation", "downloadSegmentation"]) {
    const command = commandsManager.getCommand(name, "SEGMENTATION");
    const stock = (command.stock ??= command.commandFn);
    command.commandFn = ({ segmentationId }) => {
      Object.assign(labelmapOf(segmentationId), sortForExport(labelmapOf(segmentationId)));
      // The command takes a refusal for a crash, so after one it is left waiting.
      const dicom = async (dataset) =>
        (await told(segmentationId, (confirmed) => sendSeg(dataset, confirmed))) || new Promise(() => {});
      return stock({ segmentationId, dataSource: { getConfig: () => dataSource().getConfig(), store: { dicom } } });
    };
  }
}

/** Whether it was saved. The painting stays as it is either way. */
async function told(segmentationId, send) {
  if (isSaving) return false;
  isSaving = true;
  tell("Saving…");
  const strokes = strokesIn(segmentationId);
  const ifVouchedFor = (reason) => {
    if (!confirm(`${reason} Have you checked it, and is it right as it is?`)) throw new Error("Not saved.");
    return send(true);
  };
  try {
    // One that was loaded from the archive may be any tool's automatic result, which the server cannot know.
    const labels = await (originOf(segmentationId) || strokes
      ? send(false).catch((error) => (error.status === UNCHANGED ? ifVouchedFor(error.message) : Promise.reject(error)))
      : ifVouchedFor("Nothing was painted."));
    markSaved(segmentationId, strokes);
    tell(
      labels ? `Saved: ${labels}.` : "Saved to the archive. It is no label, as no segment has our names.",
      "success",
    );
    return true;
  } catch (error) {
    tell(error.message, "error");
    return false;
  } finally {
    isSaving = false;
  }
}

async function sendMap({ segmentationId, segments }, confirmed) {
  const { model, series, grid } = originOf(segmentationId),
    tag = model.replace("_mask", "");
  const length = Math.max(0, ...Object.keys(segments)),
    label_info = Array.from({ length }, (_, at) => ({ name: segments[at + 1]?.label ?? "background" }));
  const path = `/datastore/label?${new URLSearchParams({ image: series.SeriesInstanceUID, tag })}`,
    label = await writeNrrd(labelmapOf(segmentationId).imageIds, grid);
  const { version, state } = (await (await ask("PUT", path, { label_info, confirmed }, { label })).json()).stored[tag];
  return `${tag}, version ${version}, ${state}`;
}

async function sendSeg(dataset, confirmed) {
  // A person is saving it, whatever it was loaded from.
  for (const segment of dataset.SegmentSequence) segment.SegmentAlgorithmType = "MANUAL";
  dataset.SpecificCharacterSet = "ISO_IR 192";
  dataset.ContentCreatorName = annotator().replace(/[\\^=]/g, " ");
  if (confirmed) dataset.ContentDescription = CONFIRMED;
  const request = new XMLHttpRequest();
  try {
    await dataSource().store.dicom(dataset, request);
  } catch (error) {
    throw request.readyState === XMLHttpRequest.DONE ? new Refusal(request.status, request.response) : error;
  }
  return request.getResponseHeader("X-Labels");
}
