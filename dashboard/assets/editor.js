// The editor of a sweep file: its line numbers, its faulty line, and its text after Back.

/**
 * @param {HTMLTextAreaElement} editor
 * @param {HTMLElement} gutter
 */
function setUp(editor, gutter) {
  const fault = Number(document.getElementById("faulty-line")?.dataset.line);
  const showNumbers = () => {
    const lines = editor.value.split("\n");
    gutter.textContent = lines.map((_, index) => `${index + 1 === fault ? "▶ " : ""}${index + 1}\n`).join("");
    gutter.scrollTop = editor.scrollTop;
  };
  // The entry in the history keeps the text, whatever the browser does with the page.
  const remember = () => history.replaceState({ source: editor.value }, "");
  editor.value = history.state?.source ?? editor.value;
  editor.addEventListener("input", showNumbers);
  editor.addEventListener("change", remember);
  editor.addEventListener("scroll", () => gutter.scrollTo({ top: editor.scrollTop }));
  editor.form?.addEventListener("submit", remember);
  showNumbers();
  if (fault) goToLine(editor, fault);
}

/**
 * @param {HTMLTextAreaElement} editor
 * @param {number} number Counted from 1.
 */
function goToLine(editor, number) {
  const lines = editor.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((length, line) => length + line.length + 1, 0);
  editor.setSelectionRange(start, start);
  editor.focus({ preventScroll: true });
  editor.scrollTop = (editor.scrollHeight * (number - 1)) / lines.length - editor.clientHeight / 2;
}

const editor = document.getElementById("source");
const gutter = document.getElementById("gutter");
if (editor instanceof HTMLTextAreaElement && gutter) setUp(editor, gutter);
