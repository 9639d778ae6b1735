import { isUtf8 } from 'node:buffer';
import { z } from 'zod';

const MAX_SHOWN_BYTES = 16 * 1024;

export const bytesView = z.object({
  size: z.int().describe(`In bytes. Only the first ${MAX_SHOWN_BYTES} are shown`),
  text: z.string().optional().describe('The value, if it is UTF-8'),
  base64: z.string().optional().describe('The value, if it is not'),
});

export function viewBytes(value: Buffer): z.infer<typeof bytesView> {
  const shown = value.subarray(0, MAX_SHOWN_BYTES);
  return {
    size: value.length,
    ...(isUtf8(value) ? { text: shown.toString() } : { base64: shown.toString('base64') }),
  };
}
