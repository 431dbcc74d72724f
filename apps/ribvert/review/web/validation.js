// What the model cards say: their headlines at the foot of the page, and their limits a click away.

import { byId, capital, fill, html } from "ribvert/dom.js";

/** @param {Provenance} provenance */
export function showValidation({ disclaimer, validation }) {
  fill(
    byId("caveats"),
    html("b", {}, disclaimer),
    ...validation.map((one) => ` ${capital(one.task)}: ${one.headline}`),
  );
  fill(
    byId("validation"),
    html("p", { tabindex: -1, autofocus: true }, `${disclaimer} The following is from the model cards.`),
    ...validation.flatMap(({ task, weights, headline, limits }) => [
      html("h2", {}, capital(task), html("span", { class: "faint" }, ` · weights ${weights}`)),
      html("b", {}, headline),
      html("ul", {}, ...limits.map((limit) => html("li", {}, limit))),
    ]),
    html("form", { method: "dialog" }, html("button", {}, "Close")),
  );
  byId("show-validation").onclick = () => byId("validation").showModal();
}
