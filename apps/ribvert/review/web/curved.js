// The CPR: the chosen rib's whole arc, seen from the feet on a sheet that bends to hold its centreline.

import { arrow, cursor } from "ribvert/marks.js";
import { BACK, FOOT, LEFT, boxAround, clamp, cross, dot, mean, minus, plus, scaled, unit } from "ribvert/vector.js";
import { View, edgesOf } from "ribvert/view.js";

const MARGIN_MM = 30;
const SHEET_MM = 130; // how far beside the rib the sheet goes on
const NEAR_MM = 14; // a place this near the centreline is on the rib
const STEEPEST = 0.4; // the least that a rib's plane faces the feet
const SCROLL_MM = 1;

/** The plane that fits a rib best, and the height of the rib above each point of it. */
class Sheet {
  /** @param {import("ribvert/course.js").Course} course */
  constructor({ centres }) {
    this.origin = mean(centres);
    const offsets = centres.map((centre) => minus(centre, this.origin));
    const area = offsets
      .map((offset, at) => cross(offset, offsets[(at + 1) % offsets.length]))
      .reduce((a, b) => plus(a, b));
    const chord = unit(minus(centres[centres.length - 1], centres[0]));
    // A short piece is nearly straight, and lies in many planes. It gets the flattest.
    const flattest = unit(plus(plus(FOOT, chord, -dot(FOOT, chord)), BACK, 1e-3));
    const fitted = scaled(unit(area), Math.sign(dot(area, FOOT)));
    this.normal = Math.hypot(...area) > 1500 && dot(fitted, FOOT) > STEEPEST ? fitted : flattest;
    this.down = unit(cross(LEFT, this.normal));
    this.right = cross(this.normal, this.down);
    this.line = centres.map((centre) => this.within(centre));
    this.nodes = Float64Array.from(this.line.flat());
  }

  /** As u, v and height. @param {Point} point */
  within(point) {
    return [this.right, this.down, this.normal].map((axis) => dot(minus(point, this.origin), axis));
  }

  /** That of the rib on it, and a smooth blend further off. @param {number} u @param {number} v */
  height(u, v) {
    const { nodes } = this;
    let sum = 0,
      total = 0;
    for (let at = 0; at < nodes.length; at += 3) {
      const near = 1 / ((nodes[at] - u) ** 2 + (nodes[at + 1] - v) ** 2 + 25),
        weight = near * near;
      sum += weight * nodes[at + 2];
      total += weight;
    }
    return sum / total;
  }
}

export class CurvedView extends View {
  /** @param {import("ribvert/state.js").State} state */
  constructor(state) {
    super(state, "curved");
    /** @type {WeakMap<object, Sheet>} */
    this.sheets = new WeakMap();
  }

  get sheet() {
    const course = this.state.courses[this.state.rib];
    if (!this.sheets.has(course)) this.sheets.set(course, new Sheet(course));
    return /** @type {Sheet} */ (this.sheets.get(course));
  }

  get isOnRib() {
    return this.state.courses[this.state.rib].locate(this.state.cursor).gap < NEAR_MM;
  }

  /** The sheet passes through the chosen place itself, if that is on the rib. */
  get lift() {
    const [u, v, height] = this.sheet.within(this.state.cursor);
    return this.isOnRib ? Number((height - this.sheet.height(u, v)).toFixed(1)) : 0;
  }

  extent() {
    return boxAround(this.sheet.line, MARGIN_MM);
  }

  /** @returns {Patch[]} */
  patches() {
    const { sheet, lift } = this,
      { origin, right, down, normal } = sheet;
    /** @type {Patch["at"]} */
    const at = (u, v) => {
      const height = sheet.height(u, v) + lift;
      return origin.map((start, axis) => start + u * right[axis] + v * down[axis] + height * normal[axis]);
    };
    return [{ box: boxAround(sheet.line, SHEET_MM), at }];
  }

  key() {
    return [this.sheet.origin, this.lift];
  }

  /** @param {Point} point */
  place(point) {
    return this.sheet.within(point).slice(0, 2);
  }

  /** @param {number} notches */
  scroll(notches) {
    const { state, sheet } = this,
      course = state.courses[state.rib];
    const from = this.isOnRib
      ? state.cursor
      : course.frame(clamp(course.locate(state.cursor).along, course.past, course.length)).centre;
    const to = plus(from, sheet.normal, notches * SCROLL_MM);
    if (course.locate(to).gap < NEAR_MM) state.update({ cursor: state.inside(to) });
  }

  words() {
    const { reading, rib } = this.state;
    const edges = edgesOf(this.sheet.right, this.sheet.down);
    return { title: "CPR", note: reading.ribs[rib].title, edges };
  }

  marks() {
    const { reading, rib, courses, cursor: chosen } = this.state,
      course = courses[rib];
    const arrows = reading.marks.flatMap(({ rib: own, center }, index) => {
      if (own !== rib) return [];
      const { outward } = course.frame(course.locate(center).along);
      return arrow(this, index, this.place(center), [dot(outward, this.sheet.right), dot(outward, this.sheet.down)]);
    });
    return [...arrows, ...(this.isOnRib ? cursor(this, this.place(chosen)) : [])];
  }
}
