// The new-job form: the editor, examples, and putting errors where they belong.
"use strict";

const form = document.getElementById("new-job");
const fields = form.elements;
const examples = JSON.parse(document.getElementById("example-texts").textContent);
const editor = startEditor(document.getElementById("editor"), fields.script);
let marker = null;

function startEditor(place, textarea) {
  place.hidden = false;
  textarea.hidden = true;
  const made = ace.edit(place, {
    value: textarea.value,
    mode: "ace/mode/python",
    minLines: 18,
    maxLines: 40,
    useWorker: false,
    showPrintMargin: false,
    showFoldWidgets: false,
    highlightActiveLine: false,
    enableKeyboardAccessibility: true,
    textInputAriaLabel: "Script",
  });
  made.renderer.setScrollMargin(8, 8);
  made.on("change", () => {
    textarea.value = made.getValue();
    markLine(0);
  });
  return made;
}

function markLine(line, text) {
  const session = editor.session;
  session.removeMarker(marker);
  session.setAnnotations(line ? [{ row: line - 1, type: "error", text }] : []);
  if (!line) return;
  marker = session.addMarker(new ace.Range(line - 1, 0, line - 1, 1), "culprit", "fullLine");
  editor.scrollToLine(line - 1, true);
}

function showProgram() {
  for (const part of form.querySelectorAll("[data-program]")) {
    part.hidden = part.dataset.program !== fields.program.value;
  }
  editor.resize();
}

function showAnswer() {
  const outcome = document.getElementById("outcome");
  markLine(Number(outcome.dataset.line ?? 0), outcome.dataset.message);
  const wrong = [];
  for (const error of form.querySelectorAll(".error[id]")) {
    const field = document.getElementById(error.id.replace(/_error$/, ""));
    if (!field) continue;
    field.setAttribute("aria-invalid", Boolean(error.textContent));
    field.setAttribute("aria-describedby", `${error.id} ${field.id}_helptext`);
    if (error.textContent) wrong.push(field);
  }
  for (const field of wrong) field.closest("details")?.setAttribute("open", "");
  if (wrong.length) (wrong[0] === fields.script ? editor : wrong[0]).focus();
  else if (outcome.children.length) outcome.scrollIntoView({ block: "nearest" });
}

form.addEventListener("change", ({ target }) => {
  if (target.name === "program") showProgram();
  if (target.id !== "examples" || !target.value) return;
  editor.setValue(examples[target.value], -1); // As an edit, so that undo brings the old text back.
  fields.script_name.value = target.value;
});

form.addEventListener("click", ({ target }) => {
  if (!target.dataset.root) return;
  fields.datasets.value = `${target.dataset.root}/`;
  fields.datasets.dispatchEvent(new Event("input"));
  fields.datasets.focus();
});

form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  document.getElementById("try").click();
});

// The server hangs up on a form that is too large, so its reason would never be seen.
form.addEventListener("htmx:beforeRequest", (event) => {
  const limit = Number(fields.files.dataset.limit);
  const size = [...fields.files.files].reduce((sum, file) => sum + file.size, 0);
  if (event.detail.elt !== form || size <= limit) return;
  event.preventDefault();
  const problem = `The files are over ${limit / 2 ** 20} MB; use a side input instead`;
  document.getElementById("id_files_error").textContent = problem;
  showAnswer();
});

form.addEventListener("htmx:afterRequest", (event) => {
  if (event.detail.elt === form && event.detail.successful) showAnswer();
});

// Going back to this page restores the fields, but only after the script has run.
addEventListener("pageshow", () => {
  if (fields.script.value !== editor.getValue()) editor.session.setValue(fields.script.value);
  showProgram();
});

showProgram();
showAnswer();
