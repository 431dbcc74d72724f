// The volume rendering, which can be turned, with its rib numbers and arrows.

import { arrow, cursor, ribNumber, text } from "ribvert/marks.js";
import { choosing } from "ribvert/pointer.js";
import { middleOf } from "ribvert/state.js";
import { clamp, cross, distance, dot, mean, minus, plus, scaled, unit } from "ribvert/vector.js";
import { View, edgesOf } from "ribvert/view.js";

const QUICK_RAYS = 15_000;
const FINE_RAYS = 900_000;
const QUICK_STEP_MM = 1.5;
const FINE_STEP_MM = 0.5;
const RADIANS_PER_PX = 0.01;
const FAR_SIDE = 1.1; // the numbers of a side that faces over 23 degrees away are left out
const FACED = 0.94; // the cosine of the angle within which a break needs no turn
const APART_PX = 17;
const IN_SIGHT_MM = 11; // from a centreline to the bone in front of it, if that is its own rib's

export class CageView extends View {
  /** @param {import("ribvert/state.js").State} state @param {import("ribvert/raycast.js").Raycaster} raycaster */
  constructor(state, raycaster) {
    super(state, "cage");
    this.raycaster = raycaster;
    /** Round the patient from the front towards their left, and up from the level, in radians. */
    this.turn = [0, 0];
    const { corners } = raycaster.skeleton;
    this.centre = mean(corners);
    this.half = scaled(minus(corners[7], corners[0]), 0.5);
  }

  get camera() {
    const [round, up] = this.turn;
    const forward = [-Math.sin(round) * Math.cos(up), Math.cos(round) * Math.cos(up), -Math.sin(up)];
    const right = [Math.cos(round), Math.sin(round), 0];
    return { forward, right, down: cross(forward, right) };
  }

  extent() {
    const wide = Math.max(this.half[0], this.half[1]) + 10,
      high = 1.04 * this.half[2];
    return [-wide, -high, wide, high];
  }

  key() {
    return this.turn;
  }

  /** @param {Point} point */
  place(point) {
    const { right, down } = this.camera;
    return [right, down].map((axis) => dot(minus(point, this.centre), axis));
  }

  /** @param {Point} flat */
  pointAt([u, v]) {
    const { right, down } = this.camera;
    return this.raycaster.hit(plus(plus(this.centre, right, u), down, v));
  }

  /** A click on a rib means its middle, and not its surface. @param {Point} flat */
  click(flat) {
    const { state } = this,
      point = this.pointAt(flat),
      rib = point && state.ribNear(point, 12);
    if (rib !== undefined && point)
      state.moveTo(state.courses[rib].frame(state.courses[rib].locate(point).along).centre, rib);
    else super.click(flat);
  }

  /** @param {number} right @param {number} down */
  drag(right, down) {
    this.turn = [
      this.turn[0] - right * RADIANS_PER_PX,
      clamp(this.turn[1] + down * RADIANS_PER_PX, -Math.PI / 2, Math.PI / 2),
    ];
    this.state.update({});
  }

  /** @param {number} notches */
  scroll(notches) {
    this.zoomBy(1.2 ** -notches);
  }

  /** It turns to face a break, and shows a vertebra from in front and to the left. */
  reveal() {
    const { chosen, cursor: place } = this.state,
      [x, y] = minus(place, this.centre);
    const round = Math.atan2(x / this.half[0], -y / this.half[1]);
    const isFaced = Math.cos(round - this.turn[0]) * Math.cos(this.turn[1]) > FACED;
    if (chosen?.kind === "mark" && !isFaced) this.turn = [round, 0];
    if (chosen?.kind === "body") this.turn = [this.state.courses.length ? 0.5 : Math.PI / 2, 0];
    super.reveal();
  }

  reset() {
    this.turn = [0, 0];
    super.reset();
  }

  /** @param {boolean} isFine */
  *paint(isFine) {
    const { forward, right, down } = this.camera,
      area = this.size[0] * this.size[1];
    const raster = this.raster(
      Math.max(Math.sqrt(area / (isFine ? FINE_RAYS : QUICK_RAYS)), 1 / Math.max(devicePixelRatio, 1.5)) / this.scale,
    );
    const { left, top, pitch, columns, rows } = raster,
      image = new ImageData(columns, rows);
    this.raycaster.aim(
      forward,
      unit(plus(plus(forward, down, 0.45), right, 0.25)),
      Math.max(this.half[0], this.half[1]),
    );
    for (let row = 0; row < rows; row++) {
      const first = plus(plus(this.centre, right, left + pitch / 2), down, top + (row + 0.5) * pitch);
      const pixels = image.data.subarray(4 * row * columns, 4 * (row + 1) * columns);
      this.raycaster.row(first, scaled(right, pitch), isFine ? FINE_STEP_MM : QUICK_STEP_MM, pixels);
      yield;
    }
    this.resize(raster, isFine);
    this.canvas.getContext("2d").putImageData(image, 0, 0);
  }

  words() {
    const { forward, right, down } = this.camera,
      edges = edgesOf(right, down);
    const side = /[LR]/.test(edges[0]) ? "" : `From ${forward[0] < 0 ? "L" : "R"}`;
    return { title: "Volume rendering", side, edges };
  }

  marks() {
    const { state } = this,
      { forward } = this.camera,
      { ribs, marks, bodies } = state.reading;
    /** @type {Point[]} */
    const taken = marks.map((mark) => this.toScreen(this.place(mark.center)));
    const numbers = state.courses.flatMap((course, index) => {
      // It goes on the rib, between the flank and the part that faces the reader, where no break, number or other bone is.
      const towards = minus([ribs[index].side === "left" ? 1 : -1, 0, 0], forward);
      if (Math.hypot(...towards) < FAR_SIDE) return [];
      const spots = course.own.map((centre, at) => ({
        centre,
        facing: dot(course.outward[at + course.past / course.step] ?? course.outward[0], towards),
      }));
      const spot = spots
        .sort((one, other) => other.facing - one.facing)
        .find(({ centre }) => {
          const flat = this.place(centre),
            pixel = this.toScreen(flat);
          const hit = taken.every((other) => distance(pixel, other) > APART_PX) && this.pointAt(flat);
          return hit && distance(hit, centre) < IN_SIGHT_MM;
        });
      if (!spot) return [];
      const pixel = this.toScreen(this.place(spot.centre));
      taken.push(pixel);
      return [ribNumber(this, index, pixel)];
    });
    const levels = bodies.flatMap((body, index) => {
      const isChosen = state.isChosen("body", index),
        middle = middleOf(body);
      const isShown = (isChosen || !ribs.length) && Math.abs(middle[2] - this.centre[2]) < this.half[2];
      return isShown
        ? [
            text(this.toScreen(this.place(middle)), body.title, {
              class: isChosen && "chosen",
              ...choosing({ kind: "body", index }),
            }),
          ]
        : [];
    });
    const arrows = marks.flatMap(({ center }, index) => {
      const [flat, hit] = [this.place(center), this.pointAt(this.place(center))];
      const isBehind =
        dot(minus(center, this.centre), forward) > 30 || Boolean(hit && dot(minus(center, hit), forward) > 25);
      return arrow(this, index, flat, [Math.abs(flat[0]) > 40 ? Math.sign(flat[0]) : 1, -0.7], { isBehind });
    });
    return [
      ...numbers,
      ...levels,
      ...arrows,
      ...(state.chosen?.kind === "rib" ? cursor(this, this.place(state.cursor)) : []),
    ];
  }
}
