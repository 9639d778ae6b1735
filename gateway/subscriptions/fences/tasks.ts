/** All work on a fence's geometry. It runs in threads, as one fence can take seconds. */
import { createHash } from 'node:crypto';
import { abridged } from '../../../shared/audit/audit.ts';
import { auditedFence } from '../../../shared/audit/config-changes.ts';
import { type Area, normalizeArea } from '../../../shared/geo/area.ts';
import { compileRegion } from '../../../shared/geo/region.ts';
import { InputError } from '../../../shared/input-error.ts';
import { fenceBody } from '../../../shared/model/fence.ts';
import { cellsIn } from '../../feeds/cells/cells-in.ts';
import { type CellFile, tableIn } from '../../feeds/cells/current-cell-table.ts';
import { jsonBytes } from '../../http/json-bytes.ts';
import { readBody } from '../../http/validation.ts';
import { type FenceFacts, factsOf, warningsOf } from './facts.ts';
import { type FenceJudge, fenceJudge } from './fence-grants.ts';
import type { Grounds } from './grounds.ts';

const FIELD_OF_FORM = { polygons: 'geometry', circle: 'circle', cells: 'cells' };

/** A fence that has passed all checks, with its large parts as JSON. */
export interface AcceptedFence {
  body: Uint8Array;
  area: Uint8Array;
  /** Of `body`. */
  digest: string;
  graceSeconds: number;
  silenceSeconds: number;
  /** What the audit log shows of it. */
  audited: object;
  facts: FenceFacts;
}

interface Submitted {
  /** The request's body. */
  bytes: Uint8Array;
  grounds: Grounds;
}

/** A subscriber's fences come in a row, and its granted area may be as large as any of them. */
let lastJudge: { digest: string; judge: FenceJudge } | undefined;

function judgeOn({ digest, grants, cells }: Grounds): FenceJudge {
  if (lastJudge?.digest !== digest)
    lastJudge = { digest, judge: fenceJudge(JSON.parse(grants), tableIn(cells)) };
  return lastJudge.judge;
}

function requireAllowed(area: Area, cellCount: number, grounds: Grounds): void {
  const refusal = judgeOn(grounds)(area, () => cellCount);
  if (refusal !== null) throw new InputError(`the fence ${refusal}`, [FIELD_OF_FORM[area.kind]]);
}

function accept({ bytes, grounds }: Submitted): AcceptedFence {
  const fence = readBody(fenceBody, bytes);
  const area = normalizeArea(fence);
  const facts = factsOf(area, tableIn(grounds.cells));
  requireAllowed(area, facts.cellCount, grounds);
  const [body, { graceSeconds, silenceSeconds }] = [jsonBytes(fence), fence];
  return {
    body,
    area: jsonBytes(area),
    digest: createHash('sha256').update(body).digest('hex'),
    graceSeconds,
    silenceSeconds,
    audited: abridged(auditedFence({ area, graceSeconds, silenceSeconds })),
    facts,
  };
}

function preview({ bytes, grounds, maySeeCells }: Submitted & { maySeeCells: boolean }): Uint8Array {
  const [area, table] = [normalizeArea(readBody(fenceBody, bytes)), tableIn(grounds.cells)];
  const region = compileRegion(area, table);
  const { count, items } = cellsIn(table, (index) =>
    region.contains(table.lons[index], table.lats[index], index),
  );
  requireAllowed(area, count, grounds);
  return jsonBytes({ count, items: maySeeCells ? items : [], warnings: [...warningsOf(area, count, table)] });
}

/** Here and below, `area` is a stored fence's JSON. */
function count({ area, cells }: { area: string; cells: CellFile }): FenceFacts {
  return factsOf(JSON.parse(area), tableIn(cells));
}

function judge({ area, grounds }: { area: string; grounds: Grounds }): string | null {
  const parsed: Area = JSON.parse(area);
  return judgeOn(grounds)(parsed, () => factsOf(parsed, tableIn(grounds.cells)).cellCount);
}

export const TASKS = { url: import.meta.url, functions: { accept, preview, count, judge } };
