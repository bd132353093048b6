// Renders the overview, and the pages of nodes, classes and clusters.

for (const group of data.groups) group.classes = new Set(group.steps.map(([index]) => data.classes[index]));
const groupByNode = new Map(data.groups.flatMap((group) => group.nodes.map((name) => [name, group])));
const nodeByName = new Map(data.nodes.map((node) => [node.name, node]));
const classByPath = new Map(data.classes.map((entry) => [entry.path, entry]));
const includes = buildIncludeGraph(data.groups);
const includers = reverseEdges(includes);

const listNodesWithClass = (entry) =>
  data.groups
    .filter((group) => group.classes.has(entry))
    .flatMap((group) => group.nodes)
    .sort();
const createLinkList = (section, names) =>
  names.length ? createChips(names.map((name) => createLink(section, name))) : createNote("None.");

function renderOverview() {
  const unusedCount = data.classes.filter((entry) => !includes.has(entry)).length;
  return [
    createElement("h1", {}, data.name),
    createSummaryLine(
      formatCount(data.nodes.length, "node"),
      formatCount(data.classes.filter((entry) => !entry.missing).length, "class", "classes") +
        (unusedCount ? `, ${unusedCount} unused` : ""),
      networks.length && formatCount(networks.length, "network"),
      data.clusters.length && formatCount(data.clusters.length, "k3s cluster"),
    ),
    networks.length > 0 && [
      createElement("h2", {}, "Networks"),
      createElement("div", { class: "cards" }, networks.map(renderNetworkCard)),
      renderLegend(networkViews.flatMap(({ subnets }) => subnets)),
    ],
    data.clusters.length > 0 && [
      createElement("h2", {}, "Clusters"),
      createElement("div", { class: "cards" }, data.clusters.map(renderClusterCard)),
    ],
    createElement("h2", {}, "Classes"),
    renderGraph(includes),
  ];
}

function renderNodePage(node, tabName = "parameters") {
  const group = groupByNode.get(node.name);
  const buildMergeOrderRows = () =>
    group.merge_order.map((index, position) => [
      position + 1,
      createLink("classes", data.classes[index].name),
      createMonospaceText(data.classes[index].path),
    ]);
  const tabRenderers = {
    parameters: () => renderValueTree(node, node.parameters),
    exports: () => renderValueTree(node, node.exports),
    classes: () => [
      renderGraph(buildIncludeGraph([{ ...group, nodes: [node.name] }])),
      createElement("h2", {}, "Merge order"),
      createTable(["", "Class", "File"], buildMergeOrderRows()),
    ],
  };
  const currentTab = Object.hasOwn(tabRenderers, tabName) ? tabName : "parameters";
  const cluster = data.clusters.find(({ members }) => members.some((member) => member.node === node.name));
  const renderAddress = ([cidr, state]) => [
    " ",
    keepAddressesWhole(cidr.split("/")[0]),
    state === "preview" && [" ", createPreviewTag()],
  ];
  const addresses = node.attachments.map((attachment) => [
    createViewLink(getView(attachment)),
    attachment.addresses.map(renderAddress),
  ]);
  return [
    createElement("h1", {}, node.name),
    createSummaryLine(
      node.path,
      `environment ${node.environment}`,
      node.applications.length && `applications ${node.applications.join(", ")}`,
    ),
    createChips([...addresses, ...(cluster ? [["k3s ", createLink("clusters", cluster.name)]] : [])]),
    createTabs(
      Object.keys(tabRenderers).map((name) => [
        name[0].toUpperCase() + name.slice(1),
        formatRoute(["nodes", node.name, name]),
        name === currentTab,
      ]),
    ),
    tabRenderers[currentTab](),
  ];
}

function renderClassPage(entry) {
  const title = [
    createElement("h1", {}, entry.name),
    createNote(entry.path ?? "This class does not exist, and is skipped."),
  ];
  const getClassNames = (vertices) => [...vertices].filter((vertex) => !vertex.nodes).map((vertex) => vertex.name);
  const includedNames = includes.has(entry) ? getClassNames(includes.get(entry)) : (entry.unused_includes ?? []);
  const nodes = listNodesWithClass(entry);
  return [
    title,
    [createElement("h2", {}, "Included by"), renderIncluders(entry)],
    [createElement("h2", {}, "Includes"), createLinkList("classes", includedNames)],
    includes.has(entry)
      ? [
          renderGraph(selectNeighborhood(includes, entry), entry),
          createElement("h2", {}, formatCount(nodes.length, "node")),
          createLinkList("nodes", nodes),
        ]
      : createCard("No node has this class."),
  ];
}

/** Renders the used classes, the unused classes and the nodes that include the class `entry` directly. */
function renderIncluders(entry) {
  const vertices = [...(includers.get(entry) ?? [])];
  const createTaggedLink = (section, name, tag) => [
    createLink(section, name),
    " ",
    createElement("small", { class: "dim" }, tag),
  ];
  const links = [
    ...vertices.filter(({ nodes }) => !nodes).map(({ name }) => createLink("classes", name)),
    ...data.classes
      .filter((other) => other.unused_includes?.includes(entry.name))
      .map(({ name }) => createTaggedLink("classes", name, "unused")),
    ...vertices
      .flatMap(({ nodes }) => nodes ?? [])
      .sort()
      .map((name) => createTaggedLink("nodes", name, "node")),
  ];
  return links.length ? createChips(links) : createNote("None.");
}

/** Renders the page of nodes that have the same class tree. */
const renderGroupPage = (group) => [
  createElement("h1", {}, `${formatCount(group.nodes.length, "node")} with the same classes`),
  createLinkList("nodes", group.nodes),
  renderGraph(buildIncludeGraph([group])),
];

function formatMemberCounts(members) {
  const serverCount = members.filter(({ role }) => role !== "agent").length;
  return [formatCount(serverCount, "server"), formatCount(members.length - serverCount, "agent")];
}

const renderClusterCard = ({ name, datastore, endpoint, members }) =>
  createCard(
    createElement("h3", {}, createLink("clusters", name)),
    createSummaryLine(...formatMemberCounts(members), datastore),
    createNote(createMonospaceText(endpoint)),
  );

function renderClusterPage({ name, datastore, endpoint, pod_ranges, service_ranges, members }) {
  const createLines = (items) => items.map((item) => createElement("div", {}, createMonospaceText(item)));
  const createRow = (member) => [
    createLink("nodes", member.node),
    createElement("span", { class: "nowrap" }, member.role),
    createLines(member.addresses),
    createElement("span", { class: "nowrap" }, createLines([member.version, member.arch])),
    createLines([...member.labels, ...member.taints.map((taint) => `taint ${taint}`)]),
  ];
  return [
    createElement("h1", {}, name),
    createSummaryLine(...formatMemberCounts(members)),
    createTable(
      ["API endpoint", "Datastore", "Pods", "Services"],
      [[[endpoint], [datastore], pod_ranges, service_ranges].map(createLines)],
    ),
    createElement("h2", {}, "Members"),
    createTable(["Node", "Role", "Address", "Version", "Labels, taints"], members.map(createRow)),
  ];
}
