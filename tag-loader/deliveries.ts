/**
 * What a watched location holds. A delivery is complete once its marker has been written, after all its parts:
 *
 *     crm/2026-05-01/part-0.csv …    with  crm/2026-05-01/_SUCCESS
 *     crm/customers.csv              with  crm/customers.csv.done
 *     crm/part-0.csv …               with  crm/_SUCCESS
 */
import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { isPartName } from '../shared/tables/parts-archive.ts';
import type { InboxFile } from './inbox.ts';

const FOLDER_MARKER = '_SUCCESS';
const FILE_MARKER = '.done';

export interface Delivery {
  name: string;
  parts: InboxFile[];
  markedAtMs: number;
  /** Changes with any part, and with the marker. */
  fingerprint: string;
}

function markedParts(
  marker: InboxFile,
  folders: Map<string, InboxFile[]>,
): [string, InboxFile[]] | undefined {
  const { dir, base } = posix.parse(marker.path);
  const siblings = folders.get(dir) ?? [];
  if (base === FOLDER_MARKER) return [dir || '.', siblings];
  if (dir !== '' || !base.endsWith(FILE_MARKER)) return undefined;
  const name = base.slice(0, -FILE_MARKER.length);
  return [name, siblings.filter(({ path }) => path === name)];
}

/** `complete` is oldest first. `waiting` names files that no marker vouches for. */
export function findDeliveries(files: InboxFile[]): { complete: Delivery[]; waiting: string[] } {
  const data = files
    .filter(({ path }) => path.split('/').every(isPartName) && !path.endsWith(FILE_MARKER))
    .sort((a, b) => (a.path < b.path ? -1 : 1));
  const folders = new Map<string, InboxFile[]>();
  for (const file of data) {
    const { dir } = posix.parse(file.path);
    if (!folders.get(dir)?.push(file)) folders.set(dir, [file]);
  }
  const complete: Delivery[] = [];
  for (const marker of files) {
    const [name, parts = []] = markedParts(marker, folders) ?? [];
    // An older marker is that of the delivery which these parts are overwriting.
    if (!name || parts.length === 0 || parts.some((part) => part.writtenAtMs > marker.writtenAtMs)) continue;
    const facts = [marker, ...parts].map(({ path, bytes, writtenAtMs }) => [path, bytes, writtenAtMs]);
    const fingerprint = createHash('sha256').update(JSON.stringify(facts)).digest('hex');
    complete.push({ name, parts, markedAtMs: marker.writtenAtMs, fingerprint });
  }
  complete.sort(
    (a, b) => a.markedAtMs - b.markedAtMs || a.name.localeCompare(b.name, 'en', { numeric: true }),
  );
  const vouched = new Set(complete.flatMap(({ parts }) => parts));
  return { complete, waiting: data.filter((file) => !vouched.has(file)).map(({ path }) => path) };
}
