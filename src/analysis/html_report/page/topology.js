// Renders the topology: for each site (a map), its networks as vertical rails, and each node's
// devices as a tree that ends at those rails.

/** A selection with more nodes than this draws one box for all nodes that have the same wiring. */
const MAX_UNGROUPED_NODES = 8;
const MAX_TOPOLOGY_BOXES = 100;
const MAX_EXPANDED_SITES = 6;
const RAIL_COLOR_COUNT = 6;
const DIAGRAM = { rowHeight: 28, railGap: 26, columnGap: 20, boxGap: 10, labelHeight: 20 };
/** The column of each device kind. Column 0 has the nodes. */
const DEVICE_COLUMNS = { bmc: 1, ethernet: 1, bond: 2, vlan: 3, bridge: 4 };
const DEVICE_LABELS = { ethernet: "NIC", bond: "bond", vlan: "VLAN", bridge: "bridge", bmc: "BMC" };

const getView = (attachment) => networkViews[attachment.network];
const measureText = (text) => text.length * BOX.characterWidth;
const measureBox = (text) => measureText(text) + 2 * BOX.padding;

/** Returns the devices of `attachment` without the MAC that is part of the name of a NIC that is matched by it. */
const generalizeDevices = ({ devices }) =>
  devices.map(({ kind, name }) => ({ kind, name: name.replaceAll(/\benx[\da-f]{12}\b/g, "enx…") }));

/** Returns a map from each site's name to its members: the nodes with their attachments in that site. */
function collectSiteMembers(nodes) {
  const membersBySite = new Map(networks.map(({ map }) => [map, []]));
  for (const node of nodes) {
    for (const [site, attachments] of Map.groupBy(node.attachments, (attachment) => getView(attachment).map)) {
      const wiring = JSON.stringify(
        attachments.map((attachment) => [getView(attachment).name, generalizeDevices(attachment)]),
      );
      membersBySite.get(site).push({ name: node.name, attachments, wiring });
    }
  }
  return membersBySite;
}

const listPerValues = ({ attachments }) =>
  attachments.map((attachment) => getView(attachment).per_value).filter(Boolean);

function createNodeBox({ name, attachments }) {
  const formatAddresses = ({ addresses }) =>
    addresses.map(([cidr, state]) => cidr.split("/")[0] + (state === "preview" ? " (preview)" : "")).join(", ");
  const listLabels = ({ devices }) => devices.map((device) => device.name);
  return { label: name, href: formatRoute(["nodes", name]), attachments, formatAddresses, listLabels };
}

/** Creates one box for `members`, which have the same wiring. Its link keeps the current selection. */
function createGroupBox(site, members) {
  if (members.length === 1) return createNodeBox(members[0]);
  const query = { ...Object.fromEntries(parseRoute().query), like: members[0].name };
  return {
    label: `${members[0].name} +${members.length - 1}`,
    href: formatRoute(["topology", site], query),
    attachments: members[0].attachments,
    listLabels: (attachment) => generalizeDevices(attachment).map(({ name }) => name),
    formatAddresses: ({ addresses }) => (addresses.length ? formatCount(members.length, "node") : ""),
  };
}

/** Returns the label of the rail of `network`, of which `views` are in the selection. */
function formatRailLabel(network, views) {
  const subnets =
    views.length === 1
      ? views[0].subnets.map(({ cidr }) => cidr).join(", ")
      : `${formatCount(views.length, "subnet")} by ${network.per}`;
  return [views[0].name, subnets, formatVlan(network)].filter(Boolean).join(" · ");
}

/** Returns the x coordinate of each column, followed by that of the addresses. */
function computeColumnPositions(boxes) {
  const widths = [0, 0, 0, 0, 0];
  for (const { label, attachments } of boxes) {
    widths[0] = Math.max(widths[0], measureBox(label));
    for (const { kind, name } of attachments.flatMap(({ devices }) => devices)) {
      widths[DEVICE_COLUMNS[kind]] = Math.max(widths[DEVICE_COLUMNS[kind]], measureBox(name));
    }
  }
  const positions = [1];
  for (const width of widths) positions.push(positions.at(-1) + (width && width + DIAGRAM.columnGap));
  return positions;
}

const renderDiagramBox = (x, y, label, cornerRadius) => [
  createSvgElement("rect", {
    x,
    y: y - BOX.height / 2,
    width: measureBox(label),
    height: BOX.height,
    rx: cornerRadius,
  }),
  createSvgElement("text", { x: x + BOX.padding, y }, label),
];

/** Renders `box` with a row for each attachment, the first at `top`. A device that several rows share is drawn once. */
function renderDeviceTree(box, top, { columns, rails, addressEnd }) {
  const formatStack = (devices) => devices.map(({ name }) => `${name}\0`).join("");
  const attachments = box.attachments.toSorted((a, b) => (formatStack(a.devices) < formatStack(b.devices) ? -1 : 1));
  // The right edge of the node, and of each device by its stack.
  const anchors = new Map([["", { x: columns[0] + measureBox(box.label), y: top }]]);
  const renderRow = (attachment, row) => {
    const y = top + row * DIAGRAM.rowHeight;
    const rail = rails.get(getView(attachment).network);
    let parent = anchors.get("");
    const renderLink = (endX) =>
      createSvgElement("path", { d: `M${parent.x} ${parent.y}h${DIAGRAM.columnGap / 2}V${y}H${endX}` });
    const elements = [];
    for (const [index, name] of box.listLabels(attachment).entries()) {
      const { kind } = attachment.devices[index];
      const stack = formatStack(attachment.devices.slice(0, index + 1));
      if (!anchors.has(stack)) {
        const x = columns[DEVICE_COLUMNS[kind]];
        elements.push(
          renderLink(x),
          createSvgElement("g", { class: `device device-${kind}` }, renderDiagramBox(x, y, name, 4)),
        );
        anchors.set(stack, { x: x + measureBox(name), y });
      }
      parent = anchors.get(stack);
    }
    const tooltip = [formatViewName(getView(attachment)), attachment.mac].filter(Boolean).join(", MAC ");
    const connection = createSvgElement(
      "g",
      { class: `connection ${rail.colorClass}` },
      createSvgElement("title", {}, tooltip),
      renderLink(rail.x),
      createSvgElement("text", { x: addressEnd, y: y - 8, "text-anchor": "end" }, box.formatAddresses(attachment)),
      createSvgElement("circle", { cx: rail.x, cy: y, r: 5 }),
    );
    return [connection, elements];
  };
  return [
    attachments.map(renderRow),
    createSvgElement(
      "a",
      { class: "node", href: box.href },
      renderDiagramBox(columns[0], top, box.label, BOX.height / 2),
    ),
  ];
}

/** Renders `boxes` beside a rail for each network of `viewsByNetwork`. */
function renderSiteDiagram(viewsByNetwork, boxes) {
  const columns = computeColumnPositions(boxes);
  const addressWidths = boxes.flatMap((box) =>
    box.attachments.map((attachment) => measureText(box.formatAddresses(attachment))),
  );
  const labels = [...viewsByNetwork].map(([network, views]) => formatRailLabel(network, views));
  const addressEnd = Math.max(columns.at(-1) + Math.max(0, ...addressWidths), ...labels.map(measureText));
  const rails = new Map();
  // The first rail is the rightmost and the longest, so that no label crosses a rail.
  for (const [index, [network, views]] of [...viewsByNetwork].entries()) {
    rails.set(network, {
      x: addressEnd + (labels.length - index) * DIAGRAM.railGap,
      y: (index + 0.5) * DIAGRAM.labelHeight,
      label: labels[index],
      href: views.length === 1 ? formatViewRoute(views[0]) : formatRoute(["networks", network.name]),
      colorClass: `rail-color-${index % RAIL_COLOR_COUNT}`,
    });
  }
  let height = labels.length * DIAGRAM.labelHeight + DIAGRAM.boxGap;
  const trees = [];
  for (const box of boxes) {
    trees.push(renderDeviceTree(box, height + DIAGRAM.rowHeight / 2, { columns, rails, addressEnd }));
    height += box.attachments.length * DIAGRAM.rowHeight + DIAGRAM.boxGap;
  }
  const renderRail = ({ x, y, label, href, colorClass }) =>
    createSvgElement(
      "a",
      { class: `rail ${colorClass}`, href },
      createSvgElement("path", { d: `M${addressEnd + 8} ${y}H${x}V${height}` }),
      createSvgElement("text", { x: addressEnd, y, "text-anchor": "end" }, label),
    );
  const width = addressEnd + labels.length * DIAGRAM.railGap + 8;
  return createElement(
    "div",
    { class: "topology" },
    createSvgElement("svg", { width, height }, [...rails.values()].map(renderRail), trees),
  );
}

/** Renders the `members` of `site` that are selected. `isPartial` omits the networks that none of them has. */
function renderSite(site, members, isPartial) {
  const { query } = parseRoute();
  const attachedViews = new Set(members.flatMap(({ attachments }) => attachments.map(getView)));
  const isVisible = (view) => (isPartial ? attachedViews.has(view) : view.subnets[0].state !== "stale");
  const views = networkViews.filter((view) => view.map === site && isVisible(view));
  const isGrouped = members.length > MAX_UNGROUPED_NODES && !query.has("like");
  const boxes = isGrouped
    ? [...Map.groupBy(members, ({ wiring }) => wiring).values()].map((group) => createGroupBox(site, group))
    : members.map(createNodeBox);
  const createPerLink = (per) =>
    createElement("a", { href: formatRoute(["topology", site], { ...Object.fromEntries(query), per }) }, per);
  const perValues = [...new Set(views.map((view) => view.per_value).filter(Boolean))];
  return [
    renderSiteDiagram(
      Map.groupBy(views, (view) => view.network),
      boxes.slice(0, MAX_TOPOLOGY_BOXES),
    ),
    boxes.length > MAX_TOPOLOGY_BOXES &&
      createNote(`The first ${MAX_TOPOLOGY_BOXES} of ${boxes.length} are drawn. Use the filter to select others.`),
    perValues.length > 1 && createChips(perValues.map(createPerLink)),
  ];
}

function renderTopologyPage() {
  const { segments, query } = parseRoute();
  const [, selectedSite] = segments;
  const [per, like] = [query.get("per"), query.get("like")];
  const likeWiring = nodeByName.has(like) && collectSiteMembers([nodeByName.get(like)]).get(selectedSite)?.[0]?.wiring;
  const isSelected = (member) =>
    (!per || listPerValues(member).includes(per)) && (!like || member.wiring === likeWiring);
  const view = createElement("div");
  const applyFilter = (words) => {
    const isPartial = Boolean(words.length || per || like);
    const sites = [...collectSiteMembers(filterByWords(data.nodes, words, createNodeMatcher))]
      .map(([site, members]) => [site, members.filter(isSelected)])
      .filter(([site, members]) => (!selectedSite || site === selectedSite) && (members.length || !isPartial));
    const renderSiteCard = ([site, members], index) => {
      const summary = createElement(
        "summary",
        {},
        createElement("strong", {}, site),
        ` · ${formatCount(members.length, "node")}`,
      );
      return createCard(
        createDetails(site, index < MAX_EXPANDED_SITES, summary, () => renderSite(site, members, isPartial)),
      );
    };
    replaceContent(view, sites.length ? sites.map(renderSiteCard) : createNote("No node matches."));
  };
  const renderSwatch = ([kind, label]) => createElement("span", { class: `swatch device-${kind}` }, label);
  return [
    createElement("h1", {}, "Topology"),
    selectedSite &&
      createNote(
        [selectedSite, per, like && `wired like ${like}`].filter(Boolean).join(" · "),
        " · ",
        createElement("a", { href: formatRoute(["topology"]) }, "all sites"),
      ),
    createSearchBox("filter", "Filter nodes by name, class, application or address", applyFilter),
    createElement("div", { class: "legend" }, Object.entries(DEVICE_LABELS).map(renderSwatch)),
    view,
  ];
}
