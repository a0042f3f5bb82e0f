// What makes a text area an editor: indenting, and opening at a line.
let lastKey;

export const lineAtCaret = (editor) => editor.value.slice(0, editor.selectionStart).split("\n").length;

export function showLine(editor, line) {
  const offset = editor.value.split("\n", line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  editor.setSelectionRange(offset, offset);
  editor.scrollTop = line * parseFloat(getComputedStyle(editor).lineHeight) - editor.clientHeight / 2;
}

// Tab indents as the file does, and Shift+Tab takes that back. After Esc, both move the focus.
export function indent(event) {
  const { target: editor, target: { value, selectionStart: from, selectionEnd: to } } = event;
  const isLeaving = lastKey === "Escape";
  if (event.key !== "Shift") lastKey = event.key;
  if (event.key !== "Tab" || isLeaving || event.ctrlKey || event.altKey || event.metaKey) return;
  event.preventDefault();
  const unit = value.match(/^(\t| {2,8})(?=\S)/m)?.[1] ?? "\t";
  // Unlike setting the value, this command can be undone with Ctrl+Z.
  const insert = (text) => document.execCommand("insertText", false, text);
  if (from === to && !event.shiftKey) return insert(unit);
  const start = value.slice(0, from).lastIndexOf("\n") + 1;
  const end = `${value}\n`.indexOf("\n", Math.max(from, to - 1));
  const lines = value.slice(start, end);
  const moved = event.shiftKey ? lines.replace(new RegExp(`^(\\t| {1,${unit.length}})`, "gm"), "") : lines.replace(/^(?=.)/gm, unit);
  if (moved === lines) return;
  editor.setSelectionRange(start, end);
  insert(moved);
  const caret = Math.max(start, from + moved.length - lines.length);
  editor.setSelectionRange(...(from === to ? [caret, caret] : [start, start + moved.length]));
}
