// Matches nodes against the words of a search, and finds the owner of an address.

const MAX_ADDRESS_LINES = 20;

/** Returns the classes that `word` names: as the whole name, or else as whole components of a name. */
function findClassesByWord(word) {
  const filterClasses = (isMatch) => data.classes.filter(({ name }) => isMatch(`.${name.toLowerCase()}.`));
  const candidateLists = [
    filterClasses((name) => name === `.${word}.`),
    filterClasses((name) => name.includes(`.${word}.`)),
    // A dotted name may be incomplete while it is typed.
    word.includes(".") ? filterClasses((name) => name.includes(`.${word}`)) : [],
  ];
  return candidateLists.find((classes) => classes.length) ?? [];
}

/** Returns the subnets that contain `address` or have it as their gateway, each with its network and a description. */
function findAddressUses(address) {
  const uses = [];
  const number = parseAddress(address);
  for (const view of networkViews) {
    for (const subnet of view.subnets) {
      if (!containsAddress(subnet.cidr, address)) {
        if (subnet.gateway === address) uses.push({ view, label: "gateway" });
        continue;
      }
      const span = buildSubnetModel(subnet).spans.findLast(({ first, last }) => first <= number && number <= last);
      uses.push({ view, label: span?.label ?? USE_LABELS.outside, node: span?.node });
    }
  }
  return uses;
}

/** Returns the indexes of the entries whose string value contains `address`. */
function findEntriesWithAddress(address) {
  const { strings, entries } = data.values;
  const marker = address.includes(":") ? ":" : address;
  const isMatch = strings.map((text) => text.includes(marker) && extractAddresses(text).includes(address));
  const hasMatch = ([, code]) => getValueKind(code) === "text" && isMatch[getValueIndex(code)];
  return new Set(entries.keys().filter((index) => hasMatch(entries[index])));
}

/** Returns a predicate for the value codes that contain any of `entryIndexes`. It visits each shared chunk once. */
function createContainmentTest(entryIndexes) {
  const { entries, chunks } = data.values;
  const resultByChunk = [];
  const testEntry = (index) => entryIndexes.has(index) || testValue(entries[index][1]);
  const testChunk = (index) => (resultByChunk[index] ??= chunks[index].some(testEntry));
  const testValue = (code) => isContainer(code) && chunks[getValueIndex(code)].some(testChunk);
  return testValue;
}

/** Matches the owner of `address` if a map has it, and otherwise the nodes whose parameters contain it. */
function createAddressMatcher(address) {
  const uses = findAddressUses(address);
  if (uses.length) return (node) => uses.some((use) => use.node === node.name);
  const hasAddress = createContainmentTest(findEntriesWithAddress(address));
  return (node) => hasAddress(node.parameters);
}

function createNodeMatcher(word) {
  const address = normalizeAddress(word);
  if (address) return createAddressMatcher(address);
  const classes = findClassesByWord(word);
  const groups = new Set(data.groups.filter((group) => classes.some((entry) => group.classes.has(entry))));
  const isAddressPrefix = /[.:]/.test(word);
  const hasAddressPrefix = ({ addresses }) => addresses.some(([cidr]) => cidr.startsWith(word));
  return (node) =>
    node.name.toLowerCase().includes(word) ||
    groups.has(groupByNode.get(node.name)) ||
    [node.environment, ...node.applications].some((name) => name.toLowerCase() === word) ||
    (isAddressPrefix && node.attachments.some(hasAddressPrefix));
}

/** Returns the `items` that match all `words`. `createMatcher` returns the predicate for one word. */
function filterByWords(items, words, createMatcher) {
  const matchers = words.map(createMatcher);
  return items.filter((item) => matchers.every((isMatch) => isMatch(item)));
}

/** Renders what `address` is in each network that has it. Without a node that owns it, adds the lines that write it. */
function renderAddressResults(address) {
  const uses = findAddressUses(address);
  const renderUse = ({ view, label }) =>
    createElement("a", { href: formatViewRoute(view) }, `${label} in ${formatViewName(view)}`);
  if (uses.some((use) => use.node)) return uses.map(renderUse);
  const members = [...findEntriesWithAddress(address)].map(decodeEntry);
  const literals = members.filter(({ line, references }) => line && !references.length);
  const lines = [...new Map(literals.map((member) => [`${member.path}:${member.line}`, member])).values()];
  return [
    uses.map(renderUse),
    lines
      .slice(0, MAX_ADDRESS_LINES)
      .map((member) => createElement("p", {}, member.key, " ", renderOrigin(member, "source"))),
    lines.length > MAX_ADDRESS_LINES && createNote(formatCount(lines.length - MAX_ADDRESS_LINES, "more line")),
  ];
}
