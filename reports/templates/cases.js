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
  .map(([name, text, traits, groups, profile]) => ({ name, text, traits, groups, profile, gravity: gravity(groups) }))
  .sort((a, b) => a.gravity - b.gravity);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const profiles = [...new Set(cases.map((c) => c.profile))].filter(Boolean).sort();
byId("profile").append(...profiles.map((profile) => element("option", {}, profile)));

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
  const [name, profile, outcome] = ["name", "profile", "outcome"].map((id) => byId(id).value);
  matching = cases.filter((c) => c.name.includes(name) && wanted.every((t) => c.traits.includes(t)) &&
    (!profile || c.profile === profile) && (!outcome || c.groups.some((g) => classOf(g) === outcome)));
  const unknown = terms.find((term) => !data.traits.includes(term));
  byId("case-count").textContent =
    unknown ? `"${unknown}" is not a trait.` : `${matching.length} of ${cases.length} cases, failures first.`;
  if (byId("only")) byId("only").textContent = terms.join(",") || "TRAITS";
  byId("case-list").replaceChildren();
  showMore();
}

// A heat map's cell links to its traits, and a profile's to its name.
function followLink() {
  const terms = location.hash.slice(1);
  const isProfile = profiles.includes(terms);
  if (!isProfile && !terms.split(",").every((term) => data.traits.includes(term))) return;
  byId("filter").reset();
  byId(isProfile ? "profile" : "traits").value = terms;
  filter();
  byId("cases").scrollIntoView();
  byId("cases").focus();
}

byId("filter").addEventListener("input", filter);
byId("filter").addEventListener("submit", (event) => event.preventDefault());
byId("more").addEventListener("click", showMore);
document.addEventListener("click", (event) => {
  if (event.target.closest("td a")?.hash === location.hash) followLink();
});
addEventListener("hashchange", followLink);
filter();
followLink();
