import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readEventFile } from '../../matcher/replay/event-files.ts';
import { type PlanTables, planChanges } from '../../matcher/replay/plan-config.ts';
import { Replay } from '../../matcher/replay/replay.ts';
import { readCellTable } from '../../shared/cells/read-cells.ts';
import type { Change } from '../../shared/config/change.ts';
import { InputError } from '../../shared/input-error.ts';
import type { Plan } from '../../shared/model/plan.ts';
import { commonCountryPrefix } from '../../shared/sources/country-prefix.ts';
import { compileTimeFormat } from '../../shared/sources/time-format.ts';
import { openStore, type Store } from '../../shared/storage/store.ts';
import { buildTagSet } from '../../tag-loader/build-tag-set.ts';
import { planError, readPlan } from './read-plan.ts';

export interface ReplayOptions {
  /** Each is FILE or SOURCE=FILE. */
  events: string[];
  cells?: string;
  tags?: string;
  tagKey?: string;
  until?: string;
}

const MAX_REASONS_SHOWN = 20;
const OUTPUT_CHUNK_LENGTH = 64 * 1024;

/** Prints the matches on stdout and the problems on stderr. Returns how many records could not be read. */
export async function replayFiles(planFile: string, options: ReplayOptions): Promise<number> {
  const plan = await readPlan(planFile);
  const inputs = options.events.map((argument) => sourceAndFile(plan, argument));
  const untilMs = options.until === undefined ? undefined : parseUntil(options.until);
  const needsCells = inputs.some(({ source }) => plan.sources[source].cell !== undefined);
  if (needsCells && options.cells === undefined && Object.keys(plan.fences).length > 0) {
    throw new InputError(
      'Give --cells: the plan has fences, and no cell is inside one until its position is known',
    );
  }

  const replay = await openReplay(planFile, plan, options);
  let unreadCount = 0;
  for (const { source, file } of inputs) {
    await inFile(file, () =>
      readEventFile(file, plan.sources[source], {
        accept: (event) => replay.add(source, event),
        warn: (message) => console.error(`${file}: ${message}`),
        reject: (place, reason) => {
          if (++unreadCount <= MAX_REASONS_SHOWN) console.error(`${file}: ${place}: ${reason}`);
        },
      }),
    );
  }

  let output = '';
  for (const match of replay.run(untilMs)) {
    output += `${JSON.stringify(match)}\n`;
    if (output.length < OUTPUT_CHUNK_LENGTH) continue;
    if (!process.stdout.write(output)) await once(process.stdout, 'drain');
    output = '';
  }
  process.stdout.write(output);

  for (const source of new Set(inputs.map((input) => input.source))) {
    const { unplaced = 0, events = 0 } = replay.statusOf(source) ?? {};
    if (unplaced > 0 && Object.keys(plan.fences).length > 0) {
      console.error(
        `${source}: ${unplaced} of ${events} events have no position, or a cell that is not in the table`,
      );
    }
  }
  if (unreadCount > 0)
    console.error(`${unreadCount} ${unreadCount === 1 ? 'record' : 'records'} could not be read`);
  return unreadCount;
}

async function openReplay(planFile: string, plan: Plan, options: ReplayOptions): Promise<Replay> {
  const scratch = await mkdtemp(join(tmpdir(), 'weir-replay-'));
  try {
    const store = openStore(scratch);
    return await Replay.open(changesOf(planFile, plan, await loadTables(store, plan, options)), store);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

function changesOf(planFile: string, plan: Plan, tables: PlanTables): Change[] {
  try {
    return planChanges(plan, tables);
  } catch (error) {
    throw error instanceof InputError ? planError(planFile, [error]) : error;
  }
}

async function loadTables(
  store: Store,
  plan: Plan,
  { cells, tags, tagKey }: ReplayOptions,
): Promise<PlanTables> {
  if ((tags === undefined) !== (tagKey === undefined))
    throw new InputError('--tags and --tag-key go together');
  const tables: PlanTables = {};
  if (cells !== undefined) {
    tables.cellsFile = 'cells';
    await store.put(tables.cellsFile, (await inFile(cells, () => readCellTable(cells))).encode());
  }
  if (tags !== undefined && tagKey !== undefined) {
    const countryPrefix = commonCountryPrefix(Object.values(plan.sources));
    if (countryPrefix === undefined) {
      throw new InputError(
        "--tags cannot follow the plan's sources, since they strip different country prefixes",
      );
    }
    const built = await inFile(tags, () =>
      buildTagSet(tags, { key: tagKey, countryPrefix, shardCount: 1, store, directory: 'tags' }),
    );
    for (const warning of built.warnings) console.error(`${tags}: ${warning}`);
    tables.tagSet = built;
  }
  return tables;
}

function sourceAndFile({ sources }: Plan, argument: string): { source: string; file: string } {
  const ids = Object.keys(sources);
  const [, source, file] = /^([a-z0-9-]+)=(.+)$/s.exec(argument) ?? [];
  if (ids.includes(source)) return { source, file };
  // A file's own name may hold "=", as folders such as day=2026-05-01 do.
  if (ids.length === 1) return { source: ids[0], file: argument };
  throw new InputError(
    `--events ${argument}: write SOURCE=FILE, with a source of the plan (${ids.join(', ')})`,
  );
}

function parseUntil(text: string): number {
  try {
    return compileTimeFormat('iso', undefined)(text);
  } catch {
    throw new InputError('--until takes an ISO 8601 time with an offset, such as 2026-05-01T08:00:00+08:00');
  }
}

async function inFile<T>(file: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${file}: ${error.message}`) : error;
  }
}
