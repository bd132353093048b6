// Renders values from the tables that values.rs writes. The members of a dict are rendered when it is expanded.

const KINDS = ["text", "literal", "masked", "dict", "list"];
const MAX_MATCHES = 300;
/** A tree with at most this many values starts fully expanded. */
const MAX_EXPANDED_VALUES = 300;
/** Matches a string that, without quotes, looks like another type or hides its whitespace. */
const AMBIGUOUS_STRING_PATTERN =
  /^(|true|false|yes|no|on|off|null|~|[-+]?(\d[\d_]*\.?\d*|\.\d+)(e[-+]?\d+)?|0[xob][\da-f]+|[-+]?(\.inf|infinity)|\.?nan|\d+ (key|item)s?|['"\s][^]*|.*[ \t])$/i;

const formatKeyPath = (path) => path.join(data.delimiter);

function decodeEntry(entryIndex) {
  const { strings, entries, references } = data.values;
  const [keyIndex, value, pathIndex, line, referencesIndex] = entries[entryIndex];
  return { key: strings[keyIndex], value, path: strings[pathIndex], line, references: references[referencesIndex] };
}

const getValueKind = (code) => KINDS[code % KINDS.length];
const getValueIndex = (code) => Math.floor(code / KINDS.length);
const isContainer = (code) => ["dict", "list"].includes(getValueKind(code));

function decodeValue(code) {
  const kind = getValueKind(code);
  const { strings, chunks } = data.values;
  if (!isContainer(code)) return { kind, text: strings[getValueIndex(code)] };
  const members = chunks[getValueIndex(code)].flatMap((chunkIndex) => chunks[chunkIndex]).map(decodeEntry);
  if (kind === "list") for (const [index, member] of members.entries()) member.key = String(index);
  return { kind, members };
}

function renderOrigin({ path, line }, className = "origin") {
  if (!line) return createElement("span", { class: className }, "built in");
  const sourceClass = classByPath.get(path);
  return createElement(
    sourceClass ? "a" : "span",
    { class: className, href: sourceClass && formatRoute(["classes", sourceClass.name]) },
    path,
    createElement("span", { class: "nowrap" }, `:${line}`),
  );
}

function formatValueSummary({ kind, text, members }) {
  if (members) return formatCount(members.length, kind === "dict" ? "key" : "item");
  return kind === "text" && AMBIGUOUS_STRING_PATTERN.test(text) ? `'${text.replaceAll("'", "''")}'` : text;
}

/**
 * Renders `member`, whose key path is `path`. `tree` has the `node`, whether the tree `isExpanded`,
 * and the `targetPath` that a link points to.
 */
function renderMember(tree, member, path, { title = member.key, isOnlyMember = false } = {}) {
  const value = decodeValue(member.value);
  const { kind, text, members } = value;
  const containsTarget = path.every((key, index) => key === tree.targetPath[index]);
  const rowClass = containsTarget && path.length === tree.targetPath.length ? "row target" : "row";
  const cells = [
    createElement("span", { class: "key" }, title),
    createElement("span", { class: `value ${kind}` }, keepAddressesWhole(formatValueSummary(value))),
    kind === "text" && extractAddresses(text).some((address) => previewAddresses.has(address)) && createPreviewTag(),
    (!members?.length || member.references.length > 0) && renderOrigin(member),
    renderReferences(tree.node, member),
  ];
  if (!members?.length) return createElement("div", { class: rowClass }, cells);
  return createDetails(
    JSON.stringify(path),
    tree.isExpanded || isOnlyMember || containsTarget,
    createElement("summary", { class: rowClass }, cells),
    () =>
      members.map((child) => renderMember(tree, child, [...path, child.key], { isOnlyMember: members.length === 1 })),
  );
}

/** Yields each value that has no members, with its key path and the text that the filter searches. */
function* iterateLeaves(members, parentPath = []) {
  for (const member of members) {
    const value = decodeValue(member.value);
    const path = [...parentPath, member.key];
    if (value.members?.length) yield* iterateLeaves(value.members, path);
    else yield { path, member, text: `${formatKeyPath(path)} ${value.text ?? ""} ${member.path}`.toLowerCase() };
  }
}

/** Returns a predicate for texts that contain `word`. A whole address matches only that address. */
function createTextMatcher(word) {
  const address = normalizeAddress(word);
  return address ? (text) => extractAddresses(text).includes(address) : (text) => text.includes(word);
}

/** Renders `code`, the parameters or exports of `node`, below a filter. */
function renderValueTree(node, code) {
  const { members } = decodeValue(code);
  if (!members.length) return createNote("None.");
  const leaves = [...iterateLeaves(members)];
  const tree = { node, isExpanded: leaves.length <= MAX_EXPANDED_VALUES, targetPath: parseRoute().query.getAll("key") };
  const view = createElement("div", { class: "card mono" });
  const renderMatches = (words) => {
    const matchers = words.map(createTextMatcher);
    const matches = leaves.filter(({ text }) => matchers.every((isMatch) => isMatch(text)));
    const truncationNote = matches.length > MAX_MATCHES ? `; the first ${MAX_MATCHES} are shown` : "";
    return [
      createNote(formatCount(matches.length, "match", "matches") + truncationNote),
      matches
        .slice(0, MAX_MATCHES)
        .map(({ path, member }) => renderMember(tree, member, path, { title: formatKeyPath(path) })),
    ];
  };
  const applyFilter = (words) =>
    replaceContent(
      view,
      words.length ? renderMatches(words) : members.map((member) => renderMember(tree, member, [member.key])),
    );
  return [createSearchBox("filter", "Filter by key, value or file", applyFilter), view];
}
