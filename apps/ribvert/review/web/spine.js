// The vertebrae with their landmarks: in a picture as it is, and in a volume on a sagittal sheet that follows the spine.

import { svg } from "ribvert/dom.js";
import { line, text } from "ribvert/marks.js";
import { choosing, onDrag } from "ribvert/pointer.js";
import { middleOf } from "ribvert/state.js";
import {
  BACK,
  FOOT,
  between,
  boxAround,
  clamp,
  distance,
  dot,
  mapped,
  mean,
  minus,
  plus,
  scaled,
  unit,
} from "ribvert/vector.js";
import { View, edgesOf } from "ribvert/view.js";

const OUTLINE = [0, 1, 2, 5, 4, 3];
const LANDMARKS = ["superior", "inferior"].flatMap((plate) =>
  ["anterior", "middle", "posterior"].map((place) => `${place} ${plate}`),
);
const TURNED_MM = 45; // how far from a body the sheet follows its rotation
const SCROLL_MM = 2;
const ROOMY_PX = 64; // a body this deep has room for its heights

/** @param {VertebralBody} body */
const backwards = ({ landmarks: at }) => minus(mean([at[2], at[5]]), mean([at[0], at[3]]));

export class SpineView extends View {
  /** @param {import("ribvert/state.js").State} state */
  constructor(state) {
    super(state, "spine");
    const { volume } = state;
    this.right = volume.isPicture ? unit(volume.axes[0]) : BACK;
    this.down = volume.isPicture ? unit(volume.axes[1]) : FOOT;
    /** To the patient's left of the sheet. */
    this.shift = 0;
    /** Where the sheet passes, from foot to head: x, y and z, and how x changes with y. @type {Point[]} */
    this.knots = [];
    /** @type {Box} */
    this.box = [];
    /** @type {unknown} */
    this.builtFor = null;
  }

  /** The sheet stays still while landmarks are moved on it. */
  build() {
    const { opened, volume, courses } = this.state,
      { bodies } = opened.reading;
    if (this.builtFor === (this.builtFor = opened)) return;
    const heads = courses.map((course) => course.own[0]);
    const knots = bodies.map((body) => [...middleOf(body), clamp(backwards(body)[0] / backwards(body)[1] || 0, -1, 1)]);
    this.knots = knots.length
      ? knots.sort((one, other) => one[2] - other[2])
      : [[...mean(heads.length ? heads : volume.corners), 0]];
    this.box = boxAround(volume.corners.map((corner) => this.place(corner)));
    if (bodies.length && !volume.isPicture) {
      const depth = Math.max(...bodies.map((body) => Math.hypot(...backwards(body))));
      const [left, top, right, bottom] = boxAround(
        bodies.flatMap((body) => body.landmarks.map((point) => this.place(point))),
      );
      this.box = [
        left - 0.6 * depth,
        Math.max(top - 2 * depth, this.box[1] - 12),
        right + 1.6 * depth,
        Math.min(bottom + 2 * depth, this.box[3] + 12),
      ];
    }
  }

  extent() {
    this.build();
    return this.box;
  }

  /** @returns {Patch[]} */
  patches() {
    const { volume } = this.state,
      box = boxAround(volume.corners.map((corner) => this.place(corner)));
    return [{ box, at: (u, v) => this.onSheet(u, v) }];
  }

  /** @param {number} u @param {number} v */
  onSheet(u, v) {
    const {
      knots,
      state: { volume },
    } = this;
    if (volume.isPicture) return plus(plus(mapped(volume.toLps, [0, 0, 0]), this.right, u), this.down, v);
    // A spline through the bodies, so that the picture has no creases.
    const above = knots.findIndex((knot) => knot[2] > -v),
      next = above < 0 ? knots.length : above;
    const [before, from, to, after] = [-2, -1, 0, 1].map((step) => knots[clamp(next + step, 0, knots.length - 1)]);
    const t = to === from ? 0 : (-v - from[2]) / (to[2] - from[2]);
    const bend = plus(
      scaled(minus(plus(from, from), plus(before, to)), 1 - t),
      minus(plus(to, to), plus(from, after)),
      t,
    );
    const [x, y, , slope] = plus(between(from, to, t), bend, (t * (1 - t)) / 2);
    return [x + slope * TURNED_MM * Math.tanh((u - y) / TURNED_MM) + this.shift, u, -v];
  }

  key() {
    return [this.knots, this.shift];
  }

  /** @param {Point} point */
  place(point) {
    const { volume } = this.state,
      offset = volume.isPicture ? minus(point, mapped(volume.toLps, [0, 0, 0])) : point;
    return [dot(offset, this.right), dot(offset, this.down)];
  }

  /** @param {number} notches */
  scroll(notches) {
    if (this.state.volume.isPicture) return;
    const [u, v] = [0, 1].map((axis) => (this.box[axis] + this.box[axis + 2]) / 2),
      by = notches * SCROLL_MM;
    const next = plus(this.onSheet(u, v), [by, 0, 0]);
    if (this.state.inside(next) === next) this.shift += by;
    this.state.update({});
  }

  reveal() {
    this.shift = 0;
    super.reveal();
  }

  reset() {
    this.shift = 0;
    super.reset();
  }

  /** A picture's header says little, so its letters come from the landmarks. */
  words() {
    const {
      volume,
      reading: { bodies, lordosis },
      opened: { units },
    } = this.state;
    if (!volume.isPicture) {
      const aside = this.shift ? [`${Math.abs(this.shift)} mm ${this.shift > 0 ? "left" : "right"} of the spine`] : [];
      const note = [...aside, ...lordosis].join("\n");
      return { title: "Sagittal", note, side: "From L", edges: edgesOf(BACK, FOOT) };
    }
    const sum = (/** @type {(body: VertebralBody) => Point} */ of) =>
      unit(bodies.map(of).reduce((a, b) => plus(a, b), [0, 0, 0]));
    const [back, foot] = [sum(backwards), sum(({ landmarks }) => minus(landmarks[4], landmarks[1]))];
    const [right, down] = [this.right, this.down].map((axis) => unit([0, dot(axis, back), -dot(axis, foot)]));
    const main = (/** @type {string} */ letters) => letters.slice(0, 1);
    return {
      title: `Lateral view, heights in ${units}`,
      note: lordosis.join("\n"),
      side: "L and R overlap or are unknown",
      edges: edgesOf(right, down).map(main),
    };
  }

  marks() {
    const { reading, chosen, cursor, volume } = this.state;
    const [, y] = this.toScreen(this.place(cursor));
    const height = volume.isPicture
      ? []
      : [line([0, y], [14, y], "guide level"), line([this.size[0] - 14, y], [this.size[0], y], "guide")];
    const isRoomy = reading.bodies.every((body) => Math.hypot(...backwards(body)) * this.scale > ROOMY_PX);
    // The chosen body is drawn last, so that its landmarks are the ones that can be grabbed.
    const order = [...reading.bodies.keys()].sort(
      (one, other) =>
        Number(chosen?.kind === "body") * (Number(one === chosen?.index) - Number(other === chosen?.index)),
    );
    return [...height, ...this.lordosis(), ...order.map((index) => this.body(index, isRoomy))];
  }

  /** @param {number} index @param {boolean} isRoomy */
  body(index, isRoomy) {
    const { state } = this,
      body = state.reading.bodies[index],
      isChosen = state.isChosen("body", index);
    const pixels = body.landmarks.map((point) => this.toScreen(this.place(point)));
    const [front, back] = [mean([pixels[0], pixels[3]]), mean([pixels[2], pixels[5]])],
      depth = distance(front, back);
    const points = pixels.map(([cx, cy], landmark) => {
      const name = LANDMARKS[landmark];
      const element = svg(
        "circle",
        { class: "landmark", cx, cy, r: clamp(depth / 26, 1.3, 3.5) },
        svg("title", {}, `${body.title} ${name}`),
      );
      if (state.draft) {
        onDrag(element, (start, now) => {
          const [from, to] = [[0, 0], minus(now, start)].map((by) => plus(this.place(body.landmarks[landmark]), by));
          const moved = minus(this.onSheet(to[0], to[1]), this.onSheet(from[0], from[1]));
          return { op: "move_landmark", body: index, landmark, to: plus(body.landmarks[landmark], moved) };
        });
      }
      return element;
    });
    const facesLeft = front[0] <= back[0],
      aside = unit(minus(back, front));
    // Each height stands where it is measured, or if there is no room for that, all three stand behind the body.
    const digits = isRoomy && depth > 1.6 * ROOMY_PX ? 1 : 0,
      words = body.heights.map((height) => height.toFixed(digits));
    const heights = isRoomy
      ? words.map((height, at) => text(between(mean([pixels[at], pixels[at + 3]]), mean(pixels), 0.33), height))
      : [text(plus(back, aside, 7), words.join("/"), { class: facesLeft ? "start" : "end" })];
    const title = isRoomy && body.grade ? `${body.title}, grade ${body.grade}` : body.title;
    return svg(
      "g",
      { class: `body grade-${body.grade}`, ...choosing({ kind: "body", index }) },
      svg("polygon", {
        class: `outline${isChosen ? " chosen" : ""}`,
        points: OUTLINE.map((at) => pixels[at]).join(" "),
      }),
      text(plus(front, aside, -7), title, { class: `${facesLeft ? "end" : "start"}${isChosen ? " chosen" : ""}` }),
      ...heights,
      !isRoomy && Boolean(body.grade) && text(mean(pixels), `G${body.grade}`),
      ...points,
    );
  }

  /** The endplates between which the angles are measured. */
  lordosis() {
    const { bodies, lordosis } = this.state.reading;
    const plate = (/** @type {string} */ level, /** @type {number} */ first) => {
      const points = bodies.find((body) => body.level === level)?.landmarks;
      return points && [first, first + 2].map((at) => this.toScreen(this.place(points[at])));
    };
    const plates = [plate("L1", 0), plate("S1", 0) ?? plate("L5", 3)].filter((one) => one !== undefined);
    const lines = plates.map(([front, back]) => line(between(front, back, -0.6), between(front, back, 1.8), "cobb"));
    return lordosis.length ? lines : [];
  }
}
