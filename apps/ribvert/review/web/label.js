// A stored label's state, with the buttons that approve it or send it back.

import { capital, html, say } from "ribvert/dom.js";
import { ask, reader } from "ribvert/server.js";

/** @type {(image: string, task: string, label: Label, reviewed: (label: Label) => void) => HTMLElement} */
export function labelState(image, task, label, reviewed) {
  const { state, version, by, at, review, problems } = label;

  /** @param {string} decision */
  async function decide(decision) {
    const name = reader();
    const comment = name && decision === "send_back" ? prompt(`What should ${by} change?`) : "";
    if (!name || comment === null) return;
    try {
      reviewed(await ask("POST", "labels/review", { image, tag: task, version }, { decision, by: name, comment }));
      say("");
    } catch (error) {
      say(/** @type {Error} */ (error).message, true);
    }
  }

  return html(
    "div",
    { class: "label" },
    html("span", { class: `state ${state}` }, capital(state)),
    html("span", { class: "faint", title: new Date(at).toLocaleString() }, ` · version ${version} by ${by}`),
    state === "held" && html("p", { class: "held" }, problems?.join("; ")),
    review && html("p", { class: "faint" }, `Reviewed by ${review.by}`, review.comment && `: ${review.comment}`),
    html(
      "div",
      { class: "row" },
      state !== "approved" && html("button", { click: () => decide("approve") }, "Approve"),
      state !== "sent_back" && html("button", { click: () => decide("send_back") }, "Send back"),
    ),
  );
}
