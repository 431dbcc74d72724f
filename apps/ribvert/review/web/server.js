// Asking the server that a page came from.

import { byId, say } from "ribvert/dom.js";

const ROOT = new URL(location.pathname.endsWith("/review/") ? ".." : ".", location.href);
const NAME = "ribvert reader";

export class Refusal extends Error {
  /** @param {string} message @param {number} status 0 if there was no answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @type {(path: string, query?: Record<string, any>) => string} */
export const address = (path, query = {}) => String(new URL(`${path}?${new URLSearchParams(query)}`, ROOT));

/** @type {(method: string, path: string, query?: Record<string, any>, body?: object) => Promise<any>} */
export async function ask(method, path, query, body) {
  const request = { method, body: body instanceof FormData ? body : JSON.stringify(body) };
  const reply = await fetch(address(path, query), request).catch(() => {
    throw new Refusal("The server does not answer.", 0);
  });
  if (reply.ok) return reply.json();
  const { detail } = await reply.json().catch(() => ({}));
  throw new Refusal(typeof detail === "string" ? detail : `The server failed (${reply.status}).`, reply.status);
}

/** Keeps the reader's name from page to page. */
export function rememberReader() {
  byId("reader").value = localStorage.getItem(NAME) ?? "";
  byId("reader").addEventListener("input", () => localStorage.setItem(NAME, byId("reader").value));
}

/** Their name, or the empty string after asking for it. @returns {string} */
export function reader() {
  const name = byId("reader").value.trim();
  if (!name) {
    say("Enter your name first: it goes on the label.", true);
    byId("reader").focus();
  }
  return name;
}
