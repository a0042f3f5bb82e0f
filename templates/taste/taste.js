// Splitting a card: the tastes that were given the same title make one new card.
document.addEventListener("submit", ({ target: form }) => {
  if (!form.dataset.split) return;
  const shares = Map.groupBy(new FormData(form), ([, title]) => title.trim());
  const parts = [...shares].map(([title, entries]) => ({ title, tastes: entries.map(([id]) => id) }));
  aura.perform(form, "card_split", { id: form.dataset.split, parts, signer: aura.setting("signer") ?? "" });
});
