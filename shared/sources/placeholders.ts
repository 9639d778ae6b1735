/** What feeds write in place of a value that they do not have. */
import { isNoNumber } from '../no-value.ts';

const WORD = /^[(<[]?(?:null|nil|none|n\/?a|-?nan|unknown|missing|empty|blank)[)>\]]?$|^(?:无|空|未知)$/i;

/** `text` is trimmed. Ask only where a number, a truth or an id is wanted: as plain text, "NA" is Namibia. */
export const isPlaceholder = (text: string): boolean => isNoNumber(text) || WORD.test(text);

/**
 * What a device with no fix reports: 0,0 or -1,-1, which are open sea; Java's least double, 4.9E-324; one impossible number twice, such as
 * -999; or the 181,91 of ships' transponders.
 */
export function isNoPosition(lon: number, lat: number): boolean {
  return lon === lat
    ? Math.abs(lat) <= Number.MIN_VALUE || lat === -1 || Math.abs(lat) > 90
    : lon === 181 && lat === 91;
}
