// The front page: every scan's state in each task, uploads and training.

import { byId, fill, html, say } from "ribvert/dom.js";
import { labelState } from "ribvert/label.js";
import { address, ask, rememberReader } from "ribvert/server.js";
import { showTraining } from "ribvert/training.js";
import { showValidation } from "ribvert/validation.js";

const PAGE_ROWS = 100;
const REFRESH_MS = 3000;
/** @type {Record<string, string>} */
const STATES = { waiting: "Not analysed yet", unsuited: "Not suited", analysed: "Model's result" };
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

const titleOf = (/** @type {ListedScan} */ scan) => scan.series?.title ?? scan.name;

/** @type {ListedScan[]} */
let scans = [];
let rows = PAGE_ROWS;
let listed = "";

async function refresh() {
  const worklist = await ask("GET", "worklist/");
  if (listed === (listed = JSON.stringify(worklist))) return;
  scans = worklist.scans;
  fill(byId("notice"), worklist.notice);
  showValidation(worklist);
  showScans();
}

function showScans() {
  const [text, states] = [byId("search").value.trim().toLowerCase(), byId("filter").value.split(" ")];
  /** @param {ListedScan} scan */
  const doubt = (scan) =>
    byId("order").value === "doubt" ? Math.max(...Object.values(scan.tasks).map((own) => own.doubt ?? -1)) : 0;
  const matching = scans
    .filter((scan) => `${titleOf(scan)} ${scan.name}`.toLowerCase().includes(text))
    .filter(({ tasks }) => !states[0] || Object.values(tasks).some((own) => states.includes(own.state)))
    .sort((one, other) => doubt(other) - doubt(one) || byName(titleOf(one), titleOf(other)));
  fill(byId("scans").tBodies[0], ...matching.slice(0, rows).map(row));
  fill(
    byId("count"),
    scans.length ? `${matching.length} of ${scans.length} scans` : "The studies folder has no scans yet.",
  );
  byId("more").hidden = matching.length <= rows;
}

/** @param {ListedScan} scan */
function row(scan) {
  const { name, series, tasks } = scan;
  const cells = Object.entries(tasks).map(([task, { state, found, doubt, reason, label }]) =>
    html(
      "td",
      { "data-task": task },
      found && html("p", { class: "found" }, found),
      label ? labelState(name, task, label, refresh) : html("span", { class: `state faint ${state}` }, STATES[state]),
      doubt !== undefined && html("span", { class: "doubt faint" }, ` · doubt ${doubt.toFixed(2)}`),
      reason && html("p", { class: "reason", title: reason }, reason),
    ),
  );
  const ohif = series && address("ohif/monai-label", { series: name, StudyInstanceUIDs: series.study });
  const links = [
    html("a", { href: address("review/", { image: name }) }, titleOf(scan)),
    ohif && html("p", {}, html("a", { href: ohif }, "Open in OHIF")),
  ];
  return html("tr", {}, html("td", {}, ...links), ...cells);
}

/** One that is refused does not stop the rest. @param {File[]} files */
async function upload(files) {
  const lines = [];
  let hasFailed = false;
  for (const file of files) {
    say([...lines, `Uploading ${file.name}…`].join("\n"));
    const form = new FormData();
    form.append("file", file);
    form.append("params", JSON.stringify({ rename: true }));
    try {
      lines.push(`${file.name} is stored as ${(await ask("PUT", "datastore/", {}, form)).image}.`);
    } catch (error) {
      lines.push(`${file.name}: ${/** @type {Error} */ (error).message}`);
      hasFailed = true;
    }
  }
  say(lines.join("\n"), hasFailed);
  await refresh();
}

/** A slow server is asked less often, and a hidden tab asks nothing. @param {string} [failure] The last one's. */
async function keepUp(failure) {
  const start = performance.now();
  try {
    if (!document.hidden || !listed) await Promise.all([refresh(), showTraining()]);
    if (failure === byId("message").textContent) say("");
  } catch (error) {
    say((failure = /** @type {Error} */ (error).message), true);
  }
  setTimeout(keepUp, REFRESH_MS + 10 * Math.min(performance.now() - start, REFRESH_MS), failure);
}

for (const id of ["search", "filter", "order"]) byId(id).addEventListener("input", showScans);
byId("more").addEventListener("click", () => {
  rows += PAGE_ROWS;
  showScans();
});
byId("upload").addEventListener("click", () => byId("files").click());
byId("files").addEventListener("change", () => {
  upload([...byId("files").files]);
  byId("files").value = "";
});
rememberReader();
keepUp();
