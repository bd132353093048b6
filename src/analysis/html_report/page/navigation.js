// Keeps the state of a page, so that Back and reload restore it. The route and the filters are in
// the URL fragment. The scroll position and the expanded items are in the history entry.

/** Returns the fragment for the path `segments` and the `query`, which is anything that `URLSearchParams` accepts. */
function formatRoute(segments, query = {}) {
  const path = segments.map(encodeURIComponent).join("/");
  const queryString = String(new URLSearchParams(query));
  // The name of a network may be `map/network`.
  return `#${segments[0] === "networks" ? path.replaceAll("%2F", "/") : path}${queryString && "?"}${queryString}`;
}

function decodeSegment(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    // A `%` that starts no escape sequence is literal.
    return segment;
  }
}

function parseRoute() {
  const [path, ...query] = location.hash.slice(1).split("?");
  return { segments: path.split("/").map(decodeSegment), query: new URLSearchParams(query.join("?")) };
}

/** Sets the query parameter `name` of the current history entry, or removes it if `value` is empty. */
function saveQueryParameter(name, value) {
  const { segments, query } = parseRoute();
  if (value) query.set(name, value);
  else query.delete(name);
  history.replaceState(history.state, "", formatRoute(segments, query));
}

const saveViewState = (changes) => history.replaceState({ ...history.state, ...changes }, "");

function saveScrollPosition() {
  if (history.state?.scrollY !== scrollY) saveViewState({ scrollY });
}

/** Creates an expandable item. `renderContent` is called when it is first expanded. `id` is unique in the page. */
function createDetails(id, isOpenByDefault, summary, renderContent) {
  const isSavedOpen = () => history.state?.expanded?.[id] ?? isOpenByDefault;
  const content = createElement("div");
  const details = createElement("details", { open: isSavedOpen() ? "" : null }, summary, content);
  const renderIfOpen = () => {
    if (details.open && !content.firstChild) populateElement(content, {}, [renderContent()]);
  };
  details.addEventListener("toggle", () => {
    renderIfOpen();
    if (details.isConnected && details.open !== isSavedOpen()) {
      saveViewState({ expanded: { ...history.state?.expanded, [id]: details.open } });
    }
  });
  renderIfOpen();
  return details;
}

/** Creates a search box for the query parameter `name`. Calls `onSearch` with its words, now and after each edit. */
function createSearchBox(name, placeholder, onSearch) {
  const input = createElement("input", { type: "search", placeholder, "aria-label": placeholder, spellcheck: "false" });
  const applySearch = () => onSearch(input.value.toLowerCase().split(/\s+/).filter(Boolean), input.value);
  input.addEventListener("input", () => {
    saveQueryParameter(name, input.value);
    applySearch();
  });
  input.value = parseRoute().query.get(name) ?? "";
  applySearch();
  return input;
}
