export const $ = (id) => document.getElementById(id);

/** Children that are strings become text nodes, so nothing is ever parsed as markup. */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const swatch = (colour) => make("i", { className: "swatch", style: `background: rgb(${colour})` });

export async function call(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api/${path}`, body === undefined ? {} : post).catch(() => {
    throw new Error("The server does not answer. Start it again, then retry.");
  });
  const content = await response.json().catch(() => ({ detail: "The server failed; see its terminal." }));
  if (!response.ok) throw new Error(content.detail);
  return content;
}

export function showError(error) {
  $("error").hidden = !error;
  $("error").textContent = error?.message ?? "";
}

/** Wraps an event handler, so that its failure is shown on the page. */
export const guarded = (handler) => async (event) => {
  showError(null);
  try {
    await handler(event);
  } catch (error) {
    showError(error);
  }
};
