// The axial slice through the chosen place, seen from the feet.

import { svg } from "ribvert/dom.js";
import { arrow, cursor, ribNumber } from "ribvert/marks.js";
import { BACK, LEFT, boxAround, clamp, least, mapped, mean, minus, plus, unit } from "ribvert/vector.js";
import { View, edgesOf } from "ribvert/view.js";

const NUMBER_INSIDE_MM = 17;
const AROUND_SPINE_MM = 65;

export class AxialView extends View {
  /** @param {import("ribvert/state.js").State} state */
  constructor(state) {
    super(state, "axial");
    const { axes, corners } = state.volume;
    this.box = boxAround(corners);
    const spine = state.courses.length ? [] : state.reading.bodies.flatMap((body) => body.landmarks);
    /** With no ribs to show, it is the spine. */
    this.fitted = (spine.length ? boxAround(spine, AROUND_SPINE_MM) : this.box).map((edge, at) =>
      clamp(edge, this.box[at % 2], this.box[2 + (at % 2)]),
    );
    /** The index that runs most nearly from head to foot. */
    this.axis = least(axes, (axis) => -Math.abs(unit(axis)[2]));
    this.thickness = Math.abs(axes[this.axis][2]);
    /** Whether the scan's own slices are axial, so that they can be shown as they are. */
    this.isOwn = axes.every((axis, at) => at === this.axis || Math.abs(unit(axis)[2]) < 1e-4);
  }

  extent() {
    return this.fitted;
  }

  get slice() {
    return Math.round(mapped(this.state.volume.toIndex, this.state.cursor)[this.axis]);
  }

  get height() {
    const row = this.state.volume.toLps[2];
    return this.isOwn ? row[this.axis] * this.slice + row[3] : this.state.cursor[2];
  }

  /** @returns {Patch[]} */
  patches() {
    const { height } = this;
    return [{ box: this.box, at: (u, v) => [u, v, height] }];
  }

  key() {
    return this.height;
  }

  /** @param {number} notches */
  scroll(notches) {
    const [x, y] = this.state.cursor;
    this.state.update({ cursor: this.state.inside([x, y, this.height - notches * this.thickness]) });
  }

  words() {
    const {
      volume,
      window: [black, white],
    } = this.state;
    const digits = white - black < 20 ? 2 : 0;
    const slice = this.isOwn
      ? `Slice ${this.slice + 1}/${volume.shape[this.axis]}, ${Number(this.thickness.toFixed(2))} mm`
      : "Reformatted";
    const window = `W ${(white - black).toFixed(digits)} C ${((white + black) / 2).toFixed(digits)}`;
    return { title: "Axial", note: `${slice}\n${window}`, edges: edgesOf(LEFT, BACK) };
  }

  marks() {
    const { state, height } = this;
    const middle = mean(state.courses.length ? state.courses.flatMap((course) => course.own) : state.volume.corners);
    const arrows = state.reading.marks.flatMap(({ center, size }, index) => {
      if (Math.abs(center[2] - height) > Math.max(size[2], this.thickness) / 2) return [];
      const [x, y] = this.toScreen(plus(center, size, -0.5));
      const box = svg("rect", { class: "box", x, y, width: size[0] * this.scale, height: size[1] * this.scale });
      return [
        ...(state.draft && state.isChosen("mark", index) ? [box] : []),
        ...arrow(this, index, center.slice(0, 2), minus(center, middle).slice(0, 2)),
      ];
    });
    // A rib's number goes where it last crosses the slice, on the side of the lung.
    const numbers = state.courses.flatMap((course, index) => {
      const at = least(course.own, (point) => Math.abs(point[2] - height)),
        centre = course.own[at];
      if (Math.abs(centre[2] - height) > 2 + this.thickness / 2) return [];
      const { outward } = course.frame(course.past + at * course.step);
      return [
        ribNumber(this, index, this.toScreen(plus(centre, outward, -Math.max(NUMBER_INSIDE_MM, 14 / this.scale)))),
      ];
    });
    return [...numbers, ...arrows, ...cursor(this, state.cursor)];
  }
}
