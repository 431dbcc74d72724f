// A reader's unsaved edits. The server applies them and measures; they last through a reload of the tab.

import { html, say } from "ribvert/dom.js";
import { Refusal, ask, reader } from "ribvert/server.js";

/** The scan's edits from before a reload. @type {(name: string) => {key?: string, edits?: Edit[]}} */
export const unsaved = (name) => JSON.parse(sessionStorage.getItem(storedAs(name)) ?? "{}");
const storedAs = (/** @type {string} */ name) => `ribvert edits ${name}`;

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
    const { key, edits } = unsaved(state.opened.name);
    if (edits && key === state.opened.key)
      this.inTurn(() => this.preview(edits).then(() => say("Your unsaved changes are restored.")));
    else if (edits) {
      this.keep([]);
      say("Your unsaved changes no longer apply, as the scan or the models have changed.", true);
    }
  }

  /** Edits name marks and bodies by their places in the lists, which a save or another number of bodies changes. */
  get numbering() {
    return `${this.state.opened.key} ${this.state.reading.bodies.length}`;
  }

  /** @param {Edit[]} before @param {Edit} edit @param {string} numbering As it was when the edit was made. */
  async append(before, edit, numbering) {
    if (numbering !== this.numbering) throw new Error("The list changed before your last step, so that was not made.");
    await this.preview([...before, edit]);
  }

  get query() {
    return { image: this.state.opened.name, key: this.state.opened.key };
  }

  /** @param {Edit} edit @param {() => void} [then] Once it is made. */
  add(edit, then) {
    const { numbering } = this;
    this.inTurn(() => this.append(this.edits, edit, numbering).then(then));
  }

  /** A whole drag is one edit. @param {Edit} [edit] */
  drag(edit) {
    const isQueued = Boolean(this.waiting);
    this.waiting = edit ?? this.waiting;
    if (isQueued || !edit) return;
    const { numbering } = this;
    this.inTurn(() => {
      const latest = /** @type {Edit} */ (this.waiting);
      this.waiting = undefined;
      return this.append((this.undragged ??= this.edits), latest, numbering);
    });
  }

  drop() {
    this.inTurn(async () => (this.undragged = undefined));
  }

  undo() {
    this.inTurn(() => this.preview(this.edits.slice(0, -1)));
  }

  /** @param {string} [overrule] The message about others' newer labels, if this is to go on top of them. */
  save(overrule) {
    /** @type {HTMLElement} */ (document.activeElement).blur(); // a number that is being typed counts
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
    const { name, key } = this.state.opened;
    if (edits.length) sessionStorage.setItem(storedAs(name), JSON.stringify({ key, edits }));
    else sessionStorage.removeItem(storedAs(name));
  }

  /** A refusal is shown, and leaves the edits as they were. @param {() => Promise<unknown>} request */
  inTurn(request) {
    this.queue = this.queue.then(request).catch((error) => {
      const isConflict = error instanceof Refusal && error.status === 409;
      say(
        `${error.message} `,
        true,
        isConflict && html("button", { click: () => this.save(error.message) }, "Save mine as the next version"),
      );
      this.state.update({ reading: { ...this.state.reading } }); // puts the controls back
    });
  }
}
