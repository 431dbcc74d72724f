// What all views share: the scan, its reading, and the place in it that the reader has chosen.

import { Course } from "ribvert/course.js";
import { clamp, distance, least, mapped, mean } from "ribvert/vector.js";

const ON_RIB_MM = 14;
const BESIDE_RIB_MM = 45; // a vertebra's own ribs begin this near its upper back corner

/** @param {VertebralBody} body */
export const middleOf = (body) => mean(body.landmarks);

export class State extends EventTarget {
  /** @param {Opened} opened @param {import("ribvert/volume.js").Volume} volume @param {number[]} window */
  constructor(opened, volume, window) {
    super();
    this.opened = opened;
    this.reading = opened.reading;
    this.courses = opened.courses.map((data) => new Course(data));
    this.volume = volume;
    /** The values that are black and white. */
    this.window = window;
    this.cursor = mean(volume.corners);
    /** Where the cursor began, if the reader did not put it there. */
    this.unchosen = this.cursor;
    /** @type {Choice | null} */
    this.chosen = null;
    /** The rib in the curved views. */
    this.rib = 0;
    /** In degrees, by which the straightened ribs are turned. */
    this.angle = 0;
    /** Only the served page can be corrected. @type {import("ribvert/draft.js").Draft | null} */
    this.draft = null;
  }

  /** @param {Partial<State>} changes */
  update(changes) {
    Object.assign(this, changes);
    this.dispatchEvent(new Event("change"));
  }

  /** At the first finding, or with none at a middle rib or vertebra. */
  begin() {
    const { marks, bodies } = this.reading,
      { courses } = this;
    if (marks.length || bodies.some((body) => body.grade)) return this.step(1);
    const rib = least(courses, (course) => -course.length),
      own = courses[rib]?.own;
    const cursor = own?.[own.length >> 1] ?? (bodies.length ? middleOf(bodies[bodies.length >> 1]) : this.cursor);
    this.update({ rib: Math.max(rib, 0), cursor, unchosen: cursor });
  }

  /** After a save, which may put the marks in another order. @param {Opened} opened */
  reopen(opened) {
    const { chosen, cursor } = this;
    const [{ marks }, place] = [opened.reading, chosen?.kind === "mark" && this.reading.marks[chosen.index].center];
    Object.assign(this, {
      opened,
      reading: opened.reading,
      courses: opened.courses.map((data) => new Course(data)),
      rib: 0,
    });
    const index = place ? marks.findIndex((mark) => distance(mark.center, place) < 1) : -1;
    this.moveTo(cursor);
    if (index >= 0) this.choose({ kind: "mark", index });
  }

  /** After an edit, which may have taken away what was chosen. @param {Reading} reading */
  revise(reading) {
    const kind = this.chosen?.kind;
    const items = kind === "mark" ? "marks" : "bodies";
    const hasMoved = kind !== "rib" && reading[items].length !== this.reading[items].length;
    this.update({ reading, chosen: hasMoved ? null : this.chosen });
  }

  /** What the arrow keys step through. @returns {Choice[]} */
  get findings() {
    const { markOrder, bodies } = this.reading;
    const shown = [...bodies.keys()].filter((index) => bodies[index].grade);
    return [
      ...markOrder.map((index) => /** @type {Choice} */ ({ kind: "mark", index })),
      ...(shown.length || markOrder.length ? shown : [...bodies.keys()]).map(
        (index) => /** @type {Choice} */ ({ kind: "body", index }),
      ),
    ];
  }

  /** @param {Choice["kind"]} kind @param {number} index */
  isChosen(kind, index) {
    return this.chosen?.kind === kind && this.chosen.index === index;
  }

  /** @param {1 | -1} by */
  step(by) {
    const { findings } = this;
    const at = findings.findIndex(({ kind, index }) => this.isChosen(kind, index));
    if (findings.length)
      this.choose(findings[at < 0 && by < 0 ? findings.length - 1 : (at + by + findings.length) % findings.length]);
  }

  /** Every view moves to it. @param {Choice} chosen */
  choose(chosen) {
    const { kind, index } = chosen;
    if (kind === "mark") {
      const { center, rib } = this.reading.marks[index];
      this.update({ chosen, cursor: center, rib: rib ?? this.rib });
    } else if (kind === "body") {
      const body = this.reading.bodies[index];
      this.update({ chosen, cursor: middleOf(body), rib: this.ribNear(body.landmarks[2], BESIDE_RIB_MM) ?? this.rib });
    } else {
      const { own } = this.courses[index];
      this.update({ chosen, cursor: own[own.length >> 1], rib: index });
    }
    this.dispatchEvent(new Event("reveal"));
  }

  /** A place on a rib or in a vertebra chooses that. @param {Point} point @param {number} [rib] One that is meant. */
  moveTo(point, rib) {
    const cursor = this.inside(point);
    const { bodies } = this.reading;
    const body = least(bodies, (one) => distance(middleOf(one), cursor));
    const inBody =
      body >= 0 &&
      distance(middleOf(bodies[body]), cursor) < 0.6 * distance(bodies[body].landmarks[0], bodies[body].landmarks[2]);
    const index = rib ?? (inBody ? undefined : this.ribNear(cursor, ON_RIB_MM));
    if (index !== undefined) this.update({ cursor, rib: index, chosen: { kind: "rib", index } });
    else this.update({ cursor, chosen: inBody ? { kind: "body", index: body } : null });
  }

  /** The point itself, or else the nearest voxel. @param {Point} point */
  inside(point) {
    const { volume } = this;
    const [i, j, k] = mapped(volume.toIndex, point);
    return volume.holds(i, j, k)
      ? point
      : mapped(
          volume.toLps,
          [i, j, k].map((at, axis) => clamp(at, 0, volume.shape[axis] - 1)),
        );
  }

  /** @param {Point} point @param {number} reach */
  ribNear(point, reach) {
    const gaps = this.courses.map((course) => Math.min(...course.own.map((centre) => distance(centre, point))));
    const index = least(gaps, (gap) => gap);
    return gaps[index] < reach ? index : undefined;
  }
}
