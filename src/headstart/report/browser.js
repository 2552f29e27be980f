// Users' text enters the page only as text nodes.
const rows = JSON.parse(document.getElementById("rows").textContent);
const PAGE = 15;
const MARKS = { same: "span", missing: "del", extra: "ins" };
let limit = PAGE;

function element(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  return made;
}

const filters = ["task", "model", "split", "category", "tag"].map((key) => {
  const values = [...new Set(rows.flatMap((row) => row[key]))].sort();
  const select = element("select", new Option("all", ""), ...values.map((value) => new Option(value, value)));
  select.name = key;
  select.addEventListener("change", () => show(PAGE));
  document.getElementById("filters").append(element("label", `${key} `, select));
  return select;
});

function item(row) {
  const about = element("div", [row.task, row.model, `seed ${row.seed}`, row.split, row.category, ...row.tag].join(" · "));
  about.className = "note";
  const words = row.words.flatMap(([kind, text]) => [element(MARKS[kind], text), " "]);
  return element("li", about, element("div", row.source), element("div", "→ ", ...words));
}

function show(count) {
  limit = count;
  const found = rows.filter((row) => filters.every(({ name, value }) => !value || [row[name]].flat().includes(value)));
  document.getElementById("examples").replaceChildren(...found.slice(0, limit).map(item));
  document.getElementById("count").textContent = `${Math.min(limit, found.length)} of ${found.length} shown`;
  document.getElementById("more").hidden = found.length <= limit;
}

document.getElementById("more").addEventListener("click", () => show(limit + 4 * PAGE));
show(PAGE);
