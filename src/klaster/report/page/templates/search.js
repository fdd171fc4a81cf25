// Finds a row by its label, and shows its cluster, its point on the maps and its place in the tree.

const MOST_MATCHES = 6;
const LEAST_BRANCH = 8;
const box = document.getElementById("search");
const result = document.getElementById("found");
let found = null;
let plainLabels = null;

const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();

function matches(query) {
  plainLabels ??= store.directory.labels.map(plain);
  const ranked = [[], [], []]; // the whole label, its start, any part
  for (const [row, label] of plainLabels.entries()) {
    const at = label.indexOf(query);
    if (at >= 0) ranked[label === query || label === `row ${query}` ? 0 : at ? 2 : 1].push(row);
  }
  return ranked.flat();
}

// A ring and a name, which stay out of sight until the `found` signal gives them a place.
function addMarker(spec) {
  const { map, tree } = spec.usermeta;
  if (!map && !tree) return;
  const at = (field) => ({ field, type: "quantitative" });
  const inView = tree ? " && found.along > first && found.along < last" : "";
  const fields = tree ?? { x: "x", y: "y" };
  const name = { type: "text", text: { expr: "found ? found.label : ''" }, fontWeight: "bold", dy: -20 };
  const marks = [{ type: "point", size: 280, stroke: "black", strokeWidth: 2.5, opacity: 1, name: "found" }];
  if (map) marks.push({ ...name, stroke: "white", strokeWidth: 5, strokeJoin: "round" }, name);
  (spec.params ??= []).push({ name: "found", value: null });
  const marker = {
    data: { values: [{}] },
    transform: [
      { filter: `found${inView}` },
      ...Object.values(fields).map((field) => ({ calculate: `found ? found.${field} : 0`, as: field })),
    ],
    encoding: { x: at(fields.x), y: at(fields.y) },
    layer: marks.map(({ name, ...mark }) => ({ mark, ...(name && { name: "marker" }) })),
  };
  spec.layer.push(marker);
}

function placeIn({ spec }) {
  const { map, tree, places } = spec.usermeta;
  if (found === null || (tree && !places)) return null;
  const point = (places ?? spec.data).values.find(({ row }) => row === found);
  if (!point) return null;
  const label = store.directory.labels[found];
  return map ? { x: point.x, y: point.y, label } : { along: point.tip + 0.5, up: 0 };
}

async function markFound(chart) {
  const { map, tree } = chart.spec.usermeta;
  if (map || tree) await chart.view.signal("found", placeIn(chart)).runAsync();
}

function firstShown(kind) {
  return shownPlots().find((plot) => store.specs[plot.dataset.spec].usermeta?.[kind]);
}

async function goTo(kind) {
  const chart = await draw(firstShown(kind));
  const place = placeIn(chart);
  if (kind === "tree" && place) {
    const holds = (node) => node.first < place.along && place.along < node.last;
    const around = chart.spec.data.values.filter(holds);
    await openBranch(chart, around.findLast((node) => spanOf(node) >= LEAST_BRANCH) ?? around[0]);
  }
  chart.plot.parentElement.scrollIntoView();
  chart.plot.querySelector(".marker_marks path")?.scrollIntoView({ block: "nearest", inline: "center" });
}

function describe(row) {
  const { labels, clusters, names } = store.directory;
  const k = document.body.dataset.k;
  const cluster = store.columns[clusters[k]][row];
  const where = cluster > 0 ? ["is in cluster", chip(cluster), names[k]?.[cluster] ?? ""] : ["is in no cluster"];
  const places = [["map", "Show its point"], ["tree", "Show its branch"]];
  return [
    element("strong", {}, labels[row]),
    " ",
    ...where.map((part) => element("span", {}, part, " ")),
    ...places.filter(([kind]) => firstShown(kind)).map(([kind, text]) => action(() => goTo(kind), text)),
  ];
}

function search(chosen) {
  const query = plain(box.value);
  const rows = query ? matches(query) : [];
  found = rows.includes(chosen) ? chosen : (rows[0] ?? null);
  const parts = found === null ? [] : describe(found);
  const others = rows.filter((row) => row !== found);
  if (others.length) parts.push(element("small", {}, "Or:"));
  for (const row of others.slice(0, MOST_MATCHES)) {
    const choose = () => (search(row), box.focus());
    parts.push(action(choose, store.directory.labels[row]));
  }
  if (others.length > MOST_MATCHES) {
    parts.push(element("small", {}, `and ${(others.length - MOST_MATCHES).toLocaleString("en")} more`));
  }
  if (query && found === null) parts.push(`No row has that label. ${store.directory.note}`);
  result.replaceChildren(...parts);
  for (const plot of shownPlots()) drawn.get(plot)?.then(markFound);
}

if (box) {
  box.addEventListener("input", () => search());
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter") result.querySelector("button")?.click();
  });
  document.addEventListener("k", () => search(found));
  document.addEventListener("toggle", () => found === null || search(found), true);
}
