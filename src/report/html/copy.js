for (const text of document.querySelectorAll(".paste")) {
  const button = document.createElement("button");
  text.after(button);
  button.textContent = "Copy";
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      // A page served over plain HTTP has no clipboard.
      button.textContent = "Selected";
    }
  });
}

// For browsers whose style sheets cannot unfold.
addEventListener("beforeprint", () => {
  for (const fold of document.querySelectorAll("details")) fold.open = true;
});
