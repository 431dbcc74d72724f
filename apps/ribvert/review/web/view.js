// One picture: a canvas for its pixels and SVG for its marks. Its own coordinates, u and v, run right and down in mm.

import { fill, html, svg } from "ribvert/dom.js";
import { listen } from "ribvert/pointer.js";
import { clamp, mapped, minus, plus } from "ribvert/vector.js";

/** @typedef {import("ribvert/state.js").State} State */
/** @typedef {{left: number, top: number, pitch: number, columns: number, rows: number}} Raster Its corner is in u and v. */

const MESH_MM = 3; // between the points at which a curved patch is placed exactly
const LETTERS = [
  ["R", "L"],
  ["A", "P"],
  ["F", "H"],
];
const CLEAR = 0.45; // of a direction, to earn its letter

/** The letters for both ends of a direction. @type {(direction: Point) => string[]} */
function letters(direction) {
  const axes = [0, 1, 2].filter((axis) => Math.abs(direction[axis]) > CLEAR);
  axes.sort((one, other) => Math.abs(direction[other]) - Math.abs(direction[one]));
  return [-1, 1].map((sign) => axes.map((axis) => LETTERS[axis][Number(sign * direction[axis] > 0)]).join(""));
}

/** The letters at the left, right, top and bottom of a picture with these directions. */
export const edgesOf = (/** @type {Point} */ right, /** @type {Point} */ down) => [...letters(right), ...letters(down)];

export class View {
  /** @param {State} state @param {string} id */
  constructor(state, id) {
    this.state = state;
    this.zoom = 1;
    /** From the middle of the extent to that of the picture. */
    this.pan = [0, 0];
    this.scale = 1; // screen pixels a millimetre
    this.middle = [0, 0];
    this.size = [0, 0];
    this.painted = { key: "", isFine: false, window: state.window };
    /** @type {Float32Array | null} */
    this.samples = null;
    this.canvas = html("canvas");
    this.overlay = svg("svg");
    this.captions = [html("h2"), html("span", { class: "note" }), html("span", { class: "side" })];
    this.edges = ["left", "right", "top", "bottom"].map((edge) => html("span", { class: `edge ${edge}` }));
    const buttons = [
      html("button", { title: "Zoom out", click: () => this.zoomBy(1 / 1.5) }, "−"),
      html("button", { title: "Zoom in", click: () => this.zoomBy(1.5) }, "+"),
      html("button", { title: "Enlarge this view, or go back", click: () => this.enlarge() }, "⤢"),
    ];
    const parts = [
      this.canvas,
      this.overlay,
      ...this.captions,
      ...this.edges,
      html("div", { class: "buttons" }, ...buttons),
    ];
    this.element = html("div", { id, class: "view" }, ...parts);
    this.element.style.gridArea = id;
    listen(this);
    new ResizeObserver(() => {
      this.size = [this.element.clientWidth, this.element.clientHeight];
      state.update({});
    }).observe(this.element);
  }

  // What each kind of view says for itself.

  /** What fits the picture before it is zoomed. @returns {Box} */
  extent() {
    return this.patches()[0].box;
  }

  /** @returns {Patch[]} */
  patches() {
    return [];
  }

  /** All that its pixels depend on, other than the window and what part is in view. @returns {unknown} */
  key() {
    return null;
  }

  /** Where a point of the patient is in the picture, or would be if it lay in it. @param {Point} point */
  place(point) {
    return point;
  }

  /** @returns {Element[]} */
  marks() {
    return [];
  }

  /** @returns {{title: string, note?: string, side?: string, edges: string[]}} */
  words() {
    return { title: "", edges: [] };
  }

  /** @param {number} _notches Of the wheel, downwards. */
  scroll(_notches) {}

  /** With the main button. @param {number} right @param {number} down In screen pixels. */
  drag(right, down) {
    const [black, white] = this.state.window;
    const width = Math.max(
      (white - black) * Math.exp(right / 200),
      this.state.volume.values[128] - this.state.volume.values[127],
    );
    const level = (black + white) / 2 + (down * width) / 400;
    this.state.update({ window: [level - width / 2, level + width / 2] });
  }

  /** @param {Point} flat */
  click(flat) {
    const point = this.pointAt(flat);
    if (point) this.state.moveTo(point);
  }

  /** The place in the patient. @param {Point} flat @returns {Point | undefined} */
  pointAt([u, v]) {
    return this.patches()
      .find(({ box }) => u >= box[0] && v >= box[1] && u <= box[2] && v <= box[3])
      ?.at(u, v);
  }

  // Between the picture and the screen.

  /** @param {Point} flat */
  toScreen([u, v]) {
    return [u, v].map((value, axis) => (value - this.middle[axis]) * this.scale + this.size[axis] / 2);
  }

  /** @param {Point} pixel */
  fromScreen(pixel) {
    return pixel.map((value, axis) => (value - this.size[axis] / 2) / this.scale + this.middle[axis]);
  }

  /** @param {number} factor @param {Point} [about] What stays in place: by default, the chosen place. */
  zoomBy(factor, about = this.place(this.state.cursor)) {
    const zoom = clamp(this.zoom * factor, 1, 40);
    this.pan = zoom === 1 ? [0, 0] : plus(this.pan, minus(about.slice(0, 2), this.middle), 1 - this.zoom / zoom);
    this.zoom = zoom;
    this.state.update({});
  }

  /** A zoomed picture centres on the chosen place. */
  reveal() {
    const [left, top, right, bottom] = this.extent();
    this.pan =
      this.zoom > 1
        ? minus(this.place(this.state.cursor).slice(0, 2), [(left + right) / 2, (top + bottom) / 2])
        : [0, 0];
  }

  reset() {
    [this.zoom, this.pan] = [1, [0, 0]];
  }

  enlarge() {
    this.element.classList.toggle("enlarged");
  }

  // Drawing.

  /** At once, with quick pixels if they have changed. */
  draw() {
    if (!this.size[0] || !this.size[1]) return;
    const [left, top, right, bottom] = this.extent();
    this.scale = this.zoom * Math.min(this.size[0] / (right - left), this.size[1] / (bottom - top));
    this.middle = plus([(left + right) / 2, (top + bottom) / 2], this.pan);
    const key = JSON.stringify([this.key(), this.size, this.scale, this.middle]);
    if (key !== this.painted.key) {
      this.painted.key = key;
      for (const _ of this.paint(false));
    } else if (this.painted.window !== this.state.window) this.applyWindow();
    fill(this.overlay, ...this.marks());
    const { title, note, side, edges } = this.words();
    [title, note, side].forEach((text, at) => fill(this.captions[at], text));
    this.edges.forEach((edge, at) => fill(edge, edges[at]));
  }

  /** It pauses often, so that a fine picture can be given up half-way. @param {boolean} isFine @returns {Generator<void>} */
  *paint(isFine) {
    const { volume } = this.state;
    const raster = this.raster(
      isFine
        ? Math.max(1 / (this.scale * devicePixelRatio), volume.finest / 3)
        : Math.max(1.6 / this.scale, volume.finest / 1.2),
    );
    const samples = new Float32Array(raster.columns * raster.rows).fill(NaN);
    for (const patch of this.patches()) yield* sample(volume, patch, raster, samples, isFine);
    this.samples = samples;
    this.resize(raster, isFine);
    this.applyWindow();
  }

  /** Pixels that cover the screen. @param {number} pitch @returns {Raster} */
  raster(pitch) {
    const [left, top] = this.fromScreen([0, 0]);
    const [columns, rows] = this.size.map((pixels) => Math.ceil(pixels / this.scale / pitch));
    return { left, top, pitch, columns, rows };
  }

  /** @param {Raster} raster @param {boolean} isFine */
  resize({ pitch, columns, rows }, isFine) {
    Object.assign(this.canvas, { width: columns, height: rows });
    Object.assign(this.canvas.style, {
      width: `${columns * pitch * this.scale}px`,
      height: `${rows * pitch * this.scale}px`,
    });
    this.painted.isFine = isFine;
  }

  applyWindow() {
    const { samples, canvas } = this;
    const [black, white] = (this.painted.window = this.state.window);
    if (!samples) return;
    const image = new ImageData(canvas.width, canvas.height);
    const { data } = image,
      gain = 255 / (white - black);
    for (let at = 0; at < samples.length; at++) {
      data[4 * at] = data[4 * at + 1] = data[4 * at + 2] = (samples[at] - black) * gain;
      data[4 * at + 3] = 255;
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
  }
}

/**
 * Reads one patch into `samples`, a band of rows at a time.
 * @param {import("ribvert/volume.js").Volume} volume @param {Patch} patch @param {Raster} raster
 * @param {Float32Array} samples @param {boolean} isFine
 */
function* sample(volume, { box, at }, { left, top, pitch, columns, rows }, samples, isFine) {
  const [first, last] = [box[0], box[2]].map((u) => clamp(Math.round((u - left) / pitch), 0, columns));
  const [highest, lowest] = [box[1], box[3]].map((v) => clamp(Math.round((v - top) / pitch), 0, rows));
  const step = volume.isPicture ? 32 : clamp(Math.round(MESH_MM / pitch), 6, 32);
  /** @param {number} row */
  const nodes = (row) =>
    Array.from({ length: Math.ceil((last - first) / step) + 1 }, (_, node) =>
      mapped(volume.toIndex, at(left + (first + node * step + 0.5) * pitch, top + (row + 0.5) * pitch)),
    );
  for (let row = highest, upper = nodes(row); row < lowest; row += step) {
    const lower = nodes(row + step);
    for (let down = 0; down < Math.min(step, lowest - row); down++) {
      sampleRow(
        volume,
        upper,
        lower,
        down / step,
        step,
        samples.subarray((row + down) * columns + first, (row + down) * columns + last),
        isFine,
      );
    }
    upper = lower;
    yield;
  }
}

/**
 * @param {import("ribvert/volume.js").Volume} volume @param {Point[]} upper @param {Point[]} lower The mesh's indices.
 * @param {number} share Of the way down between them. @param {number} step @param {Float32Array} row @param {boolean} isFine
 */
function sampleRow(volume, upper, lower, share, step, row, isFine) {
  const keep = 1 - share;
  for (let node = 0, column = 0; column < row.length; node++) {
    const a = upper[node],
      b = lower[node],
      c = upper[node + 1],
      d = lower[node + 1];
    let i = a[0] * keep + b[0] * share,
      j = a[1] * keep + b[1] * share,
      k = a[2] * keep + b[2] * share;
    const di = (c[0] * keep + d[0] * share - i) / step,
      dj = (c[1] * keep + d[1] * share - j) / step,
      dk = (c[2] * keep + d[2] * share - k) / step;
    for (const end = Math.min(column + step, row.length); column < end; column++, i += di, j += dj, k += dk) {
      if (volume.holds(i, j, k)) row[column] = isFine ? volume.cubic(i, j, k) : volume.linear(i, j, k);
    }
  }
}
