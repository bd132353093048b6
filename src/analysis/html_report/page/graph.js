// Renders the include graph of classes, from left to right.

const BOX = { height: 22, rowHeight: 28, padding: 8, characterWidth: 7.25, columnGap: 72 };
/** With more node groups than this, the graph shows only classes. */
const MAX_NODE_GROUPS = 60;
/** A graph wider than this many pixels gets a checkbox that scales it to the page. */
const MAX_UNSCALED_WIDTH = 1200;

/** Returns a map from each vertex (a class or a node group) to the classes that it includes. */
function buildIncludeGraph(groups) {
  const edges = new Map();
  const getTargets = (vertex) => edges.get(vertex) ?? edges.set(vertex, new Set()).get(vertex);
  for (const group of groups) {
    const includeStack = [group];
    getTargets(group);
    for (const [index, depth] of group.steps) {
      includeStack[depth + 1] = data.classes[index];
      getTargets(includeStack[depth]).add(data.classes[index]);
      getTargets(data.classes[index]);
    }
  }
  return edges;
}

function reverseEdges(edges) {
  const result = new Map([...edges.keys()].map((vertex) => [vertex, new Set()]));
  for (const [source, targets] of edges) {
    for (const target of targets) result.get(target).add(source);
  }
  return result;
}

function findReachable(edges, start) {
  const visited = new Set([start]);
  for (const vertex of visited) {
    for (const target of edges.get(vertex)) visited.add(target);
  }
  return visited;
}

function filterVertices(edges, predicate) {
  const retainedEdges = [...edges].filter(([vertex]) => predicate(vertex));
  return new Map(retainedEdges.map(([vertex, targets]) => [vertex, new Set([...targets].filter(predicate))]));
}

/** Returns the subgraph of `focus`, its ancestors and its descendants. */
function selectNeighborhood(edges, focus) {
  const ancestors = findReachable(reverseEdges(edges), focus);
  const descendants = findReachable(edges, focus);
  return filterVertices(edges, (vertex) => ancestors.has(vertex) || descendants.has(vertex));
}

function getVertexLabel({ name, nodes }) {
  return name ?? (nodes.length > 1 ? `${nodes[0]} +${nodes.length - 1}` : nodes[0]);
}

function formatVertexRoute({ name, nodes }) {
  if (!nodes) return formatRoute(["classes", name]);
  return formatRoute(nodes.length > 1 ? ["groups", nodes[0]] : ["nodes", nodes[0], "classes"]);
}

/** Positions each vertex to the right of its includers, as close to their mean height as possible. */
function computeLayout(edges) {
  const includers = reverseEdges(edges);
  const boxes = new Map();
  const columns = [];
  const createBox = (vertex) => {
    if (boxes.has(vertex)) return boxes.get(vertex);
    const box = { column: 0, y: 0, width: getVertexLabel(vertex).length * BOX.characterWidth + 2 * BOX.padding };
    boxes.set(vertex, box);
    box.includers = [...includers.get(vertex)].map(createBox);
    box.column = box.includers.reduce((column, other) => Math.max(column, other.column + 1), 0);
    (columns[box.column] ??= []).push(box);
    return box;
  };
  for (const vertex of edges.keys()) createBox(vertex);
  const height = columns.reduce((maximum, column) => Math.max(maximum, column.length), 0) * BOX.rowHeight;
  let x = 1;
  for (const column of columns.filter(Boolean)) {
    for (const box of column)
      box.y = box.includers.reduce((sum, other) => sum + other.y, 0) / (box.includers.length || 1);
    column.sort((a, b) => a.y - b.y);
    let minY = 1;
    for (const [row, box] of column.entries()) {
      const maxY = 1 + height - (column.length - row) * BOX.rowHeight;
      Object.assign(box, { x, y: Math.min(maxY, Math.max(minY, box.y)) });
      minY = box.y + BOX.rowHeight;
    }
    x += column.reduce((maximum, box) => Math.max(maximum, box.width), 0);
    for (const box of column) box.columnEnd = x;
    x += BOX.columnGap;
  }
  return { boxes, width: x - BOX.columnGap + 2, height };
}

function renderGraph(allEdges, focus) {
  const hasTooManyGroups = [...allEdges.keys()].filter((vertex) => vertex.nodes).length > MAX_NODE_GROUPS;
  const edges = hasTooManyGroups ? filterVertices(allEdges, (vertex) => !vertex.nodes) : allEdges;
  if (!edges.size) return createNote("None.");
  const { boxes, width, height } = computeLayout(edges);
  const pathsByVertex = new Map([...edges.keys()].map((vertex) => [vertex, []]));
  const renderEdge = (source, target) => {
    const sourceBox = boxes.get(source);
    const targetBox = boxes.get(target);
    const startX = sourceBox.x + sourceBox.width;
    const startY = sourceBox.y + BOX.height / 2;
    const endY = targetBox.y + BOX.height / 2;
    const controlX = (sourceBox.columnEnd + targetBox.x) / 2;
    const path = createSvgElement("path", {
      d: `M${startX} ${startY}H${sourceBox.columnEnd}C${controlX} ${startY} ${controlX} ${endY} ${targetBox.x} ${endY}`,
    });
    for (const vertex of [source, target]) pathsByVertex.get(vertex).push(path);
    return path;
  };
  const edgePaths = [...edges].map(([source, targets]) => [...targets].map((target) => renderEdge(source, target)));
  const renderVertex = ([vertex, { x, y, width }]) => {
    const createHighlighter = (isHighlighted) => () => {
      for (const path of pathsByVertex.get(vertex)) path.classList.toggle("highlighted", isHighlighted);
    };
    const kind = vertex === focus ? "focus" : vertex.nodes ? "node" : vertex.missing ? "missing" : "class";
    return createSvgElement(
      "a",
      {
        class: kind,
        href: formatVertexRoute(vertex),
        pointerenter: createHighlighter(true),
        pointerleave: createHighlighter(false),
      },
      createSvgElement("title", {}, vertex.nodes?.slice(0, 30).join("\n") ?? vertex.path ?? "does not exist"),
      createSvgElement("rect", { x, y, width, height: BOX.height, rx: vertex.nodes ? BOX.height / 2 : 4 }),
      createSvgElement("text", { x: x + BOX.padding, y: y + BOX.height / 2 }, getVertexLabel(vertex)),
    );
  };
  const svgElement = createSvgElement(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}` },
    edgePaths,
    [...boxes].map(renderVertex),
  );
  const handleFitChange = (event) => svgElement.classList.toggle("fitted", event.target.checked);
  return [
    width > MAX_UNSCALED_WIDTH &&
      createNote(
        createElement(
          "label",
          {},
          createElement("input", { type: "checkbox", change: handleFitChange }),
          " Fit to the width",
        ),
      ),
    hasTooManyGroups && createNote("There are too many nodes to draw, so only classes are shown."),
    createElement("div", { class: "card graph" }, svgElement),
  ];
}
