// The choice lives in the address's fragment, so that a link keeps it.
(() => {
  const section = document.getElementById("findings");
  if (!section) return;
  const all = (selector) => [...section.querySelectorAll(selector)];
  const findings = all(".finding");
  const valuesOf = (element, key) => (element.dataset[key] ?? "").split("\n").filter(Boolean);
  const labels = { severity: "severity", namespace: "namespace", owner: "owner", part: document.body.dataset.noun, hop: "hop" };

  const form = document.createElement("form");
  for (const [key, label] of Object.entries(labels)) {
    const values = [...new Set(findings.flatMap((finding) => valuesOf(finding, key)))].sort();
    const select = Object.assign(document.createElement("select"), { name: key, ariaLabel: label, hidden: values.length < 2 });
    select.append(new Option(`Any ${label}`, ""), ...values.map((value) => new Option(value)));
    form.append(select);
  }
  const search = { name: "text", type: "search", placeholder: "Search", ariaLabel: "text" };
  const count = document.createElement("output");
  form.append(Object.assign(document.createElement("input"), search), count);
  section.querySelector("h2").after(form);

  function apply() {
    const choice = [...new FormData(form)].filter(([, value]) => value);
    const has = (finding, [key, value]) => {
      if (key !== "text") return valuesOf(finding, key).includes(value);
      const rule = finding.closest("article").querySelector("h3").textContent;
      return `${rule} ${finding.textContent}`.toLowerCase().includes(value.toLowerCase());
    };
    const hide = (element, isHidden) => element.classList.toggle("filtered", isHidden);
    const shown = findings.filter((finding) => !hide(finding, !choice.every((entry) => has(finding, entry))));
    const part = form.elements.part.value;
    for (const own of all(".own[data-part]")) hide(own, part !== "" && own.dataset.part !== part);
    for (const group of all("article, .instance")) hide(group, !group.querySelector(".finding:not(.filtered)"));
    // What was chosen is few enough to show, and a fold's count would be wrong.
    section.classList.toggle("chosen", choice.length > 0);
    for (const fold of all("details")) fold.open = choice.length > 0;
    count.textContent = `${shown.length} of ${findings.length}`;
    return new URLSearchParams(choice);
  }

  function follow() {
    const isChoice = location.hash.includes("=");
    const choice = new URLSearchParams(isChoice ? location.hash.slice(1) : "");
    for (const field of form.querySelectorAll("[name]")) {
      const value = choice.get(field.name) ?? "";
      // A cluster or a hop without findings has no option yet.
      if (field.options && ![...field.options].some((option) => option.value === value)) field.append(new Option(value));
      field.value = value;
      if (value) field.hidden = false;
    }
    apply();
    (isChoice ? section : document.getElementById(location.hash.slice(1)))?.scrollIntoView();
  }

  for (const link of document.querySelectorAll("a[data-part], a[data-hop]")) {
    link.hash = new URLSearchParams({ ...link.dataset });
  }
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => history.replaceState(null, "", `#${apply()}`));
  addEventListener("hashchange", follow);
  follow();
})();

