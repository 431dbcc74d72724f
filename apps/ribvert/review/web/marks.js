// What is drawn over a picture: arrows, the cursor and text.

import { svg } from "ribvert/dom.js";
import { choosing, onDrag } from "ribvert/pointer.js";
import { clamp, distance, minus, plus, unit } from "ribvert/vector.js";

/** @typedef {import("ribvert/view.js").View} View */

const ARROW = "M0 0 L11 -7 V-2.5 H24 V2.5 H11 V7 Z"; // it points to its own origin, from the right
const ARROW_PX = 24;
const EDGE_PX = 10; // kept for the letters
const CLEAR_MM = 8; // from the middle of a break to its arrow's tip

/**
 * A yellow arrow beside a mark, which leaves the break itself in view.
 * @param {View} view @param {number} index @param {Point} flat Where it points. @param {Point} from The side that it comes from.
 * @param {{isBehind?: boolean, size?: number}} [options]
 */
export function arrow(view, index, flat, from, { isBehind = false, size = 1 } = {}) {
  const { state } = view,
    mark = state.reading.marks[index],
    isChosen = state.isChosen("mark", index);
  if (mark.verdict === "rejected" && !isChosen) return [];
  const tip = view.toScreen(flat),
    clear = clamp(CLEAR_MM * view.scale, 6, 60),
    scale = size * (isChosen ? 1 : 0.7);
  const fits = (/** @type {Point} */ side) =>
    plus(tip, side, clear + ARROW_PX * scale).every((at, axis) => at > EDGE_PX && at < view.size[axis] - EDGE_PX);
  const [x, y] = unit(from);
  const [across, down] = [
    [x, y],
    [-y, x],
    [y, -x],
    [-x, -y],
  ].find(fits) ?? [x, y];
  const turn = (Math.atan2(down, across) * 180) / Math.PI;
  const element = svg("path", {
    d: ARROW,
    class: `arrow ${mark.verdict}${isChosen ? " chosen" : ""}${isBehind ? " behind" : ""}`,
    transform: `translate(${tip}) rotate(${turn}) translate(${clear}) scale(${scale})`,
    ...choosing({ kind: "mark", index }),
  });
  if (isChosen && state.draft && view.patches().length) {
    onDrag(element, (start, now) => {
      const [before, after] = [flat, plus(flat, minus(now, start))].map((one) => view.pointAt(one));
      return (
        before && after && { op: "move_box", mark: index, to: state.inside(plus(mark.center, minus(after, before))) }
      );
    });
  }
  return [element];
}

/** Four ticks about the chosen place, unless an arrow is there. @type {(view: View, flat: Point) => Element[]} */
export function cursor(view, flat) {
  const { chosen, cursor: place, unchosen, reading } = view.state;
  if (place === unchosen || (chosen?.kind === "mark" && distance(reading.marks[chosen.index].center, place) < 0.1))
    return [];
  const d = "M-13 0 h6 M13 0 h-6 M0 -13 v6 M0 13 v-6";
  return [svg("path", { class: "guide cursor", d, transform: `translate(${view.toScreen(flat)})` })];
}

/** @type {(pixel: Point, words: string, attributes?: Record<string, any>) => Element} */
export const text = ([x, y], words, attributes = {}) => svg("text", { x, y, ...attributes }, words);

/** @type {(from: Point, to: Point, kind: string) => Element} */
export const line = ([x1, y1], [x2, y2], kind) => svg("line", { x1, y1, x2, y2, class: kind });

/** @param {Rib} rib */
export const shortName = (rib) => String(rib.number ?? (rib.extra ? "extra" : "?"));

/** A rib's number, which chooses it. @type {(view: View, index: number, pixel: Point) => Element} */
export function ribNumber(view, index, pixel) {
  const { reading, rib } = view.state;
  const kind = `rib-number ${reading.ribs[index].side}${index === rib ? " chosen" : ""}`;
  return text(pixel, shortName(reading.ribs[index]), { class: kind, ...choosing({ kind: "rib", index }) });
}
