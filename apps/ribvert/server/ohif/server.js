// Asking the server that OHIF came from, and telling the annotator what it said.

const NAME = "ribvert reader"; // shared with the worklist

export const annotator = () => localStorage.getItem(NAME)?.trim() || "";
export const rememberAnnotator = (name) => localStorage.setItem(NAME, name);

export class Refusal extends Error {
  constructor(status, text) {
    let message = status ? `The server failed (${status}).` : "The server does not answer.";
    try {
      message = String(JSON.parse(text).detail ?? message);
    } catch {
      // not one of our replies
    }
    super(message);
    this.status = status;
  }
}

/** `files` go into a form, and otherwise the parameters are the body. */
export async function ask(method, path, params, files) {
  let body = JSON.stringify({ ...params, client_id: annotator() || "unknown" });
  if (files) {
    const form = new FormData();
    form.append("params", body);
    for (const [key, file] of Object.entries(files)) form.append(key, file);
    body = form;
  }
  const reply = await fetch(path, { method, body: method === "GET" ? null : body }).catch(() => {
    throw new Refusal(0);
  });
  if (!reply.ok) throw new Refusal(reply.status, await reply.text());
  return reply;
}

/** The panel shows the last message for as long as it holds. */
export const news = Object.assign(new EventTarget(), { message: "", type: "" });

export function tell(message, type = "info") {
  Object.assign(news, { message, type }).dispatchEvent(new Event("change"));
  // Later than the stock tabs' own notices, which would cover it.
  const notice = () => services.uiNotificationService.show({ title: "ribvert", message, type, duration: 8000 });
  if (type !== "info") setTimeout(notice, 100);
}
