// Sending a segmentation to the archive through the server, which takes it as a label or says why not.

import { CONFIRMED } from "./constants.js";
import { markSaved, originOf } from "./segmentations.js";
import { Refusal, annotator, ask, tell } from "./server.js";

const UNCHANGED = 409;
const dataSource = () => extensionManager.getActiveDataSource()[0];
const active = () =>
  services.segmentationService.getActiveSegmentation(services.viewportGridService.getActiveViewportId());
let isSaving = false;

/** For the menu's Export DICOM SEG, which takes a failure for a crash. So after one it is left waiting. */
export const storingSource = () => ({
  getConfig: () => dataSource().getConfig(),
  store: { dicom: (dataset) => new Promise((done) => told(() => store(dataset, active())).then((ok) => ok && done())) },
});

export function saveActive() {
  return told(async () => {
    const segmentation = active();
    if (!segmentation) throw new Error("There is nothing to save: run a model first.");
    const { segmentationId, label, representationData } = segmentation;
    const isPainted = (id) => cornerstone.cache.getImage(id).getPixelData().some(Boolean);
    if (!representationData.Labelmap.imageIds.some(isPainted)) return saveEmpty(segmentationId);
    const options = { SeriesDescription: `${label.replace("_mask", "")}, corrected` };
    return store(commandsManager.runCommand("generateSegmentation", { segmentationId, options }).dataset, segmentation);
  });
}

/** Whether it was saved. The painting stays as it is either way. */
async function told(save) {
  if (isSaving) return false;
  isSaving = true;
  tell("Saving…");
  await new Promise((shown) => setTimeout(shown, 50));
  try {
    const words = await save();
    tell(words || "Not saved.", words ? "success" : "warning");
    return Boolean(words);
  } catch (error) {
    tell(error.message, "error");
    return false;
  } finally {
    isSaving = false;
  }
}

async function store(dataset, segmentation) {
  // A person is saving it, whatever it was loaded from.
  for (const segment of dataset.SegmentSequence) segment.SegmentAlgorithmType = "MANUAL";
  dataset.SpecificCharacterSet = "ISO_IR 192";
  dataset.ContentCreatorName = annotator().replace(/[\\^=]/g, " ");
  const request = new XMLHttpRequest();
  try {
    await dataSource().store.dicom(dataset, request);
  } catch (error) {
    if (request.readyState !== XMLHttpRequest.DONE) throw error;
    const refusal = new Refusal(request.status, request.response);
    if (refusal.status !== UNCHANGED) throw refusal;
    if (!confirm(`${refusal.message} Have you checked it, and is it right as it is?`)) return "";
    return store(Object.assign(dataset, { ContentDescription: CONFIRMED }), segmentation);
  }
  markSaved(segmentation?.segmentationId);
  const labels = request.getResponseHeader("X-Labels");
  return labels ? `Saved: ${labels}.` : "Saved to the archive. It is no label, as no segment has one of our names.";
}

/** A SEG cannot be empty. */
async function saveEmpty(segmentationId) {
  const { model, series } = originOf(segmentationId) ?? {};
  if (model !== "fractures_mask") throw new Error("There is nothing to save: no segment is painted.");
  if (!confirm("Nothing is painted. Have you checked the ribs, and found no fracture?")) return "";
  const path = `/datastore/label?${new URLSearchParams({ image: series.SeriesInstanceUID, tag: "fractures" })}`;
  const reply = await ask("PUT", path, {}, { label: new File(['{"markups": []}'], "label.json") });
  markSaved(segmentationId);
  return `Saved: fractures, version ${(await reply.json()).stored.fractures.version}, with no boxes.`;
}
