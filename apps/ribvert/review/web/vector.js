// Points and directions, as arrays of numbers.

export const LEFT = [1, 0, 0];
export const BACK = [0, 1, 0];
export const FOOT = [0, 0, -1];

/** `a` plus `b`, or plus so many `times` `b`. @type {(a: Point, b: Point, times?: number) => Point} */
export const plus = (a, b, times = 1) => a.map((value, axis) => value + b[axis] * times);

/** @type {(a: Point, b: Point) => Point} */
export const minus = (a, b) => plus(a, b, -1);

/** @type {(a: Point, factor: number) => Point} */
export const scaled = (a, factor) => a.map((value) => value * factor);

/** @type {(a: Point, b: Point) => number} */
export const dot = (a, b) => a.reduce((sum, value, axis) => sum + value * b[axis], 0);

/** @type {(a: Point, b: Point) => Point} */
export const cross = ([a, b, c], [x, y, z]) => [b * z - c * y, c * x - a * z, a * y - b * x];

/** @type {(a: Point, b: Point) => number} */
export const distance = (a, b) => Math.hypot(...minus(a, b));

/** @type {(a: Point) => Point} */
export const unit = (a) => scaled(a, 1 / (Math.hypot(...a) || 1));

/** @type {(a: Point, b: Point, share: number) => Point} */
export const between = (a, b, share) => a.map((value, axis) => value + (b[axis] - value) * share);

/** @type {(points: Point[]) => Point} */
export const mean = (points) =>
  scaled(
    points.reduce((a, b) => plus(a, b)),
    1 / points.length,
  );

/** By a matrix of three rows, whose fourth column is a shift. @type {(rows: number[][], point: Point) => Point} */
export const mapped = (rows, [x, y, z]) => rows.map((row) => row[0] * x + row[1] * y + row[2] * z + row[3]);

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The index of the item that costs least, or -1. @type {<T>(items: T[], cost: (item: T) => number) => number} */
export function least(items, cost) {
  const costs = items.map(cost);
  return costs.indexOf(Math.min(...costs));
}

/** Around flat points. @type {(points: Point[], margin?: number) => Box} */
export function boxAround(points, margin = 0) {
  const [us, vs] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return [Math.min(...us) - margin, Math.min(...vs) - margin, Math.max(...us) + margin, Math.max(...vs) + margin];
}
