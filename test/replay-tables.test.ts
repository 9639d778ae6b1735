import { execa } from 'execa';
import { beforeAll, describe, expect, test } from 'vitest';
import { cellOptions } from '../gateway/feeds/cells/load-options.ts';
import { tableOptions } from '../gateway/feeds/tag-sets/load-options.ts';
import { buildWeir, WEIR_MAIN } from './support/stack.ts';
import { tableFiles } from './support/table-files.ts';

const { folder, saved } = tableFiles();
const fence = (lon, lat) => ({ circle: { lon, lat, radiusMeters: 300 } });
const PLAN = {
  sources: { net: { topics: ['net'], subject: 'who', time: 'at', cell: ['lac', 'ci'] } },
  scenarios: { arrive: { source: 'net', kind: 'enter' } },
  fences: { port: fence(4.4, 51.9) },
  subscriptions: { greet: { scenario: 'arrive', params: { fences: ['port'] } } },
};

beforeAll(async () => {
  await buildWeir();
  saved(JSON.stringify(PLAN), 'plan.json');
  saved('{"who":"ann","at":"2026-05-01T08:00:00Z","lac":40,"ci":2}', 'events.jsonl');
  saved('lac,ci,lon,lat\n40,2,4.4,51.9\n41,2,5,52', 'cells.csv');
}, 300_000);

async function weir(line, input = '') {
  const options = { cwd: folder, reject: false, input };
  const { stdout, stderr, exitCode } = await execa(
    process.execPath,
    [WEIR_MAIN, ...line.split(' ')],
    options,
  );
  return { stdout, stderr, exitCode };
}

describe.concurrent('weir replay', () => {
  test("reads its tables by the API's options", async () => {
    const greet = { ...PLAN.subscriptions.greet, tags: ['town', 'pay', 'zip'] };
    saved(JSON.stringify({ ...PLAN, subscriptions: { greet } }), 'tagged.json');
    saved('area:cell:x:y\n40:2:4.4:51.9', 'named.txt');
    saved(Buffer.from('id;town;pay;zip\nann;Liège;1.200;4000', 'latin1'), 'tags.txt');
    saved('who~at~lac~ci\nann~2026-05-01T08:00:00Z~40~2', 'events.txt');
    const { stdout, stderr } = await weir(
      'replay tagged.json --events events.txt --event-delimiter ~ --cells named.txt --cell-delimiter : ' +
        '--cell-key area --cell-key cell --cell-lon x --cell-lat y --tags tags.txt --tag-key id ' +
        '--tag-encoding windows-1252 --tag-decimal-mark comma --tag-text zip',
    );
    expect(stderr).toBe('');
    expect(JSON.parse(stdout).data.tags).toEqual({ town: 'Liège', pay: 1200, zip: '4000' });
  });

  test('has an option for each parameter of an upload', async () => {
    const { stdout } = await weir('replay --help');
    expect(stdout.match(/^ {2}--tag-/gm)).toHaveLength(Object.keys(tableOptions.shape).length);
    expect(stdout.match(/^ {2}--cell-/gm)).toHaveLength(Object.keys(cellOptions.shape).length);
  });

  test("takes cells from a pipe, keyed as the source's are, and warns of fences as the API does", async () => {
    const fences = { ...PLAN.fences, swapped: fence(51.9, 4.4), listed: { cells: ['40-2', '40-3'] } };
    saved(JSON.stringify({ ...PLAN, fences }), 'fences.json');
    const cells = 'lac,ci,lon,lat\n40,2,4.4,51.9';
    const { stdout, stderr } = await weir(
      'replay fences.json --events events.jsonl --cells /dev/stdin',
      cells,
    );
    expect(JSON.parse(stdout).subject).toBe('ann');
    expect(stderr.split('\n')).toEqual([
      expect.stringContaining('fences.swapped: the fence holds no cell'),
      expect.stringContaining('fences.listed: the cell table lacks 1 of the listed cells, such as "40-3"'),
    ]);
  });

  test.each([
    ['id,a', '--tags - --tag-key id', 'a header, but no rows'],
    ['id;a\nann;1.200', '--tags - --tag-key id', 'say so with --tag-decimal-mark comma'],
    ['', '--tag-text a', '--tag-text goes with --tags'],
    ['', '--cells cells.csv', "option '--cells <file>' is given twice"],
  ])('refuses %j with %s', async (input, more, message) => {
    const { stderr, exitCode } = await weir(
      `replay plan.json --events events.jsonl --cells cells.csv ${more}`,
      input,
    );
    expect({ stderr, exitCode }).toEqual({ stderr: expect.stringContaining(message), exitCode: 1 });
  });

  test('is not alone in refusing a repeated option', async () => {
    expect((await weir('tags load crm cells.csv --key a --key b')).stderr).toContain('is given twice');
  });
});
