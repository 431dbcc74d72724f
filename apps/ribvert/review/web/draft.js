// A reader's unsaved edits. The server applies them and measures; they last through a reload of the tab.

import { html, say } from "ribvert/dom.js";
import { Refusal, ask, reader } from "ribvert/server.js";

export class Draft {
  /** @param {import("ribvert/state.js").State} state */
  constructor(state) {
    this.state = state;
    /** Those that the server has taken. @type {Edit[]} */
    this.edits = [];
    /** Requests go one at a time, in order. @type {Promise<unknown>} */
    this.queue = Promise.resolve();
    /** A drag's latest position, until it is sent. @type {Edit | undefined} */
    this.waiting = undefined;
    /** The edits from before the drag. @type {Edit[] | undefined} */
    this.undragged = undefined;
    addEventListener("beforeunload", (event) => this.edits.length && event.preventDefault());
    const kept = sessionStorage.getItem(this.storageKey);
    if (kept) this.inTurn(() => this.preview(JSON.parse(kept)).then(() => say("Your unsaved changes are restored.")));
  }

  get storageKey() {
    return `ribvert edits ${this.state.opened.key}`;
  }

  get query() {
    return { image: this.state.opened.name, key: this.state.opened.key };
  }

  /** @param {Edit} edit @param {() => void} [then] Once it is made. */
  add(edit, then) {
    this.inTurn(() => this.preview([...this.edits, edit]).then(then));
  }

  /** A whole drag is one edit. @param {Edit} [edit] */
  drag(edit) {
    const isQueued = Boolean(this.waiting);
    this.waiting = edit ?? this.waiting;
    if (isQueued || !edit) return;
    this.inTurn(() => {
      const latest = /** @type {Edit} */ (this.waiting);
      this.waiting = undefined;
      return this.preview([...(this.undragged ??= this.edits), latest]);
    });
  }

  drop() {
    this.inTurn(async () => (this.undragged = undefined));
  }

  undo() {
    this.inTurn(() => this.preview(this.edits.slice(0, -1)));
  }

  /** @param {boolean} overrule Whether to go on top of a label that someone else has saved meanwhile. */
  save(overrule = false) {
    const by = reader();
    if (!by) return;
    this.inTurn(async () => {
      if (!this.edits.length) return;
      const { changed } = this.state.reading;
      say("Saving…");
      const opened = await ask("POST", "review/save", this.query, { edits: this.edits, by, overrule });
      this.keep([]);
      this.state.reopen(opened);
      say(`Saved: ${changed.join(", ")}.`);
    });
  }

  /** @param {Edit[]} edits */
  async preview(edits) {
    const reading = await ask("POST", "review/preview", this.query, { edits });
    this.keep(edits);
    say("");
    this.state.revise({ ...reading, labels: this.state.reading.labels });
  }

  /** @param {Edit[]} edits */
  keep(edits) {
    this.edits = edits;
    if (edits.length) sessionStorage.setItem(this.storageKey, JSON.stringify(edits));
    else sessionStorage.removeItem(this.storageKey);
  }

  /** A refusal is shown, and leaves the edits as they were. @param {() => Promise<unknown>} request */
  inTurn(request) {
    this.queue = this.queue.then(request).catch((error) => {
      const isConflict = error instanceof Refusal && error.status === 409;
      say(
        `${error.message} `,
        true,
        isConflict && html("button", { click: () => this.save(true) }, "Save mine as the next version"),
      );
      this.state.update({ reading: { ...this.state.reading } }); // puts the controls back
    });
  }
}
