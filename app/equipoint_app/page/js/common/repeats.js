// A double click, or a key that is held down, acts once. The first action may finish, and even replace the button,
// before the second arrives, so this cannot be left to each button.

function discardEvent(event) {
  event.preventDefault();
  event.stopPropagation();
}

function onClick(event) {
  if (event.detail > 1 && event.target.closest("button:not(.repeatable)")) discardEvent(event);
}

function onKeyDown(event) {
  if (event.repeat && event.key === "Enter" && event.target.closest("input, button")) discardEvent(event);
}

document.addEventListener("click", onClick, { capture: true });
document.addEventListener("keydown", onKeyDown, { capture: true });
