// A rib's smoothed centreline, with the directions out of the chest and up at each point of it.

import { between, clamp, distance, dot, least, minus, plus, scaled, unit } from "ribvert/vector.js";

export class Course {
  /** @param {CourseData} data */
  constructor({ step, past, missing, centres, outward, up, tilts }) {
    this.step = step;
    /** How far it runs on past each end of the rib. */
    this.past = past;
    /** How much of the rib is out of view at the spine's end. */
    this.missing = missing;
    this.tilts = tilts;
    this.centres = centres;
    this.outward = outward;
    this.up = up;
    this.length = step * (centres.length - 1);
    /** Those of the rib itself. */
    this.own = centres.slice(past / step, Math.max(centres.length - past / step, past / step + 1));
  }

  /** @param {number} along In millimetres from the spine's end. */
  frame(along) {
    const first = clamp(Math.floor(along / this.step), 0, this.centres.length - 2);
    const [centre, outward, up] = [this.centres, this.outward, this.up].map((points) =>
      between(points[first], points[first + 1], along / this.step - first),
    );
    const [tilt] = between([this.tilts[first]], [this.tilts[first + 1]], along / this.step - first);
    return { centre, outward, up, tilt };
  }

  /** How far along a point is, and how far from the line. @param {Point} point */
  locate(point) {
    const { centres } = this;
    const at = least(centres, ([x, y, z]) => (x - point[0]) ** 2 + (y - point[1]) ** 2 + (z - point[2]) ** 2);
    const heading = unit(minus(centres[Math.min(at + 1, centres.length - 1)], centres[Math.max(at - 1, 0)]));
    const along = clamp(at * this.step + dot(minus(point, centres[at]), heading), 0, this.length);
    return { along, gap: distance(this.frame(along).centre, point) };
  }

  /** The line across the rib that a straightened view cuts, up the chest wall at an `angle` of 0 and out of it at 90. */
  cut(/** @type {number} */ along, /** @type {number} */ angle) {
    const { centre, outward, up, tilt } = this.frame(along);
    const turn = ((tilt + angle) * Math.PI) / 180;
    return { centre, across: plus(scaled(up, Math.cos(turn)), outward, Math.sin(turn)) };
  }
}
