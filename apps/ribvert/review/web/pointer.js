// The mouse in a view. Buttons do what they do in OHIF.

import { distance, minus, plus } from "ribvert/vector.js";

const CLICK_PX = 4; // a press that moves less is a click
const NOTCH_PX = 100; // of a wheel; a touchpad sends less at a time

/** @typedef {import("ribvert/view.js").View} View */
/** @typedef {(from: Point, to: Point) => Edit | undefined} Dragged The edit for a drag between two places in the picture. */

/** What dragging each mark does. @type {WeakMap<Element, Dragged>} */
const draggable = new WeakMap();

/** @type {(element: Element, dragged: Dragged) => void} */
export function onDrag(element, dragged) {
  element.setAttribute("data-drag", "");
  draggable.set(element, dragged);
}

/** @type {(choice: Choice) => Record<string, string>} The attributes of something that can be chosen by a click. */
export const choosing = ({ kind, index }) => ({ "data-choice": `${kind} ${index}` });

/** @type {(target: EventTarget | null) => Choice | undefined} */
export function choiceAt(target) {
  const [kind, index] =
    /** @type {Element} */ (target).closest("[data-choice]")?.getAttribute("data-choice")?.split(" ") ?? [];
  return kind ? /** @type {Choice} */ ({ kind, index: Number(index) }) : undefined;
}

/** @param {View} view */
export function listen(view) {
  const { element, state } = view;
  /** @param {MouseEvent} event */
  const pixelOf = ({ clientX, clientY }) => {
    const { left, top } = element.getBoundingClientRect();
    return [clientX - left, clientY - top];
  };
  /** @param {Event} event */
  const onButton = (event) => event.target instanceof HTMLButtonElement;

  element.addEventListener("pointerdown", (/** @type {PointerEvent} */ press) => {
    if (onButton(press)) return;
    const start = pixelOf(press),
      flat = view.fromScreen(start),
      choice = choiceAt(press.target);
    const dragged = press.button === 0 && !press.shiftKey && draggable.get(/** @type {Element} */ (press.target));
    let last = start,
      hasMoved = false;
    element.setPointerCapture(press.pointerId);
    element.onpointermove = (/** @type {PointerEvent} */ event) => {
      const now = pixelOf(event),
        [right, down] = minus(now, last);
      if (!(hasMoved ||= distance(now, start) >= (dragged ? 1 : CLICK_PX))) return;
      last = now;
      if (dragged) {
        if (choice) state.chosen = choice;
        state.draft?.drag(dragged(flat, view.fromScreen(now)));
      } else if (press.button === 2) view.zoomBy(Math.exp(-down / 120), flat);
      else if (press.button === 1 || press.shiftKey) {
        view.pan = plus(view.pan, [right, down], -1 / view.scale);
        state.update({});
      } else view.drag(right, down);
    };
    element.onlostpointercapture = () => {
      element.onpointermove = element.onlostpointercapture = null;
      if (hasMoved) state.draft?.drop();
      else if (press.button === 0 && choice) state.choose(choice);
      else if (press.button === 0) view.click(flat);
    };
  });

  let turned = 0;
  element.addEventListener(
    "wheel",
    (/** @type {WheelEvent} */ event) => {
      event.preventDefault();
      const amount = Math.max(-1, Math.min(1, event.deltaMode ? event.deltaY : (2 * event.deltaY) / NOTCH_PX));
      if (event.ctrlKey) return view.zoomBy(1.25 ** -amount, view.fromScreen(pixelOf(event)));
      const notches = Math.trunc((turned += amount));
      turned -= notches;
      if (notches) view.scroll(notches);
    },
    { passive: false },
  );
  element.addEventListener("dblclick", (/** @type {Event} */ event) => onButton(event) || view.enlarge());
  element.addEventListener("contextmenu", (/** @type {Event} */ event) => event.preventDefault());
}
