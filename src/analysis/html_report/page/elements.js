"use strict";
// Inventory text enters the page only as text nodes and attribute values, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);

/** Sets `attributes` and appends `children`. A function is added as an event listener; null and false are skipped. */
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) element.append(child);
  }
  return element;
}

const createElement = (tag, attributes = {}, ...children) =>
  populateElement(document.createElement(tag), attributes, children);
const createSvgElement = (tag, attributes = {}, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function replaceContent(element, content) {
  element.replaceChildren();
  populateElement(element, {}, [content]);
}

const createLink = (section, name) => createElement("a", { href: formatRoute([section, name]) }, name);
const createCard = (...children) => createElement("div", { class: "card" }, children);
const createNote = (...children) => createElement("p", { class: "dim" }, children);
const createMonospaceText = (text) => createElement("span", { class: "mono" }, keepAddressesWhole(text ?? ""));
const createPreviewTag = () =>
  createElement("span", { class: "preview", title: "Not locked yet, so it may change" }, "preview");
const formatCount = (count, singular, plural = singular + "s") =>
  `${count.toLocaleString("en")} ${count == 1 ? singular : plural}`;
const createChips = (items) =>
  createElement(
    "div",
    { class: "chips" },
    items.map((item) => createElement("span", {}, item)),
  );
const createSummaryLine = (...items) => createNote(keepAddressesWhole(items.filter(Boolean).join(" · ")));

/** In a narrow page, each row of a table with more columns than this is a list of labelled cells. */
const MAX_NARROW_COLUMNS = 3;

function createTable(headings, rows) {
  const createRow = (tag, cells) =>
    createElement(
      "tr",
      {},
      cells.map((cell, index) => createElement(tag, { "data-label": headings[index] }, cell)),
    );
  return createCard(
    createElement(
      "table",
      { class: headings.length > MAX_NARROW_COLUMNS ? "wide" : null },
      createRow("th", headings),
      rows.map((cells) => createRow("td", cells)),
    ),
  );
}

/** Each tab is `[title, href, isCurrent]`. */
const createTabs = (items) =>
  createElement(
    "nav",
    {},
    items.map(([title, href, isCurrent]) =>
      createElement("a", { href, "aria-current": isCurrent ? "page" : null }, title),
    ),
  );
