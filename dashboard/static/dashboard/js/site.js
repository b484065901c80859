// What every page does: live updates that disturb nothing, confirmations, and copying.
"use strict";

const banner = document.getElementById("offline");
const isPoll = (event) => event.detail.elt.hasAttribute("data-poll");

function warn(text) {
  banner.textContent = text;
  banner.hidden = !text;
}

// The server does not know which sections the reader has opened.
Idiomorph.defaults.callbacks.beforeAttributeUpdated = (name) => name !== "open";

document.addEventListener("htmx:beforeRequest", (event) => {
  if (isPoll(event) && document.hidden) event.preventDefault();
});

document.addEventListener("htmx:afterRequest", (event) => {
  const status = event.detail.xhr.status;
  if (event.detail.successful) warn("");
  else if (status === 404 && isPoll(event)) location.reload();
  else if (status === 401) warn("You are signed out. Sign in in another tab, then try again.");
  else if (status) warn(`The server refused that (HTTP ${status}). Nothing here is lost.`);
});

document.addEventListener("htmx:sendError", () => warn("The server is not answering."));

// Signing in again replaces the token that the open page was given.
document.addEventListener("htmx:configRequest", (event) => {
  const token = document.cookie.match(/(?:^|; )csrftoken=(\w+)/);
  const parameters = event.detail.parameters;
  if (token && parameters.csrfmiddlewaretoken) parameters.csrfmiddlewaretoken = token[1];
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const text = target.previousElementSibling;
  getSelection().selectAllChildren(text);
  // The clipboard API is missing on plain HTTP, other than on localhost.
  if (navigator.clipboard) await navigator.clipboard.writeText(text.textContent);
  else document.execCommand("copy");
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});
