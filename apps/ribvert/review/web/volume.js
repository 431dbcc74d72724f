// Voxels in the patient: unpacking what `voxels.py` packed, and reading between them.

import { mapped } from "ribvert/vector.js";

const BLOCK = 8;

export class Volume {
  /** @param {Placed} placed @param {Uint8Array} codes By slice, row and column. @param {number[]} values Of each code. */
  constructor({ shape, toLps, toIndex }, codes, values) {
    this.shape = shape;
    this.toLps = toLps;
    this.toIndex = toIndex;
    this.codes = codes;
    this.values = Float32Array.from(values);
    this.columns = shape[0];
    this.rows = shape[1];
    this.slices = shape[2];
    this.isPicture = this.slices === 1;
    /** One step along each index. */
    this.axes = [0, 1, 2].map((axis) => toLps.map((row) => row[axis]));
    this.finest = Math.min(...this.axes.slice(0, this.isPicture ? 2 : 3).map((axis) => Math.hypot(...axis)));
    this.corners = [0, 1, 2, 3, 4, 5, 6, 7].map((bits) =>
      mapped(
        toLps,
        shape.map((size, axis) => ((bits >> axis) & 1) * size - 0.5),
      ),
    );
  }

  /** @param {number} i @param {number} j @param {number} k */
  holds(i, j, k) {
    return (
      i >= -0.5 && j >= -0.5 && k >= -0.5 && i <= this.columns - 0.5 && j <= this.rows - 0.5 && k <= this.slices - 0.5
    );
  }

  /** Beyond the volume, its edge continues. @param {number} i @param {number} j @param {number} k */
  linear(i, j, k) {
    const { codes, values, columns, rows, slices } = this;
    i = i < 0 ? 0 : i > columns - 1 ? columns - 1 : i;
    j = j < 0 ? 0 : j > rows - 1 ? rows - 1 : j;
    k = k < 0 ? 0 : k > slices - 1 ? slices - 1 : k;
    const column = i | 0,
      row = j | 0,
      slice = k | 0;
    const x = i - column,
      y = j - row,
      z = k - slice;
    const across = x > 0 ? 1 : 0,
      down = y > 0 ? columns : 0;
    let at = (slice * rows + row) * columns + column;
    let sum = 0;
    for (let plane = 0; plane < (z > 0 ? 2 : 1); plane++, at += rows * columns) {
      const upper = values[codes[at]] * (1 - x) + values[codes[at + across]] * x;
      const lower = values[codes[at + down]] * (1 - x) + values[codes[at + down + across]] * x;
      sum += (upper * (1 - y) + lower * y) * (plane ? z : 1 - z);
    }
    return sum;
  }

  /**
   * Catmull-Rom. Linear interpolation blurs more between voxels than on them, which beads a cortex as a crack does.
   * @param {number} i @param {number} j @param {number} k
   */
  cubic(i, j, k) {
    const { codes, values, columns, rows, slices } = this;
    taps(0, i, columns, 1);
    taps(4, j, rows, columns);
    taps(8, k, slices, columns * rows);
    let sum = 0;
    for (let slice = 8; slice < 12; slice++) {
      if (Math.abs(WEIGHTS[slice]) < 1e-4) continue;
      for (let row = 4; row < 8; row++) {
        const at = OFFSETS[slice] + OFFSETS[row];
        const line =
          WEIGHTS[0] * values[codes[at + OFFSETS[0]]] +
          WEIGHTS[1] * values[codes[at + OFFSETS[1]]] +
          WEIGHTS[2] * values[codes[at + OFFSETS[2]]] +
          WEIGHTS[3] * values[codes[at + OFFSETS[3]]];
        sum += line * WEIGHTS[slice] * WEIGHTS[row];
      }
    }
    return sum;
  }
}

const WEIGHTS = new Float64Array(12);
const OFFSETS = new Int32Array(12);

/** Fills four of `WEIGHTS` and `OFFSETS`. @type {(first: number, index: number, size: number, stride: number) => void} */
function taps(first, index, size, stride) {
  const whole = Math.floor(index),
    t = index - whole;
  WEIGHTS[first] = ((-0.5 * t + 1) * t - 0.5) * t;
  WEIGHTS[first + 1] = (1.5 * t - 2.5) * t * t + 1;
  WEIGHTS[first + 2] = ((-1.5 * t + 2) * t + 0.5) * t;
  WEIGHTS[first + 3] = (0.5 * t - 0.5) * t * t;
  for (let tap = 0; tap < 4; tap++) OFFSETS[first + tap] = Math.min(Math.max(whole + tap - 1, 0), size - 1) * stride;
}

/** @param {PackedVoxels} packed */
export async function unpackScan(packed) {
  const [columns, rows, slices] = packed.shape;
  const codes = new Uint8Array(columns * rows * slices);
  /** @param {PackedVoxels["slabs"][0]} slab */
  const decode = (slab) => Promise.all([slab.far, slab.near].map((sheet) => (sheet ? decoded(sheet) : null)));
  let next = decode(packed.slabs[0]);
  for (const [index, slab] of packed.slabs.entries()) {
    const sheets = await next;
    if (index + 1 < packed.slabs.length) next = decode(packed.slabs[index + 1]);
    const part = codes.subarray(
      index * packed.thickness * rows * columns,
      (index + 1) * packed.thickness * rows * columns,
    );
    placeBlocks(
      part,
      columns,
      rows,
      bytes(slab.isNear),
      sheets.map((sheet) => sheet && pixels(sheet)),
    );
  }
  return new Volume(packed, codes, packed.values);
}

/** Its values are distances from the skeleton. @param {NonNullable<PackedVoxels["skeleton"]>} packed */
export async function unpackSkeleton(packed) {
  const { data } = pixels(await decoded(packed.picture));
  const codes = new Uint8Array(data.length / 4).map((_, at) => data[4 * at]);
  return new Volume(
    packed,
    codes,
    Array.from({ length: 256 }, (_, code) => code * packed.step),
  );
}

/** @type {(codes: Uint8Array, columns: number, rows: number, isNear: Uint8Array, sheets: (ImageData | null)[]) => void} */
function placeBlocks(codes, columns, rows, isNear, sheets) {
  const taken = [0, 0];
  let block = 0;
  for (let slice = 0; slice < codes.length; slice += rows * columns) {
    for (let top = 0; top < rows; top += BLOCK) {
      for (let left = 0; left < columns; left += BLOCK, block++) {
        const which = (isNear[block >> 3] >> (7 - (block & 7))) & 1;
        const { data, width } = /** @type {ImageData} */ (sheets[which]);
        const across = taken[which]++ * BLOCK;
        const wide = Math.min(BLOCK, columns - left),
          high = Math.min(BLOCK, rows - top);
        let from = 4 * (Math.floor(across / width) * BLOCK * width + (across % width));
        for (let row = 0, to = slice + top * columns + left; row < high; row++, from += 4 * width, to += columns) {
          for (let column = 0; column < wide; column++) codes[to + column] = data[from + 4 * column];
        }
      }
    }
  }
}

/** @param {string} base64 */
function bytes(base64) {
  const text = atob(base64),
    result = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) result[at] = text.charCodeAt(at);
  return result;
}

/** @param {string} base64 */
const decoded = (base64) => createImageBitmap(new Blob([bytes(base64)]), { colorSpaceConversion: "none" });

/** @param {ImageBitmap} picture */
function pixels(picture) {
  const { width, height } = picture;
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (
    new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true })
  );
  context.drawImage(picture, 0, 0);
  picture.close();
  return context.getImageData(0, 0, width, height);
}
