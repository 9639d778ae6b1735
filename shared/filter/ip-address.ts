// An address is written as its family and then its bits, so that a CIDR block is a prefix of its members:
// 10.0.0.0/8 is "400001010", and 10.0.0.1 is "400001010000000000000000000000001".

const LONGEST_ADDRESS = 'ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255'.length;

export function addressBits(text: string): string | undefined {
  if (text.length > LONGEST_ADDRESS) return undefined;
  const isV6 = text.includes(':');
  const bits = isV6 ? v6Bits(text) : v4Bits(text);
  return bits && (isV6 ? '6' : '4') + bits;
}

export function blockBits(cidr: string): string | undefined {
  const parts = /^([^/]+)\/(\d{1,3})$/.exec(cidr);
  if (!parts) return undefined;
  const bits = addressBits(parts[1]);
  const length = 1 + Number(parts[2]);
  return bits && length <= bits.length ? bits.slice(0, length) : undefined;
}

function v4Bits(text: string): string | undefined {
  if (!/^\d{1,3}(\.\d{1,3}){3}$/.test(text)) return undefined;
  const bytes = text.split('.').map(Number);
  if (bytes.some((byte) => byte > 255)) return undefined;
  return bytes.map((byte) => byte.toString(2).padStart(8, '0')).join('');
}

function v6Bits(text: string): string | undefined {
  const halves = text.split('::');
  if (halves.length > 2 || (halves.length === 2 && halves[0].includes('.'))) return undefined;
  const [head, tail] = halves.map(groupBits);
  if (head === undefined) return undefined;
  if (halves.length === 1) return head.length === 128 ? head : undefined;
  if (tail === undefined || head.length + tail.length >= 128) return undefined;
  return head + tail.padStart(128 - head.length, '0');
}

function groupBits(text: string): string | undefined {
  if (text === '') return '';
  const bits = text.split(':').map((group, i, groups) => {
    if (/^[0-9a-f]{1,4}$/i.test(group)) return Number.parseInt(group, 16).toString(2).padStart(16, '0');
    return i === groups.length - 1 ? v4Bits(group) : undefined;
  });
  return bits.includes(undefined) ? undefined : bits.join('');
}
