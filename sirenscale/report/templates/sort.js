const collator = new Intl.Collator("en", { numeric: true });

for (const heading of document.querySelectorAll("table.sortable th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");

    const numeric = heading.classList.contains("number");
    const rows = Array.from(body.rows, (row) => [row.cells[heading.cellIndex].textContent, row]);
    rows.sort(([a], [b]) => {
      if (!numeric) return sign * collator.compare(a, b);
      // Missing numbers come last in either direction.
      return isNaN(a) - isNaN(b) || sign * (a - b) || 0;
    });
    body.replaceChildren();
    body.append(...rows.map(([, row]) => row));
  });
}
