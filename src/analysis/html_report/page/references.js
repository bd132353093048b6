// Renders the references of a value, with a link to the parameter that each one reads.

/** Returns the member of the dict or list `code` at the key path `path`, or undefined. */
function findMember(code, path) {
  let member = { value: code };
  for (const key of path) {
    const { kind, members } = decodeValue(member.value);
    member = kind === "list" ? members.at(Number.parseInt(key)) : members?.find((child) => child.key === key);
    if (!member) return undefined;
  }
  return member;
}

/** Returns the key path of `reference` for `node`. A nested reference without a visible value becomes `…`. */
function resolveReferencePath(node, reference) {
  if (!reference.computed) return reference.path;
  const formatPart = (part) => {
    if (part.text != null) return part.text;
    const member = !part.query && findMember(node.parameters, resolveReferencePath(node, part));
    const { kind, text } = member ? decodeValue(member.value) : {};
    return kind === "text" || kind === "literal" ? text : "…";
  };
  return reference.computed.map(formatPart).join("").split(data.delimiter);
}

/** Returns the node and key path that `path` reads. `_net:NETWORK:nodes:NAME` is the address of another node. */
function locateTarget(node, path) {
  const [root, network, table, nodeName] = path;
  const otherNode = root === "_net" && /^nodes6?$/.test(table) && nodeByName.get(nodeName);
  return otherNode ? [otherNode, [root, network, table.replace("nodes", "address")]] : [node, path];
}

/** Renders `reference`, and follows it while its target is itself a single reference. */
function renderReferenceChain(node, reference, visitedPaths = new Set()) {
  if (reference.query) return `← query of exports ${reference.query.map(formatKeyPath).join(", ")}`;
  const path = resolveReferencePath(node, reference);
  const title = formatKeyPath(path);
  const [targetNode, targetPath] = locateTarget(node, path);
  const target = findMember(targetNode.parameters, targetPath);
  if (!target) return `← ${title}${title.includes("…") ? "" : " (not set)"}`;
  const query = targetPath.map((key) => ["key", key]);
  const link = createElement("a", { href: formatRoute(["nodes", targetNode.name], query) }, title);
  const isLast = target.references.length !== 1 || visitedPaths.has(title);
  const rest = isLast
    ? renderOrigin(target, "source")
    : renderReferenceChain(targetNode, target.references[0], visitedPaths.add(title));
  return ["← ", link, " ", rest];
}

const renderReferences = (node, member) =>
  member.references.map((reference) =>
    createElement("div", { class: "reference" }, renderReferenceChain(node, reference)),
  );
