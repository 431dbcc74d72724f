// The served page's controls for whatever is chosen, and the state of each task's label.

import { byId, capital, fill, html } from "ribvert/dom.js";
import { Draft } from "ribvert/draft.js";
import { labelState } from "ribvert/label.js";
import { typeName } from "ribvert/lists.js";
import { rememberReader } from "ribvert/server.js";
import { middleOf } from "ribvert/state.js";
import { distance, least } from "ribvert/vector.js";

const RIB_NUMBERS = ["extra, above 1", ...Array.from({ length: 12 }, (_, at) => String(at + 1)), "extra, below 12"];
const OTHERS = { all: "recount all", below: "recount those below", none: "this one only" };

/** @type {(...parts: import("ribvert/dom.js").Child[]) => HTMLElement} */
const row = (...parts) => html("div", { class: "row" }, ...parts);

/** Afterwards the arrow keys step through findings again.
 * @type {(name: string, options: string[][], value: string, picked: (value: string) => void, kind?: string) => HTMLElement} */
function menu(name, options, value, picked, kind) {
  const change = () => {
    element.blur();
    picked(element.value);
  };
  const items = options.map(([own, words]) => html("option", { value: own, selected: own === value }, words));
  const element = html("select", { "aria-label": name, title: name, class: kind, change }, ...items);
  return element;
}

export class Editor {
  /** @param {import("ribvert/state.js").State} state */
  constructor(state) {
    this.state = state;
    this.draft = state.draft = new Draft(state);
    /** Which others follow a new number. */
    this.others = "all";
    /** @type {unknown[]} */
    this.shown = [];
    document.body.classList.add("is-served");
    rememberReader();
    byId("undo").addEventListener("click", () => this.draft.undo());
    byId("save").addEventListener("click", () => this.draft.save());
    state.addEventListener("change", () => this.show());
  }

  show() {
    const { reading, chosen } = this.state;
    if (reading === this.shown[0] && chosen === this.shown[1]) return;
    if (reading !== this.shown[0])
      fill(
        byId("labels"),
        html("h2", {}, "Labels"),
        ...Object.keys(reading.headlines).map((task) => this.label(/** @type {Task} */ (task))),
      );
    this.shown = [reading, chosen];
    const own = chosen
      ? { mark: this.markTools, rib: this.ribTools, body: this.bodyTools }[chosen.kind].call(this, chosen.index)
      : [];
    fill(byId("tools"), ...own, this.addTools());
    byId("undo").disabled = byId("save").disabled = !reading.changed.length;
    byId("save").title = reading.changed.length
      ? `Save the ${reading.changed.join(", ")} (Ctrl+S)`
      : "Nothing has changed";
  }

  /** The chosen mark, and then on to the next that is undecided. @param {"accepted" | "rejected"} verdict */
  decide(verdict) {
    const { state } = this,
      { chosen } = state;
    if (chosen?.kind !== "mark") return;
    this.draft.add({ op: "decide", mark: chosen.index, verdict });
    const { marks, markOrder } = state.reading,
      at = markOrder.indexOf(chosen.index);
    const index = markOrder.slice(at + 1).find((one) => marks[one].verdict === "candidate");
    if (index !== undefined && marks[chosen.index].verdict === "candidate") state.choose({ kind: "mark", index });
  }

  /** @param {number} mark */
  markTools(mark) {
    const { reading, opened } = this.state,
      { verdict, size, statedType, rib } = reading.marks[mark];
    const types = [["", "Type…"], ...opened.types.map((type) => [type, typeName(type)])];
    const resize = () =>
      sizes.every((one) => one.reportValidity()) &&
      this.draft.add({ op: "resize_box", mark, size: sizes.map((one) => one.valueAsNumber) });
    const sizes = ["Width", "Depth", "Height"].map((name, axis) =>
      html("input", {
        type: "number",
        min: 1,
        max: 200,
        step: "any",
        required: true,
        value: size[axis].toFixed(1),
        "aria-label": name,
        title: name,
        change: resize,
      }),
    );
    return [
      row(
        html(
          "button",
          { "aria-pressed": String(verdict === "accepted"), title: "A", click: () => this.decide("accepted") },
          "Accept",
        ),
        html(
          "button",
          { "aria-pressed": String(verdict === "rejected"), title: "R", click: () => this.decide("rejected") },
          "Reject",
        ),
        menu("Fracture type", types, statedType ?? "", (type) =>
          this.draft.add({ op: "type", mark, type: type || null }),
        ),
      ),
      row("Box, mm", ...sizes),
      ...(rib === null ? [] : this.ribTools(rib)),
    ];
  }

  /** @param {number} rib */
  ribTools(rib) {
    const { side, number, extra } = this.state.reading.ribs[rib];
    const numbers = [
      ...(number ? [] : [["", extra ? "extra" : "?"]]),
      ...RIB_NUMBERS.map((words, at) => [String(at), words]),
    ];
    const picked = (/** @type {string} */ to) =>
      this.draft.add({ op: "number_rib", rib, number: Number(to), others: this.others });
    return [
      row(
        `${capital(side)} rib`,
        menu("Rib number", numbers, String(number ?? ""), picked, "narrow"),
        this.othersMenu(),
      ),
    ];
  }

  /** @param {number} body */
  bodyTools(body) {
    const { reading, opened } = this.state,
      { level, deformity } = reading.bodies[body];
    const levels = [...(level ? [] : [["", "?"]]), ...opened.levels.map((one) => [one, one])];
    const picked = (/** @type {string} */ to) =>
      this.draft.add({ op: "name_level", body, level: to, others: this.others });
    return [
      html("p", { id: "deformity" }, capital(deformity)),
      row("Level", menu("Level", levels, level ?? "", picked, "narrow"), this.othersMenu()),
      row(html("button", { click: () => this.draft.add({ op: "remove_body", body }) }, "Remove this vertebra")),
    ];
  }

  othersMenu() {
    return menu("When a number changes", Object.entries(OTHERS), this.others, (others) => (this.others = others));
  }

  /** At the place that was last clicked. */
  addTools() {
    const { state, draft } = this,
      { headlines } = state.reading,
      kind = state.chosen?.kind;
    const fracture = () =>
      draft.add({ op: "add_fracture", at: state.cursor }, () =>
        state.choose({ kind: "mark", index: state.reading.marks.length - 1 }),
      );
    const nearest = () => least(state.reading.bodies, (one) => distance(middleOf(one), state.cursor));
    const body = () =>
      draft.add({ op: "add_body", at: state.cursor }, () => state.choose({ kind: "body", index: nearest() }));
    const title = "First click the place in any view";
    return row(
      headlines.fractures && html("button", { title, click: fracture }, "Add fracture here"),
      headlines.vertebrae &&
        kind !== "mark" &&
        kind !== "rib" &&
        html("button", { title, click: body }, "Add vertebra here"),
    );
  }

  /** @param {Task} task */
  label(task) {
    const { state } = this,
      { labels, changed, marks } = state.reading,
      label = labels[task];
    const isOpen = task === "fractures" && marks.some((mark) => mark.verdict === "candidate"),
      isChanged = changed.includes(task);
    const reviewed = (/** @type {Label} */ own) =>
      state.update({ reading: { ...state.reading, labels: { ...state.reading.labels, [task]: own } } });
    const confirm = html(
      "button",
      { click: () => this.draft.add({ op: "confirm", of: task }) },
      isOpen ? "Accept the rest" : "Right as it is",
    );
    return html(
      "div",
      { class: "label", "data-task": task },
      html("b", {}, `${capital(task)} `),
      isChanged
        ? html("span", { class: "state unsaved" }, "Not saved")
        : label
          ? labelState(state.opened.name, task, label, reviewed)
          : html("span", { class: "state faint" }, "Model's result"),
      (isOpen || (!isChanged && (!label || label.state === "sent_back" || label.state === "reassigned"))) &&
        row(confirm),
    );
  }
}
