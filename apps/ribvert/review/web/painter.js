// When the views are drawn: roughly in the next frame, and finely once the reader pauses.

const PAUSE_MS = 40;
const SLICE_MS = 12; // of fine painting, after which a key or the mouse gets its turn

/** The page's body is `aria-busy` until every picture is fine.
 * @param {import("ribvert/state.js").State} state @param {import("ribvert/view.js").View[]} views */
export function keepPainted(state, views) {
  let frame = 0,
    timer = 0;
  /** Each view's fine picture in the making, and what it is of. @type {Map<object, {key: string, rows: Generator<void>}>} */
  const unfinished = new Map();
  const channel = new MessageChannel(); // unlike a timer, it comes back at once

  function refine() {
    for (const end = performance.now() + SLICE_MS; !frame && !timer;) {
      const view = views.find(({ painted, size }) => !painted.isFine && size[0] && size[1]);
      if (!view) return document.body.setAttribute("aria-busy", "false");
      if (unfinished.get(view)?.key !== view.painted.key)
        unfinished.set(view, { key: view.painted.key, rows: view.paint(true) });
      if (unfinished.get(view)?.rows.next().done) unfinished.delete(view);
      if (performance.now() > end) return channel.port1.postMessage(null);
    }
  }

  function draw() {
    frame = 0;
    for (const view of views) view.draw();
    clearTimeout(timer);
    timer = setTimeout(() => {
      timer = 0;
      refine();
    }, PAUSE_MS);
  }

  channel.port2.onmessage = refine;
  state.addEventListener("change", () => {
    document.body.setAttribute("aria-busy", "true");
    frame ||= requestAnimationFrame(draw);
  });
  state.addEventListener("reveal", () => views.forEach((view) => view.reveal()));
}
