// Straightened ribs: the chosen one, its cross-section, and all of them unfolded. They turn about their centrelines.

import { arrow, cursor, line, ribNumber, text } from "ribvert/marks.js";
import { clamp, dot, minus, plus, scaled } from "ribvert/vector.js";
import { View } from "ribvert/view.js";

/** @typedef {import("ribvert/state.js").State} State */

const WIDE_MM = 44;
const ROW_MM = 28;
const GUTTER_MM = 32; // between the two sides' ribs, which holds their numbers
const PAIRS = 12;
const TURN_DEGREES = 10;

/** One rib laid flat, from the spine outwards: to the right of the picture for the patient's left. */
class Strip {
  /** @param {State} state @param {number} index @param {Point} root Where its course begins. @param {number} wide */
  constructor(state, index, root, wide) {
    this.index = index;
    this.course = state.courses[index];
    this.angle = state.angle;
    this.root = root;
    this.sign = state.reading.ribs[index].side === "left" ? 1 : -1;
    const ends = [root[0], root[0] + this.sign * this.course.length];
    this.box = [Math.min(...ends), root[1] - wide / 2, Math.max(...ends), root[1] + wide / 2];
  }

  /** @type {Patch["at"]} */
  at = (u, v) => {
    const { centre, across } = this.course.cut(this.sign * (u - this.root[0]), this.angle);
    return plus(centre, across, this.root[1] - v);
  };

  /** @param {Point} point */
  place(point) {
    const { along } = this.course.locate(point),
      { centre, across } = this.course.cut(along, this.angle);
    return plus(this.root, [this.sign * along, clamp(-dot(minus(point, centre), across), -ROW_MM / 2, ROW_MM / 2)]);
  }
}

/** What the straightened and the unfolded view share. */
class StripsView extends View {
  /** @returns {Strip[]} */
  patches() {
    return [];
  }

  key() {
    return [this.state.angle, this.patches().map(({ index, box }) => [index, box])];
  }

  /** @param {Point} point */
  place(point) {
    return /** @type {Strip} */ (this.patches().find(({ index }) => index === this.state.rib)).place(point);
  }

  /** @param {number} notches */
  scroll(notches) {
    this.state.update({ angle: ((this.state.angle + notches * TURN_DEGREES + 540) % 360) - 180 });
  }

  /** @param {Point} flat */
  click([u, v]) {
    const strip = this.patches().find(({ box }) => u >= box[0] && v >= box[1] && u <= box[2] && v <= box[3]);
    if (strip) this.state.moveTo(strip.at(u, v), strip.index);
  }

  /** @param {Point} from @param {number} size */
  arrows(from, size) {
    const { reading, courses, rib, cursor: chosen } = this.state,
      strips = this.patches();
    const arrows = reading.marks.flatMap((mark, index) => {
      const strip = strips.find((one) => one.index === mark.rib);
      return strip ? arrow(this, index, strip.place(mark.center), [strip.sign * from[0], from[1]], { size }) : [];
    });
    return [...arrows, ...(courses[rib].locate(chosen).gap < ROW_MM / 2 ? cursor(this, this.place(chosen)) : [])];
  }
}

export class StraightView extends StripsView {
  /** @param {State} state */
  constructor(state) {
    super(state, "straight");
  }

  patches() {
    return [new Strip(this.state, this.state.rib, [0, 0], WIDE_MM)];
  }

  words() {
    const { reading, rib, angle } = this.state,
      { title, side } = reading.ribs[rib];
    const ends = side === "left" ? ["Post.", "Ant."] : ["Ant.", "Post."];
    return { title: `Straightened CPR, ${angle}°`, note: title, side: side[0].toUpperCase(), edges: ends };
  }

  extent() {
    const [left, top, right, bottom] = super.extent(),
      spare = 0.06 * (right - left);
    return [left - spare, top, right + spare, bottom];
  }

  marks() {
    const [u] = this.place(this.state.cursor);
    const ticks = [-1, 1].map((end) =>
      line(this.toScreen([u, 0.4 * end * WIDE_MM]), this.toScreen([u, 0.5 * end * WIDE_MM]), "guide"),
    );
    return [...ticks, ...this.arrows([0.7, -1], 1)];
  }
}

export class UnfoldedView extends StripsView {
  /** @param {State} state */
  constructor(state) {
    super(state, "unfolded");
  }

  /** From the top: each row's number, if it has one, and its ribs. All twelve are there once any rib has a number. */
  rows() {
    const { ribs } = this.state.reading;
    /** @type {Map<number, number[]>} */
    const rows = new Map(ribs.some((rib) => rib.number) ? Array.from({ length: PAIRS }, (_, at) => [at + 1, []]) : []);
    for (const side of ["left", "right"]) {
      let place = 0;
      for (const [index, rib] of ribs.entries()) {
        if (rib.side !== side) continue;
        // One with no number, or with one that is taken, goes between the rows.
        place = rib.number ?? place + 0.01;
        while (rows.get(place)?.some((other) => ribs[other].side === side)) place += 0.01;
        rows.set(place, [...(rows.get(place) ?? []), index]);
      }
    }
    return [...rows].sort(([one], [other]) => one - other);
  }

  patches() {
    const { state } = this;
    return this.rows().flatMap(([, ribs], row) =>
      ribs.map((index) => {
        const u = (GUTTER_MM + state.courses[index].missing) * (state.reading.ribs[index].side === "left" ? 1 : -1);
        return new Strip(state, index, [u, row * ROW_MM], ROW_MM - 1);
      }),
    );
  }

  extent() {
    const reach = GUTTER_MM + 22 + Math.max(...this.state.courses.map((course) => course.missing + course.length));
    return [-reach, -1.4 * ROW_MM, reach, (this.rows().length - 0.4) * ROW_MM];
  }

  words() {
    return { title: "Unfolded ribs", edges: ["R", "L"] };
  }

  marks() {
    const { ribs } = this.state.reading;
    const numbers = this.rows().flatMap(([place, own], row) =>
      [-1, 1].flatMap((sign) => {
        const index = own.find((one) => (ribs[one].side === "left" ? 1 : -1) === sign);
        const at = (/** @type {number} */ u) => this.toScreen([sign * u, row * ROW_MM]);
        if (index !== undefined) return [ribNumber(this, index, at(GUTTER_MM / 2))];
        const absent = [
          text(at(GUTTER_MM / 2), String(place), { class: "absent" }),
          text(at(GUTTER_MM + 4), "not in view or not found", { class: `absent ${sign > 0 ? "start" : "end"}` }),
        ];
        return Number.isInteger(place) ? absent : [];
      }),
    );
    return [...numbers, ...this.arrows([1, -0.6], 0.8)];
  }
}

export class SectionView extends View {
  /** @param {State} state */
  constructor(state) {
    super(state, "section");
  }

  /** As in a coronal slice, the patient's left is to the right. */
  get frame() {
    const { courses, rib, reading, cursor: chosen } = this.state,
      course = courses[rib];
    const along = course.locate(chosen).along,
      { centre, outward, up } = course.frame(along);
    return { along, centre, right: scaled(outward, reading.ribs[rib].side === "left" ? 1 : -1), down: scaled(up, -1) };
  }

  extent() {
    return [-WIDE_MM / 2, -WIDE_MM / 2, WIDE_MM / 2, WIDE_MM / 2];
  }

  /** @returns {Patch[]} */
  patches() {
    const { centre, right, down } = this.frame;
    return [{ box: scaled(this.extent(), 3), at: (u, v) => plus(plus(centre, right, u), down, v) }];
  }

  key() {
    return this.frame;
  }

  /** @param {Point} point */
  place(point) {
    const { centre, right, down } = this.frame;
    return [right, down].map((axis) => dot(minus(point, centre), axis));
  }

  /** @param {number} notches */
  scroll(notches) {
    const { state } = this,
      course = state.courses[state.rib];
    state.update({ cursor: state.inside(course.frame(clamp(this.frame.along + notches, 0, course.length)).centre) });
  }

  words() {
    const { side } = this.state.reading.ribs[this.state.rib];
    return {
      title: "Cross-section",
      side: side[0].toUpperCase(),
      edges: side === "left" ? ["In", "Out"] : ["Out", "In"],
    };
  }

  /** Two ticks show where the straightened view cuts. */
  marks() {
    const { courses, rib, angle } = this.state,
      { centre, across } = courses[rib].cut(this.frame.along, angle);
    const at = (/** @type {number} */ mm) => this.toScreen(this.place(plus(centre, across, mm)));
    return [-1, 1].map((end) => line(at(13 * end), at(17 * end), "guide"));
  }
}
