for (const text of document.querySelectorAll(".paste")) {
  const button = document.createElement("button");
  text.after(button);
  button.textContent = "Copy";
  button.ariaLive = "polite";
  let reset;
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      // A page served over plain HTTP has no clipboard.
      button.textContent = "Selected";
    }
    // The clipboard moves on, so the button must not go on saying that it holds this.
    clearTimeout(reset);
    reset = setTimeout(() => button.replaceChildren("Copy"), 2000);
  });
}

// For browsers whose style sheets cannot unfold.
addEventListener("beforeprint", () => {
  for (const fold of document.querySelectorAll("details")) fold.open = true;
});
