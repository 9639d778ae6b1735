import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import { replayFiles } from '../../infra/plans/replay-files.ts';

/** What `weir replay` prints, once it is known to have read every record. */
export async function replayed(planFile, options) {
  let output = '';
  const write = vi.spyOn(process.stdout, 'write').mockImplementation((text) => {
    output += text;
    return true;
  });
  try {
    expect(await replayFiles(planFile, options)).toBe(0);
  } finally {
    write.mockRestore();
  }
  return output
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

/** The same, from a plan, each source's records, and the text of two tables. */
export async function replayedFromMemory(plan, records, { cells, tags }) {
  const directory = mkdtempSync(join(tmpdir(), 'weir-replayed-'));
  const save = (name, text) => {
    writeFileSync(join(directory, name), text);
    return join(directory, name);
  };
  try {
    const events = Object.entries(records).map(([source, values]) => {
      const lines = values.map((value) => JSON.stringify(value));
      return `${source}=${save(`${source}.jsonl`, lines.join('\n'))}`;
    });
    const tables = { cells: save('cells.csv', cells), tags: save('tags.csv', tags), tagKey: 'msisdn' };
    return await replayed(save('plan.json', JSON.stringify(plan)), { events, ...tables });
  } finally {
    rmSync(directory, { recursive: true });
  }
}
