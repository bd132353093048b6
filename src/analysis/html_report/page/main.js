// Routes to the pages by the URL fragment, and handles the focus and the keyboard shortcuts.

const createWordMatcher = (getTexts) => (word) => (item) => getTexts(item).join(" ").toLowerCase().includes(word);
const getClassTag = (entry) => (entry.missing ? "missing" : includes.has(entry) ? null : "unused");

function createNetworkMatcher(word) {
  const address = normalizeAddress(word);
  const listCidrs = ({ views }) => views.flatMap(({ subnets }) => subnets.map(({ cidr }) => cidr));
  if (address) return (network) => listCidrs(network).some((cidr) => containsAddress(cidr, address));
  return createWordMatcher((network) => [network.qualifiedName, ...listCidrs(network)])(word);
}

/** The sections that have items, and so a sidebar. */
const SECTIONS = new Map(
  Object.entries({
    nodes: {
      title: "Nodes",
      items: data.nodes,
      renderPage: renderNodePage,
      placeholder: "Name, class, application or address",
      createMatcher: createNodeMatcher,
    },
    classes: {
      title: "Classes",
      items: data.classes,
      renderPage: renderClassPage,
      placeholder: "Name, or “unused”",
      createMatcher: createWordMatcher((entry) => [entry.name, getClassTag(entry)]),
      getTag: getClassTag,
    },
    networks: {
      title: "Networks",
      items: networks,
      renderPage: renderNetworkPage,
      placeholder: "Name, subnet or address",
      createMatcher: createNetworkMatcher,
    },
    clusters: {
      title: "Clusters",
      items: data.clusters,
      renderPage: renderClusterPage,
      placeholder: "Name or node",
      createMatcher: createWordMatcher(({ name, members }) => [name, ...members.map(({ node }) => node)]),
    },
  }).filter(([, { items }]) => items.length),
);

const header = createElement("header");
const main = createElement("main", { tabindex: -1 });
let sidebar;

function renderHeader(currentKey) {
  const createTab = (key, ...title) => [title, formatRoute([key]), key === currentKey];
  const tabs = [...SECTIONS].map(([key, { title, items }]) =>
    createTab(key, title, createElement("small", {}, items.length)),
  );
  if (networks.length) tabs.push(createTab("topology", "Topology"));
  replaceContent(header, [
    createElement("strong", {}, "reclassify"),
    createTabs([createTab("", "Overview"), ...tabs]),
    data.is_revealed
      ? createElement("span", { class: "alert" }, "Secrets are shown")
      : createElement("span", { class: "dim" }, "Secrets are masked"),
  ]);
}

/** Shows the sidebar of the section `key`, if any. An unchanged sidebar stays, with its scroll position. */
function updateSidebar(key, query, currentItem) {
  if (sidebar?.key !== key || sidebar.input.value !== (query.get("search") ?? "")) {
    sidebar?.element.remove();
    sidebar = SECTIONS.has(key) ? createSidebar(key, SECTIONS.get(key)) : undefined;
    if (sidebar) main.before(sidebar.element);
  }
  sidebar?.selectItem(currentItem);
}

/** Returns the `content` of the page at the route `segments`, and the `item` of a section that it shows. */
function renderPage([key, ...segments]) {
  const [name, tabName] = key === "networks" ? [segments.join("/")] : segments;
  const renderNotFound = (missingName) => ({ content: createNote(`This report has no “${missingName}”.`) });
  if (!key) return { content: renderOverview() };
  if (key === "topology") return { content: renderTopologyPage() };
  if (key === "groups")
    return groupByNode.has(name) ? { content: renderGroupPage(groupByNode.get(name)) } : renderNotFound(name);
  if (!SECTIONS.has(key)) return renderNotFound(key);
  const { items, renderPage } = SECTIONS.get(key);
  const item = name ? items.find((candidate) => candidate.name === name || candidate.qualifiedName === name) : items[0];
  return item ? { content: renderPage(item, tabName), item } : renderNotFound(name);
}

function restoreScrollPosition(hasItemName) {
  main.querySelector(".focus")?.scrollIntoView({ block: "center", inline: "center" });
  const target = main.querySelector(".target");
  if (history.state?.scrollY != null) scrollTo(0, history.state.scrollY);
  else if (target) target.scrollIntoView({ block: "center" });
  // In the narrow layout, the sidebar is above the page.
  else scrollTo(0, hasItemName && main.offsetLeft === 0 ? main.offsetTop : 0);
}

function renderCurrentRoute() {
  const { segments, query } = parseRoute();
  const { content, item } = renderPage(segments);
  renderHeader(segments[0]);
  updateSidebar(segments[0], query, item);
  replaceContent(main, content);
  main.focus({ preventScroll: true });
  restoreScrollPosition(segments.length > 1 && Boolean(sidebar));
  document.title = [item?.name, data.name].filter(Boolean).join(" · ");
}

function handleShortcut(event) {
  if (event.target.matches("input") || event.ctrlKey || event.metaKey || event.altKey) return;
  const filter = main.querySelector("input[type=search]");
  const input = { "/": sidebar?.input ?? filter, f: filter }[event.key];
  if (!input) return;
  event.preventDefault();
  input.focus();
  input.select();
}

history.scrollRestoration = "manual";
document.body.append(header, main);
addEventListener("hashchange", renderCurrentRoute);
addEventListener("keydown", handleShortcut);
addEventListener("scrollend", saveScrollPosition);
addEventListener("click", saveScrollPosition, { capture: true });
renderCurrentRoute();
