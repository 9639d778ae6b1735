const FIRST_COMBINING_MARK = 0x300;
const FIRST_IDEOGRAPH = 0x4e00;
const LAST_IDEOGRAPH = 0x9fff;

/**
 * Text in Unicode's composed form (NFC), in which "á" is one character whether it was typed as one or as two.
 * Filters ask this for every text that they read, and `normalize` is slow even when it has nothing to do.
 * So it is skipped for plain Latin and Chinese characters, which it never changes.
 */
export function composed(text: string): string {
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code >= FIRST_COMBINING_MARK && (code < FIRST_IDEOGRAPH || code > LAST_IDEOGRAPH))
      return text.normalize();
  }
  return text;
}
