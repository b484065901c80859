// Presses the button, but not in a page that was only loaded ahead and that nobody has seen.
"use strict";

const form = document.getElementById("link");
const button = form.querySelector("button");

function pressIfSeen() {
  if (!document.hidden && !document.prerendering) button.click();
}

// A second press would find the link used up.
form.addEventListener("submit", () => (button.disabled = true));
document.addEventListener("visibilitychange", pressIfSeen);
document.addEventListener("prerenderingchange", pressIfSeen);
pressIfSeen();
