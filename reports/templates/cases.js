// Lists the cases that match the filter, a page at a time. Data only ever becomes text nodes.
"use strict";
const PAGE = 50;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").content.textContent);
const known = new Set(data.known);
const STYLES = {
  fail: "fail", known: "part", allowed: "part", pass: "pass", rejected: "none", fallback: "none", unsupported: "none",
};

function classOf([verdict, , finding]) {
  if (finding) return known.has(finding) ? "known" : "fail";
  return verdict in STYLES ? verdict : "fail";
}

const gravity = (groups) => Math.min(...groups.map((g) => Object.keys(STYLES).indexOf(classOf(g))));
const cases = data.cases
  .map(([name, text, traits, groups]) => ({ name, text, traits, groups, gravity: gravity(groups) }))
  .sort((a, b) => a.gravity - b.gravity);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function outcomeItem([verdict, reason, finding, variants]) {
  const item = element("li", {}, element("strong", {}, verdict), reason ? `: ${reason} ` : " ");
  if (finding) item.append(element("a", { href: `../findings/${encodeURIComponent(finding)}/index.html` }, finding));
  item.append(element("div", { className: "faint" }, variants.map((i) => data.variants[i]).join("; ")));
  return item;
}

function caseItem({ name, text, groups }) {
  const labels = new Map(groups.map((g) => [classOf(g) === "known" ? "known" : g[0], STYLES[classOf(g)]]));
  const tags = [...labels].map(([label, style]) => element("span", { className: `state ${style}` }, label));
  return element("details", {},
    element("summary", {}, name, ...tags),
    element("pre", { className: "wrap" }, text),
    element("ul", {}, ...groups.map(outcomeItem)));
}

let matching = [];

function showMore() {
  const list = byId("case-list");
  list.append(...matching.slice(list.children.length, list.children.length + PAGE).map(caseItem));
  byId("more").hidden = list.children.length === matching.length;
}

function filter() {
  const terms = byId("traits").value.split(/[\s,]+/).filter(Boolean);
  const wanted = terms.map((term) => data.traits.indexOf(term));
  const [name, outcome] = [byId("name").value, byId("outcome").value];
  matching = cases.filter((c) => c.name.includes(name) && wanted.every((t) => c.traits.includes(t)) &&
    (!outcome || c.groups.some((g) => classOf(g) === outcome)));
  const unknown = terms.find((term) => !data.traits.includes(term));
  byId("case-count").textContent =
    unknown ? `"${unknown}" is not a trait.` : `${matching.length} of ${cases.length} cases, failures first.`;
  if (byId("only")) byId("only").textContent = terms.join(",") || "TRAITS";
  byId("case-list").replaceChildren();
  showMore();
}

// A heat map's cell links to its traits.
function followLink() {
  const terms = location.hash.slice(1);
  if (!terms.split(",").every((term) => data.traits.includes(term))) return;
  byId("filter").reset();
  byId("traits").value = terms;
  filter();
  byId("cases").scrollIntoView();
  byId("cases").focus();
}

byId("filter").addEventListener("input", filter);
byId("filter").addEventListener("submit", (event) => event.preventDefault());
byId("more").addEventListener("click", showMore);
document.querySelector(".map").addEventListener("click", (event) => {
  if (event.target.hash === location.hash) followLink();
});
addEventListener("hashchange", followLink);
filter();
followLink();
