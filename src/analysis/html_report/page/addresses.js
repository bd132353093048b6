// Parses, formats and finds IP addresses.

/** Matches the IPv4 addresses in a text, and the tokens that may be IPv6 addresses. */
const ADDRESS_PATTERN = /(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?!\d)|(?<![\w:])[\da-f]*:[\da-f]*:[\da-f:]*(?![\w.])/gi;

/** Returns the canonical form of `text` if it is a whole address, or else null. */
function normalizeAddress(text) {
  if (/^\d{1,3}(\.\d{1,3}){3}$/.test(text)) return text.split(".").every((part) => part < 256) ? text : null;
  return /^[\da-f:]+$/i.test(text) ? (URL.parse(`http://[${text}]`)?.hostname.slice(1, -1) ?? null) : null;
}

const extractAddresses = (text) => (text.match(ADDRESS_PATTERN) ?? []).map(normalizeAddress).filter(Boolean);

function parseAddress(address) {
  if (!address.includes(":")) return address.split(".").reduce((sum, part) => sum * 256n + BigInt(part), 0n);
  const [head, tail = []] = new URL(`http://[${address}]`).hostname
    .slice(1, -1)
    .split("::")
    .map((half) => half.split(":").filter(Boolean));
  const groups = [...head, ...Array(8 - head.length - tail.length).fill("0"), ...tail];
  return BigInt("0x" + groups.map((group) => group.padStart(4, "0")).join(""));
}

function formatAddress(number, isIpv6) {
  if (!isIpv6) return [24n, 16n, 8n, 0n].map((shift) => (number >> shift) & 255n).join(".");
  return normalizeAddress(number.toString(16).padStart(32, "0").match(/.{4}/g).join(":"));
}

function parseCidr(cidr) {
  const [address, prefix] = cidr.split("/");
  const isIpv6 = address.includes(":");
  return { start: parseAddress(address), size: 1n << BigInt((isIpv6 ? 128 : 32) - prefix), isIpv6 };
}

function containsAddress(cidr, address) {
  const { start, size, isIpv6 } = parseCidr(cidr);
  const offset = parseAddress(address) - start;
  return isIpv6 === address.includes(":") && offset >= 0n && offset < size;
}

/** Returns `text` as children in which no address breaks across lines. */
function keepAddressesWhole(text) {
  const pieces = text.split(new RegExp(`((?:${ADDRESS_PATTERN.source})(?:/\\d+)?)`, "i"));
  return pieces.map((piece, index) =>
    index % 2 && normalizeAddress(piece.split("/")[0]) ? createElement("span", { class: "nowrap" }, piece) : piece,
  );
}
