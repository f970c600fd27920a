// Filters the findings. The choice lives in the address's fragment, so that a link keeps it.
(() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const section = document.getElementById("findings");
  const findings = all(".finding");
  const valuesOf = (finding, key) => (finding.dataset[key] ?? "").split("\n").filter(Boolean);
  const hide = (element, isHidden) => element.classList.toggle("filtered", isHidden);

  const form = document.createElement("form");
  const count = document.createElement("output");
  const labels = { severity: "severity", team: "team", namespace: "namespace", owner: "owner", part: document.body.dataset.noun, hop: "hop" };
  for (const [key, label] of Object.entries(labels)) {
    const values = [...new Set(findings.flatMap((finding) => valuesOf(finding, key)))].sort();
    const select = Object.assign(document.createElement("select"), { name: key, ariaLabel: label, hidden: values.length < 2 });
    select.append(new Option(`Any ${label}`, ""), ...values.map((value) => new Option(value)));
    form.append(select);
  }
  const search = { name: "text", type: "search", placeholder: "Search", ariaLabel: "text" };
  const clear = Object.assign(document.createElement("button"), { type: "button", textContent: "Show all" });
  form.append(Object.assign(document.createElement("input"), search), count, clear);
  section?.querySelector("h2").after(form);

  // Read once, before the page gains its Copy buttons: the title, the finding, its labels and its fix.
  const textOf = (elements) => elements.map((element) => element.textContent).join(" ").toLowerCase();
  const searchable = new Map(findings.map((finding) => {
    const title = finding.closest("article").querySelector("h3");
    const shared = finding.closest(".instance").querySelectorAll(".labels dd, .fix p, .fix pre");
    return [finding, textOf([title, finding, ...shared])];
  }));

  function matches(finding, key, value) {
    if (key !== "text") return valuesOf(finding, key).includes(value);
    return value.toLowerCase().split(/\s+/).every((word) => searchable.get(finding).includes(word));
  }

  // Shows what the form asks for, and returns that choice.
  function applyForm() {
    const choice = [...new FormData(form)].map(([key, value]) => [key, value.trim()]).filter(([, value]) => value);
    const shown = new Set(findings.filter((finding) => choice.every(([key, value]) => matches(finding, key, value))));
    for (const finding of findings) hide(finding, !shown.has(finding));
    for (const group of all("#findings article, .instance")) hide(group, !group.querySelector(".finding:not(.filtered)"));
    count.textContent = `${shown.size} of ${findings.length}`;
    clear.hidden = choice.length === 0;

    // Once a cluster is chosen, no other's command can be copied from anywhere on the page.
    const cluster = form.elements.part.value;
    for (const fix of all(".for-cluster")) hide(fix, cluster !== "" && fix.dataset.part !== cluster);

    // What was chosen is few enough to show, and a fold's count would be wrong.
    section?.classList.toggle("chosen", choice.length > 0);
    for (const fold of all("#findings details:not(.related details), .notes details")) fold.open = choice.length > 0;
    return new URLSearchParams(choice);
  }

  function fillForm(choice) {
    for (const field of form.querySelectorAll("[name]")) {
      const value = choice.get(field.name) ?? "";
      // A cluster or a hop without findings has no option yet.
      if (field.options && ![...field.options].some((option) => option.value === value)) field.append(new Option(value));
      field.value = value;
      if (value) field.hidden = false;
    }
  }

  function onInput() {
    history.replaceState(null, "", `#${applyForm()}`);
    // The list has shrunk under the reader, and would take the form off the screen with it.
    if (section.getBoundingClientRect().top < 0) section.scrollIntoView();
  }

  // The fragment is either a choice, such as `part=eu&at=cause-2`, or the id of an element.
  function followFragment() {
    const fragment = location.hash.slice(1);
    const isChoice = fragment.includes("=");
    const choice = new URLSearchParams(isChoice ? fragment : "");
    const target = document.getElementById(isChoice ? (choice.get("at") ?? "findings") : fragment);
    if (target?.matches(".cluster")) choice.set("part", target.dataset.part);
    fillForm(choice);
    applyForm();
    if (!target) return;
    if (target.matches(".filtered")) {
      fillForm(new URLSearchParams());
      applyForm();
    }
    // The next Tab then goes on from there, and a screen reader reads from there.
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
    target.style.scrollMarginTop = target.matches("#findings *") ? `${form.offsetHeight + 8}px` : "";
    target.scrollIntoView();
  }

  // Without scripts these links only scroll. With them, they choose their cluster, hop or team too.
  for (const link of all("a[data-part], a[data-hop], a[data-team]")) {
    const choice = new URLSearchParams({ ...link.dataset });
    if (link.hash !== "#findings") choice.set("at", link.hash.slice(1));
    link.hash = choice;
  }
  // The browser tells of no change when the address is the link's already.
  addEventListener("click", (event) => {
    if (event.target.closest("a")?.hash !== location.hash) return;
    event.preventDefault();
    followFragment();
  });
  clear.addEventListener("click", () => {
    form.reset();
    form.elements.text.focus({ preventScroll: true });
    onInput();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", onInput);
  addEventListener("hashchange", followFragment);
  followFragment();
})();

