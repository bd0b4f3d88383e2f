const collator = new Intl.Collator("en", { numeric: true });

// The number in a cell, or NaN for a word. A bound such as "> 500" counts as just past its number.
function numberIn(text) {
  const [, bound, digits] = text.match(/^([<>]?)\s*(.*)$/s);
  const value = digits === "" ? NaN : Number(digits);
  return value + Math.abs(value) * 1e-9 * ({ "<": -1, ">": 1 }[bound] ?? 0);
}

// Numbers come first, by value, in either direction. Words and missing values follow.
function compare(a, b, sign) {
  const [x, y] = [numberIn(a), numberIn(b)];
  return isNaN(x) - isNaN(y) || sign * (isNaN(x) ? collator.compare(a, b) : x - y);
}

for (const button of document.querySelectorAll("table.sortable th button")) {
  const heading = button.parentElement;
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");

    const rows = Array.from(body.rows, (row) => [row.cells[heading.cellIndex].textContent, row]);
    rows.sort(([a], [b]) => compare(a, b, sign));
    body.replaceChildren(...rows.map(([, row]) => row));
  });
}

// A row stays if each word of the filter is in one of its labels or in its verdict. A number must
// be a whole label, so that 100 does not find 1000. "n_gw=200" looks in that column alone.
for (const input of document.querySelectorAll(".filter input")) {
  const table = input.closest("details").querySelector("table");
  const headings = Array.from(table.tHead.rows[0].cells, (cell) => cell.textContent.toLowerCase());
  const matches = (row, word) => {
    const text = (cell) => cell.textContent.toLowerCase();
    const [key, ...value] = word.split("=");
    const column = value.length ? headings.lastIndexOf(key) : -1;
    if (column >= 0) return text(row.cells[column]) === value.join("=");
    const texts = Array.from(row.querySelectorAll(".label, .verdict"), text);
    return texts.some((own) => (isNaN(word) || isNaN(own) ? own.includes(word) : own === word));
  };
  input.addEventListener("input", () => {
    const typed = input.value.toLowerCase().replace(/(\w)\s+=\s+/g, "$1=");
    const words = typed.split(/[\s,]+/).filter(Boolean);
    const rows = Array.from(table.tBodies[0].rows);
    for (const row of rows) row.hidden = !words.every((word) => matches(row, word));
    const shown = rows.filter((row) => !row.hidden).length;
    input.nextElementSibling.value = words.length ? `${shown} of ${rows.length} rows` : "";
  });
}

// The links that save a figure or the study take it from the page, which so holds it only once.
for (const link of document.querySelectorAll("a.save")) {
  const image = link.closest("figure")?.querySelector("img");
  const study = () => encodeURIComponent(document.querySelector("#study").textContent);
  link.href = image ? image.src : `data:application/toml;charset=utf-8,${study()}`;
}

// Paper cannot be unfolded, so everything is open while the page is printed.
let folded = [];
addEventListener("beforeprint", () => {
  folded = Array.from(document.querySelectorAll("details:not([open])"));
  for (const part of folded) part.open = true;
});
addEventListener("afterprint", () => {
  for (const part of folded) part.open = false;
});
