// The panel on the left: findings, the chest wall, vertebrae, notes and the report text.

import { byId, capital, fill, html } from "ribvert/dom.js";
import { shortName } from "ribvert/marks.js";
import { choiceAt, choosing } from "ribvert/pointer.js";

/** @typedef {import("ribvert/state.js").State} State */

const VERDICTS = { candidate: "", accepted: "✓", rejected: "✗" };

/** @param {string} type */
export const typeName = (type) => type.replace("_", "-");

/** @param {State} state */
export function showLists(state) {
  /** @type {Reading | undefined} */
  let shown;
  let choice = "";
  state.addEventListener("change", () => {
    const { reading, chosen } = state,
      isNew = shown !== (shown = reading);
    if (isNew) {
      fill(byId("fractures"), ...fractures(reading));
      fill(
        byId("chest-wall"),
        ...section("Chest wall", [
          reading.headlines.ribs && `${capital(reading.headlines.ribs)}.`,
          ...reading.chestWall,
        ]),
      );
      fill(byId("vertebrae"), ...vertebrae(reading, state.opened.units));
      fill(byId("notes"), ...section("Notes", reading.notes));
      fill(byId("report"), reading.report);
    }
    const hasMoved = choice !== (choice = chosen ? choosing(chosen)["data-choice"] : "");
    for (const row of isNew || hasMoved ? byId("lists").querySelectorAll("[data-choice]") : []) {
      row.setAttribute("aria-selected", row.dataset.choice === choice);
      if (hasMoved && row.dataset.choice === choice) row.scrollIntoView({ block: "nearest" });
    }
  });
  byId("lists").addEventListener("click", (/** @type {Event} */ event) => {
    const clicked = choiceAt(event.target);
    if (clicked) state.choose(clicked);
  });
  byId("copy").addEventListener("click", () => {
    // The clipboard's own interface is missing from a page that comes over plain HTTP from another machine.
    getSelection()?.selectAllChildren(byId("report"));
    fill(byId("copy"), document.execCommand("copy") ? "Copied" : "Press Ctrl+C");
    setTimeout(() => fill(byId("copy"), "Copy"), 2000);
  });
}

/** @type {(title: string, lines: (string | undefined)[]) => Element[]} */
function section(title, lines) {
  return lines.some(Boolean)
    ? [html("h2", {}, title), ...lines.filter(Boolean).map((line) => html("p", {}, line))]
    : [];
}

/** @param {Reading} reading */
function fractures({ headlines, marks, markOrder, ribs }) {
  if (!headlines.fractures) return [];
  let group = "";
  const rows = markOrder.flatMap((index) => {
    const { rib, sector, score, verdict, statedType, modelType } = marks[index];
    const own = rib === null ? null : ribs[rib],
      isFirst = group !== (group = own ? capital(own.side) : "On no traced rib");
    const heading = html(
      "tr",
      {},
      html("th", { colspan: 3 }, group),
      html("th", { class: "number" }, "Score"),
      html("th"),
    );
    const row = html(
      "tr",
      { class: verdict, ...choosing({ kind: "mark", index }) },
      html("td", {}, own && html("b", {}, `Rib ${shortName(own)}`)),
      html("td", {}, sector),
      html("td", {}, typeName(statedType ?? modelType ?? "")),
      html("td", { class: "number" }, score?.toFixed(2) ?? "added"),
      html("td", { class: "verdict", title: verdict }, VERDICTS[verdict]),
    );
    return isFirst ? [heading, row] : [row];
  });
  return [
    html("h2", {}, "Rib fractures"),
    html("p", { class: "headline" }, headlines.fractures),
    html("table", {}, ...rows),
  ];
}

/** @param {Reading} reading @param {string} units */
function vertebrae({ headlines, bodies, lordosis }, units) {
  if (!headlines.vertebrae) return [];
  const titles = ["Ant.", "Mid.", "Post.", "Grade"].map((title) => html("th", { class: "number" }, title));
  const rows = bodies.map(({ title, heights, grade, borderline, deformity }, index) =>
    html(
      "tr",
      { title: deformity, ...choosing({ kind: "body", index }) },
      html("td", {}, html("b", {}, title)),
      ...heights.map((height) => html("td", { class: "number height" }, height.toFixed(1))),
      html("td", { class: `number grade grade-${grade}` }, borderline && "≈ ", grade ?? "–"),
    ),
  );
  return [
    ...section("Vertebrae", [`${capital(headlines.vertebrae)}.`, ...lordosis]),
    rows.length > 0 && html("table", {}, html("tr", {}, html("th", {}, `Height, ${units}`), ...titles), ...rows),
    bodies.some((body) => body.borderline) &&
      html("p", { class: "faint" }, "≈ within measuring error of another grade"),
  ];
}
