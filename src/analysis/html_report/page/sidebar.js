// The searchable list of a section. It is one Tab stop, and the arrow keys move through its links.

/** Creates the sidebar of the section `key`. `selectItem` of the result marks the current item. */
function createSidebar(key, { items, placeholder, createMatcher, getTag }) {
  const addressResults = createElement("div", { class: "address-results" });
  const count = createElement("p", { class: "dim", role: "status" });
  const list = createElement("div", { class: "items", tabindex: -1 });
  let linkByItem = new Map();
  let currentItem;
  const selectItem = (item) => {
    linkByItem.get(currentItem)?.removeAttribute("aria-current");
    currentItem = item;
    const link = linkByItem.get(item);
    if (!link) return;
    link.ariaCurrent = "page";
    // `scrollIntoView` would also scroll the page.
    const offset = link.offsetTop - list.scrollTop;
    if (offset < 0 || offset + link.offsetHeight > list.clientHeight)
      list.scrollTop = link.offsetTop - list.clientHeight / 2;
  };
  const applySearch = (words, text) => {
    const address = key === "nodes" ? words.map(normalizeAddress).find(Boolean) : null;
    // The links of the list keep the search. An address that no map has also filters the node's parameters.
    const query = {
      ...(text && { search: text }),
      ...(address && !findAddressUses(address).length && { filter: address }),
    };
    const createItemLink = (item) =>
      createElement(
        "a",
        { href: formatRoute([key, item.name], query), tabindex: -1 },
        item.name,
        getTag?.(item) && [" ", createElement("small", { class: "dim" }, getTag(item))],
      );
    const isExactMatch = (item) => item.name.toLowerCase() === words.join(" ");
    const matches = filterByWords(items, words, createMatcher).sort((a, b) => isExactMatch(b) - isExactMatch(a));
    linkByItem = new Map(matches.map((item) => [item, createItemLink(item)]));
    replaceContent(list, [...linkByItem.values()]);
    replaceContent(addressResults, address && renderAddressResults(address));
    count.textContent = words.length ? `${matches.length} of ${items.length}` : "";
    selectItem(currentItem);
  };
  const input = createSearchBox("search", placeholder, applySearch);
  const handleKey = (event) => {
    const isInInput = event.target === input;
    const firstResult = list.firstElementChild ?? addressResults.querySelector("a");
    const startLink = (!input.value && linkByItem.get(currentItem)) || firstResult;
    const openFirstResult = () => {
      firstResult.click();
      // If the result is the current page, no navigation moves the focus.
      main.focus({ preventScroll: true });
    };
    const actions = {
      Enter: isInInput && firstResult && openFirstResult,
      ArrowDown: () => (isInInput ? startLink : event.target.nextElementSibling)?.focus(),
      ArrowUp: !isInInput && (() => (event.target.previousElementSibling ?? input).focus()),
    };
    if (!actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  };
  const element = createElement("aside", { keydown: handleKey }, input, addressResults, count, list);
  return { key, element, input, selectItem };
}
