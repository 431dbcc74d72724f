// Each model's serving weights, its rounds of training, and the button that starts another.

import { byId, capital, fill, html, say } from "ribvert/dom.js";
import { ask } from "ribvert/server.js";

const ACTIVE = ["RUNNING", "SUBMITTED"];
let shown = "";

export async function showTraining() {
  /** @type {[Record<Task, WeightsHistory>, Job[]]} */
  const [weights, jobs] = await Promise.all([ask("GET", "weights/"), ask("GET", "train/jobs")]);
  if (shown === (shown = JSON.stringify([weights, jobs]))) return;
  const cards = Object.entries(weights).map(([task, own]) =>
    card(task, own, jobs.filter((job) => job.request.model === task).at(-1)),
  );
  fill(byId("training"), html("h2", {}, "Training"), ...cards);
}

/** @type {(task: string, weights: WeightsHistory, job?: Job) => HTMLElement} */
function card(task, { serving, history }, job) {
  const isActive = job && ACTIVE.includes(job.status);
  const press = () =>
    (isActive ? ask("DELETE", "train/") : ask("POST", `train/${task}`, { enqueue: true }))
      .then(showTraining)
      .catch((error) => say(error.message, true));
  return html(
    "article",
    { "data-task": task },
    html(
      "div",
      { class: "row" },
      html("h3", {}, capital(task)),
      html("button", { click: press }, isActive ? "Stop all" : "Train"),
    ),
    html("p", {}, "Serving ", html("b", {}, serving)),
    job &&
      html(
        "p",
        { class: job.status === "ERROR" ? "error" : "submitted" },
        job.status === "SUBMITTED" ? "Queued" : job.details.at(-1),
      ),
    history.length ? html("ul", {}, ...history.map(entry).reverse()) : html("p", { class: "faint" }, "No rounds yet."),
  );
}

/** @param {WeightsHistory["history"][0]} round */
function entry({ at, serve, by, name, promoted, reason, training }) {
  const when = html(
    "span",
    { class: "faint" },
    `${new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })} `,
  );
  if (serve !== undefined)
    return html("li", {}, when, `${by} went back to ${serve ? `version ${serve}` : "the shipped weights"}.`);
  const outcome = html("span", { class: promoted ? "approved" : "held" }, promoted ? "promoted" : "not promoted");
  return html(
    "li",
    {},
    when,
    `${name}, from ${training?.length} scans: `,
    outcome,
    html("p", { class: "faint" }, reason),
  );
}
