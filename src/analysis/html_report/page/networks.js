// Renders a subnet as one bar, and as one square for each address in the blocks that are in use.

const BLOCK_SIZE = 256n;
const MAX_BLOCKS = 64;
const USE_LABELS = {
  node: "node",
  host: "host without a node",
  held: "held or stale",
  gateway: "gateway",
  pool: "pool",
  reserved: "reserved",
  free: "free",
  outside: "outside the range",
};

/** The most subnets that the overview draws for a network with `per`. */
const MAX_CARD_VIEWS = 4;

/** A network with `per` has a view for each value; any other has one. */
const networkViews = data.networks;
const networks = [...Map.groupBy(networkViews, ({ map, name }) => `${map}/${name}`)].map(([qualifiedName, views]) => {
  const [{ name, map, vlan, per, address_space }] = views;
  const network = { name, qualifiedName, map, vlan, per, address_space, views };
  for (const view of views) view.network = network;
  return network;
});
// A network name that occurs in several maps is qualified with the map name.
for (const namesakes of Map.groupBy(networks, ({ name }) => name).values()) {
  if (namesakes.length > 1) for (const network of namesakes) network.name = network.qualifiedName;
}

const previewAddresses = new Set(
  networkViews
    .flatMap(({ subnets }) => subnets.flatMap(({ owners }) => owners))
    .filter(({ state }) => state === "preview")
    .map(({ address }) => address),
);

const formatViewName = ({ network, per_value }) => (per_value == null ? network.name : `${network.name}[${per_value}]`);
const formatViewRoute = ({ network, per_value }) =>
  formatRoute(["networks", network.name], per_value == null ? {} : { per: per_value });
const createViewLink = (view, title = formatViewName(view)) =>
  createElement("a", { href: formatViewRoute(view) }, title);

function getOwnerUse({ kind, state }) {
  return state === "stale" ? "held" : kind;
}

/** Converts the addresses of `subnet` to numeric spans. Where spans overlap, the later one applies. */
function buildSubnetModel(subnet) {
  const { start, size, isIpv6 } = parseCidr(subnet.cidr);
  const createSpan = (use, text, label, node) => {
    const [first, last = first] = text.split("-").map(parseAddress);
    return { use, first, last, label, node };
  };
  const createOwnerSpan = (owner) =>
    createSpan(
      getOwnerUse(owner),
      owner.address,
      `${owner.name} (${owner.kind === "node" ? "" : `${owner.kind}, `}${owner.state})`,
      getOwnerUse(owner) === "node" ? owner.name : null,
    );
  const spans = [
    ...subnet.free_ranges.map((range) => createSpan("free", range, "free")),
    ...subnet.set_aside.map((excludedRange) => createSpan("reserved", excludedRange.addresses, excludedRange.as)),
    ...Object.entries(subnet.pools).map(([name, range]) => createSpan("pool", range, `pool ${name}`)),
    ...(subnet.gateway ? [createSpan("gateway", subnet.gateway, "gateway")] : []),
    ...subnet.owners.map(createOwnerSpan),
  ];
  // A link-local gateway is outside the subnet.
  return { start, size, isIpv6, spans: spans.filter(({ first, last }) => last >= start && first < start + size) };
}

function renderBar({ start, size, spans }) {
  const formatPercentage = (count) => `${Number((count * 1000000n) / size) / 10000}%`;
  const mergedSpans = [];
  for (const span of spans) {
    const previous = mergedSpans.at(-1);
    if (previous?.use === span.use && previous.last + 1n === span.first) previous.last = span.last;
    else mergedSpans.push({ ...span });
  }
  const renderSegment = ({ use, first, last }) => {
    const element = createElement("span", { class: `use-${use}`, title: USE_LABELS[use] });
    Object.assign(element.style, { left: formatPercentage(first - start), width: formatPercentage(last - first + 1n) });
    return element;
  };
  return createElement("div", { class: "bar use-outside" }, mergedSpans.map(renderSegment));
}

function renderBlocks({ start, size, isIpv6, spans }) {
  const length = size < BLOCK_SIZE ? size : BLOCK_SIZE;
  const starts = [...new Set([start, ...spans.map(({ first }) => first - (first % length))])].sort((a, b) =>
    Number(a - b),
  );
  const renderBlock = (first) => {
    const overlappingSpans = spans.filter((span) => span.first < first + length && span.last >= first);
    const renderSquare = (_, offset) => {
      const number = first + BigInt(offset);
      const {
        use = "outside",
        label = USE_LABELS.outside,
        node,
      } = overlappingSpans.findLast((span) => span.first <= number && number <= span.last) ?? {};
      return createElement(node ? "a" : "span", {
        class: `use-${use}`,
        href: node ? formatRoute(["nodes", node]) : null,
        // The table of owners has the same links.
        tabindex: node ? -1 : null,
        title: `${formatAddress(number, isIpv6)}: ${label}`,
      });
    };
    const squares = createElement("div", { class: "block" }, Array.from({ length: Number(length) }, renderSquare));
    return createElement(
      "div",
      {},
      createNote(
        createMonospaceText(`${formatAddress(first, isIpv6)} – ${formatAddress(first + length - 1n, isIpv6)}`),
      ),
      squares,
    );
  };
  return [
    createElement("div", { class: "blocks" }, starts.slice(0, MAX_BLOCKS).map(renderBlock)),
    starts.length > MAX_BLOCKS &&
      createNote(`${formatCount(starts.length - MAX_BLOCKS, "more block")} in use, not drawn.`),
  ];
}

function renderLegend(subnets) {
  const presentUses = new Set([
    "outside",
    ...subnets.flatMap((subnet) => buildSubnetModel(subnet).spans.map(({ use }) => use)),
  ]);
  const renderSwatch = ([use, text]) =>
    presentUses.has(use) && createElement("span", { class: `swatch use-${use}` }, text);
  return createElement("div", { class: "legend" }, Object.entries(USE_LABELS).map(renderSwatch));
}

function formatUsage({ owners, free }) {
  const count = BigInt(free).toLocaleString("en", { notation: Number(free) > 1e9 ? "scientific" : "standard" });
  return `${owners.length.toLocaleString("en")} used, ${count} free`;
}

const formatVlan = ({ vlan }) => vlan != null && `VLAN ${vlan}`;

const getNextFreeAddress = ({ free_ranges }) => free_ranges[0]?.split("-")[0] ?? "none";

function renderNetworkCard(network) {
  const renderSubnet = (view, subnet) => [
    renderBar(buildSubnetModel(subnet)),
    createSummaryLine(view.per_value, subnet.cidr, formatUsage(subnet)),
  ];
  const omittedCount = network.views.length - MAX_CARD_VIEWS;
  return createCard(
    createElement(
      "h3",
      {},
      createLink("networks", network.name),
      " ",
      createElement("small", { class: "dim" }, formatVlan(network)),
    ),
    network.views.slice(0, MAX_CARD_VIEWS).map((view) => view.subnets.map((subnet) => renderSubnet(view, subnet))),
    omittedCount > 0 && createNote(`and ${omittedCount} more`),
  );
}

/** Writes out the next free address and the ranges of `subnet`. */
function renderSubnetFacts(subnet) {
  const facts = [
    ["Next free", getNextFreeAddress(subnet)],
    ["Gateway", subnet.gateway],
    ["Range", subnet.ranges.join(", ")],
    ...Object.entries(subnet.pools).map(([name, range]) => [`Pool ${name}`, range]),
    ["Reserved", subnet.reserved.join(", ")],
    ["Supernet", subnet.supernet],
  ];
  const renderFact = ([term, text]) =>
    text && [createElement("dt", {}, term), createElement("dd", {}, createMonospaceText(text))];
  return createElement("dl", {}, facts.map(renderFact));
}

const renderState = (state) => (state === "preview" ? createPreviewTag() : state);

function renderSubnet(subnet) {
  const createOwnerRow = (owner) => [
    createMonospaceText(owner.address),
    getOwnerUse(owner) === "node" ? createLink("nodes", owner.name) : owner.name,
    [owner.kind, ", ", renderState(owner.state)],
  ];
  const model = buildSubnetModel(subnet);
  return [
    createElement(
      "h2",
      {},
      subnet.cidr,
      " ",
      subnet.supernet && createElement("small", { class: "dim" }, renderState(subnet.state)),
    ),
    createCard(
      createSummaryLine(formatUsage(subnet)),
      renderSubnetFacts(subnet),
      renderBar(model),
      renderBlocks(model),
      renderLegend([subnet]),
    ),
    subnet.owners.length > 0 && createTable(["Address", "Owner", "State"], subnet.owners.map(createOwnerRow)),
  ];
}

/** Renders a row for each subnet of `network`, which has `per`. */
function renderSubnetTable(network) {
  const createRow = (view, subnet) => [
    createViewLink(view, view.per_value),
    createMonospaceText(subnet.cidr),
    formatUsage(subnet),
    createMonospaceText(getNextFreeAddress(subnet)),
    renderState(subnet.state),
  ];
  const rows = network.views.flatMap((view) => view.subnets.map((subnet) => createRow(view, subnet)));
  return createTable([network.per, "Subnet", "Addresses", "Next free", "State"], rows);
}

function renderNetworkPage(network) {
  const perValue = parseRoute().query.get("per");
  const view =
    network.views.length === 1 ? network.views[0] : network.views.find(({ per_value }) => per_value === perValue);
  return [
    createElement("h1", {}, view ? formatViewName(view) : network.name),
    createSummaryLine(`map ${network.map}`, `address space ${network.address_space}`, formatVlan(network)),
    view ? view.subnets.map(renderSubnet) : renderSubnetTable(network),
  ];
}
