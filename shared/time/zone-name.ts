/** The abbreviations that mean one thing everywhere, summer time included. */
const SOUND_SHORT_NAMES = /^(?:UCT|GMT|CET|EET|MET|WET|HST)$/i;

/**
 * Undefined for a zone that may be named, or else what is wrong with the name. Intl also takes Java's
 * abbreviations, and reads CST as Chicago, BST as Dhaka, and EST as a zone with no summer time.
 */
export function flawOfZone(zone: string): string | undefined {
  const rule = 'must be an IANA time zone, such as Asia/Shanghai';
  if (/^[a-z]{2,3}t$/i.test(zone) && !SOUND_SHORT_NAMES.test(zone)) {
    return `${rule}: ${zone} is an abbreviation, which several zones may share`;
  }
  try {
    new Intl.DateTimeFormat('en', { timeZone: zone });
    return undefined;
  } catch {
    return rule;
  }
}
