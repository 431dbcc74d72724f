// Shaded volume rendering on the processor, so that it needs no graphics card. Rays leap from one bone to the next.

import { clamp, mapped, minus, plus } from "ribvert/vector.js";

/** @typedef {import("ribvert/volume.js").Volume} Volume */

const SOLID_MM = 1.8; // nearer to the skeleton than this, bone is shown in full
const GONE_MM = 3; // and from here on not at all
const CELL_SLACK_MM = 2.6; // half the diagonal of a cell
const OPAQUE = 0.96;
const OPACITY_PER_MM = 1.6;
const GRADIENT_MM = 1.1;

export class Raycaster {
  /** @param {Volume} scan @param {Volume} skeleton @param {{boneHu: number, noiseHu: number}} typical Of this scan. */
  constructor(scan, skeleton, { boneHu, noiseHu }) {
    this.scan = scan;
    this.skeleton = skeleton;
    // Thin bone and thick slices make ribs faint, and noise can make muscle look like them.
    this.clear = clamp(Math.max(0.4 * boneHu, 55 + 2.2 * noiseHu), 85, 190);
    this.dense = this.clear + clamp(0.6 * boneHu, 110, 260);
    this.reach = scan.axes.map((axis) => Math.max(GRADIENT_MM / Math.hypot(...axis), 0.6));
    this.forward = [0, 1, 0];
    this.light = this.forward;
    this.inScan = this.forward;
    this.inCells = this.forward;
    this.radius = 1;
  }

  /** @param {Point} forward @param {Point} light Towards the lamp. @param {number} radius Of what is in view. */
  aim(forward, light, radius) {
    const [inScan, inCells] = [this.scan, this.skeleton].map(({ toIndex }) =>
      minus(mapped(toIndex, forward), mapped(toIndex, [0, 0, 0])),
    );
    Object.assign(this, { forward, light, radius, inScan, inCells });
  }

  /**
   * Renders one row of pixels, whose rays pass through `first`, then `across` further, and so on.
   * @param {Point} first @param {Point} across @param {number} step Along a ray, in mm. @param {Uint8ClampedArray} rgba
   */
  row(first, across, step, rgba) {
    const [[i, j, k], [a, b, c]] = [this.scan, this.skeleton].map(({ toIndex }) => mapped(toIndex, first));
    const [[i2, j2, k2], [a2, b2, c2]] = [this.scan, this.skeleton].map(({ toIndex }) =>
      mapped(toIndex, plus(first, across)),
    );
    let depth = NaN;
    for (let n = 0; n < rgba.length / 4; n++) {
      depth = this.ray(
        i + n * (i2 - i),
        j + n * (j2 - j),
        k + n * (k2 - k),
        a + n * (a2 - a),
        b + n * (b2 - b),
        c + n * (c2 - c),
        step,
        rgba,
        4 * n,
      );
    }
    return depth;
  }

  /** The first bone on the ray through a point. @param {Point} point */
  hit(point) {
    const depth = this.row(point, [0, 0, 0], 0.5, new Uint8ClampedArray(4));
    return Number.isNaN(depth) ? undefined : plus(point, this.forward, depth);
  }

  /**
   * Writes one pixel, and returns how far along the ray it became half opaque.
   * @param {number} i @param {number} j @param {number} k A point of the ray in the scan,
   * @param {number} a @param {number} b @param {number} c and the same in the skeleton.
   * @param {number} step @param {Uint8ClampedArray} rgba @param {number} at
   */
  ray(i, j, k, a, b, c, step, rgba, at) {
    const { scan, skeleton, clear, dense, inScan, inCells } = this,
      { codes, values, columns, rows, slices } = skeleton;
    const di = inScan[0],
      dj = inScan[1],
      dk = inScan[2],
      da = inCells[0] || 1e-9,
      db = inCells[1] || 1e-9,
      dc = inCells[2] || 1e-9;
    const start = Math.max(
      (da > 0 ? -a : columns - 1 - a) / da,
      (db > 0 ? -b : rows - 1 - b) / db,
      (dc > 0 ? -c : slices - 1 - c) / dc,
    );
    const end = Math.min(
      (da < 0 ? -a : columns - 1 - a) / da,
      (db < 0 ? -b : rows - 1 - b) / db,
      (dc < 0 ? -c : slices - 1 - c) / dc,
    );
    let red = 0,
      green = 0,
      blue = 0,
      opacity = 0,
      depth = NaN;
    for (let t = start; t < end && opacity < OPAQUE; t += step) {
      const cellA = a + t * da,
        cellB = b + t * db,
        cellC = c + t * dc;
      const away = values[codes[(((cellC + 0.5) | 0) * rows + ((cellB + 0.5) | 0)) * columns + ((cellA + 0.5) | 0)]];
      if (away > GONE_MM + CELL_SLACK_MM / 2) {
        t += Math.max(away - GONE_MM - CELL_SLACK_MM, 0.5);
        continue;
      }
      const x = i + t * di,
        y = j + t * dj,
        z = k + t * dk;
      if (!scan.holds(x, y, z)) continue;
      const hu = scan.linear(x, y, z);
      if (hu <= clear) continue;
      const shown = away ? Math.min((GONE_MM - skeleton.linear(cellA, cellB, cellC)) / (GONE_MM - SOLID_MM), 1) : 1;
      if (shown <= 0) continue;
      const density = Math.min((hu - clear) / (dense - clear), 1);
      const share = (1 - opacity) * Math.min(density * shown * OPACITY_PER_MM * step, 1);
      const lit = share * this.shade(x, y, z) * Math.min(0.85 - (0.4 * t) / this.radius, 1);
      red += lit * (228 + 27 * density);
      green += lit * (176 + 68 * density);
      blue += lit * (132 + 90 * density);
      if ((opacity += share) > 0.5 && Number.isNaN(depth)) depth = t;
    }
    rgba[at] = red;
    rgba[at + 1] = green;
    rgba[at + 2] = blue;
    rgba[at + 3] = 255;
    return depth;
  }

  /** @param {number} i @param {number} j @param {number} k */
  shade(i, j, k) {
    const { scan, reach, light } = this,
      { toIndex } = scan,
      ri = reach[0],
      rj = reach[1],
      rk = reach[2];
    const gi = (scan.linear(i - ri, j, k) - scan.linear(i + ri, j, k)) / ri;
    const gj = (scan.linear(i, j - rj, k) - scan.linear(i, j + rj, k)) / rj;
    const gk = (scan.linear(i, j, k - rk) - scan.linear(i, j, k + rk)) / rk;
    let facing = 0,
      square = 1e-6;
    for (let axis = 0; axis < 3; axis++) {
      const part = gi * toIndex[0][axis] + gj * toIndex[1][axis] + gk * toIndex[2][axis];
      facing += part * light[axis];
      square += part * part;
    }
    const cosine = Math.abs(facing) / Math.sqrt(square),
      gloss = cosine * cosine * cosine * cosine;
    return 0.24 + 0.64 * cosine + 0.14 * gloss * gloss * gloss;
  }
}
