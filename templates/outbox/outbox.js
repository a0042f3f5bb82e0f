// Copy gives a message with its id, so that the host's log confirms it once it is pasted.
document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy-message]");
  if (!button) return;
  try {
    await navigator.clipboard.writeText(button.dataset.copyMessage);
    aura.toast(button.dataset.done);
  } catch (error) {
    aura.toast(error.message, { bad: true });
  }
});
