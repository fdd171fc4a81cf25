// A click on a heading sorts its table; a third click restores the order.

function sortKey(cell) {
  const text = cell.textContent;
  const number = Number(text.replace(/[,%<>]/g, "").replace("∞", "Infinity"));
  if (text === "–" || text === "") return null;
  if (Number.isNaN(number)) return text;
  return text.startsWith("<") ? number * (1 - 1e-9) : number;
}

const collator = new Intl.Collator("en", { numeric: true });

function compareKeys(one, other) {
  const numeric = typeof one === "number" && typeof other === "number";
  return numeric ? one - other || 0 : collator.compare(String(one), String(other));
}

function makeSortable(table) {
  const body = table.tBodies[0];
  const original = [...body.rows];
  const headings = [...table.tHead.rows[0].cells];
  if (original.length < 3) return;
  for (const [column, heading] of headings.entries()) {
    if (!heading.textContent) continue;
    const onclick = () => {
      const next = { ascending: "descending", descending: "" };
      const order = next[heading.getAttribute("aria-sort")] ?? "ascending";
      for (const each of headings) each.removeAttribute("aria-sort");
      if (!order) return body.append(...original);
      heading.setAttribute("aria-sort", order);
      const sign = order === "ascending" ? 1 : -1;
      const keyed = original.map((row) => [sortKey(row.cells[column]), row]);
      keyed.sort(([a], [b]) => (a === null) - (b === null) || sign * compareKeys(a, b));
      body.append(...keyed.map(([, row]) => row));
    };
    const properties = { type: "button", title: "Sort", onclick };
    heading.append(element("button", properties, ...heading.childNodes));
  }
}

document.querySelectorAll("table").forEach(makeSortable);
