import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { sweepStorage } from '../../../gateway/sync/jobs/sweep-storage.ts';
import { openStore } from '../../../shared/storage/open-store.ts';
import { toSubjectKey } from '../../../shared/subject.ts';
import { eventually } from '../../support/eventually.ts';
import { ok, withoutRepeats } from '../../support/live.ts';
import {
  admin,
  db,
  finished,
  openFeed,
  PLAIN,
  phone,
  phones,
  setQuotas,
  stack,
  subscribe,
  weir,
} from './setup.ts';

describe("people's rights", () => {
  test('those who opt out are in no match and no list of members, but for emergency services', async () => {
    const send = await openFeed('street');
    const [named, listed, neither] = phones(100, 3);
    const shop = await subscribe('advertiser', 'street', { quotas: { matchesPerDay: 0 } });
    const rescue = await subscribe('rescue', 'street', {
      grants: { ...PLAIN, optOutExempt: true },
      quotas: { matchesPerDay: 0 },
    });
    await send([named, listed, neither]);
    await shop.until({ held: 3 });

    await ok(admin.post('/v1/opt-outs', { subjects: [`+86${named}`] }));
    expect(
      await finished(
        admin.put('/v1/opt-outs/list', `\ufeffmsisdn\r\n86${listed}\r\n${phones(200, 9).join('\r\n')}`),
      ),
    ).toMatchObject({ status: 'succeeded' });
    await shop.until({ suppressed: 2, held: 1 });
    for (const id of ['advertiser', 'rescue']) await setQuotas(id, { matchesPerDay: null });
    await send([named, listed, neither]);
    await shop.until({ suppressed: 2, delivered: 2 });
    await rescue.until({ delivered: 6 });
    expect(shop.subjects()).toEqual([neither, neither]);

    await finished(shop.put('/v1/audiences/all', [named, listed, neither].join('\n')));
    expect((await ok(shop.get('/v1/audiences/all/members'))).items).toEqual([neither]);
    expect(await ok(admin.post('/v1/opt-outs/checks', { subject: listed }))).toEqual({
      named: false,
      listed: true,
    });
    expect((await finished(admin.put('/v1/opt-outs/list', neither))).error).toContain('would shrink from 10');
    await ok(admin.post('/v1/opt-outs/removals', { subjects: [named] }));
    await send([named, listed]);
    await shop.until({ suppressed: 2, delivered: 3 });
  });

  test('erasing removes state, held matches, tags in every version, and a place in lists and histories', async () => {
    const send = await openFeed('past');
    const [gone, kept] = phones(300, 2);
    for (const age of [20, 30])
      await weir.upload('/v1/tag-sets/crm?key=id', `id,age\n${gone},${age}\n${kept},${age}`);
    await ok(
      admin.put('/v1/live-tags/calls', {
        source: 'past',
        kind: 'count',
        days: 30,
        since: '2001-09-09T00:00:00Z',
      }),
    );
    await eventually(async () => expect((await ok(admin.get('/v1/live-tags/calls'))).status).toBe('active'));
    await weir.upload(
      '/v1/live-tags/calls/history?key=id&time=day&value=n',
      `id,day,n\n${gone},2001-09-08,50\n${kept},2001-09-08,50`,
    );
    const visits = await subscribe('visits', 'past-enter', { params: { fences: ['here'] } });
    const shop = await subscribe('holder', 'past', { tags: ['age', 'calls'], quotas: { matchesPerDay: 0 } });
    await finished(shop.put('/v1/audiences/mine', `${gone}\n${kept}`));
    await send([gone, kept]);
    await shop.until({ held: 2 });

    expect(
      await finished(admin.post('/v1/erasures', { subjects: [gone], reason: 'ticket 7' })),
    ).toMatchObject({ status: 'succeeded' });
    await shop.until({ suppressed: 1, held: 1 });
    expect((await ok(shop.get('/v1/audiences/mine/members'))).items).toEqual([kept]);
    expect((await admin.post('/v1/tag-sets/crm/rollback')).status).toBe(409);

    const storage = stack.env.WEIR_STORAGE;
    const traces = [Buffer.from(gone), Buffer.from(Float64Array.of(toSubjectKey(gone)).buffer)];
    /** It throws if a scratch file goes while it looks. */
    const filesNamingIt = () =>
      readdirSync(storage, { recursive: true, withFileTypes: true })
        .filter(
          (entry) =>
            entry.isFile() &&
            traces.some((trace) => readFileSync(join(entry.parentPath, entry.name)).includes(trace)),
        )
        .map((entry) => join(entry.parentPath, entry.name));
    expect(await eventually(filesNamingIt)).not.toEqual([]);
    await db.query("UPDATE stored_versions SET retired_at = retired_at - interval '1 hour'");
    // The archiver may be merging, and retire more.
    await eventually(async () => {
      await db.query(
        "UPDATE archive_files SET changed_at = changed_at - interval '1 hour' WHERE state = 'retired'",
      );
      expect(await db.query("SELECT FROM archive_files WHERE state = 'retired'")).toEqual([]);
    });
    await sweepStorage(db, openStore(storage), Number.MAX_SAFE_INTEGER);
    expect(await eventually(filesNamingIt)).toEqual([]);

    await setQuotas('holder', { matchesPerDay: null });
    await send([gone, kept]);
    await shop.until({ suppressed: 1, delivered: 3 });
    const newest = (subject) => shop.received.findLast((match) => match.subject === subject).data.tags;
    expect([newest(gone), newest(kept)]).toEqual([{ calls: 1 }, { age: 30, calls: 52 }]);
    await visits.until({ delivered: 3 });
    expect(visits.subjects()).toEqual([gone, gone, kept]);
  });

  test('nothing that Weir reads back from Kafka, or quotes, shows someone who was erased or has opted out', async () => {
    const send = await openFeed('echo');
    const [gone, out, kept] = phones(500, 3);
    const plain = await subscribe('watcher', 'echo');
    const blind = await subscribe('blind-watcher', 'echo', { grants: { scenarios: '*' } });
    await finished(plain.put('/v1/audiences/barred', `${gone}\n${kept}`));
    await plain.subscribe({ id: 'others', scenario: 'echo', channel: 'others', excludeAudience: 'barred' });
    await send([gone, out, kept]);
    const unread = (id) => ({ id, ts: 1e12 + 9000, cell: 'in', n: 'seven' });
    await weir.produce('echo', 0, [unread(`86${gone}`), unread(kept)]);
    const letters = async () => (await ok(admin.get('/v1/sources/echo/dead-letters'))).items;
    await eventually(async () => expect(await letters()).toHaveLength(2));
    for (const shop of [plain, blind]) await shop.until({ delivered: 3 });
    const refused = await finished(admin.put('/v1/tag-sets/twice?key=id&number=size', `id,size\n1,x${gone}`));
    expect(refused.error).toContain(gone);

    await ok(admin.post('/v1/opt-outs', { subjects: [out] }));
    expect(await finished(admin.post('/v1/erasures', { subjects: [gone] }))).toMatchObject({
      status: 'succeeded',
    });

    const tried = await ok(admin.post('/v1/source-tests', { id: 'echo' }));
    for (const shown of [await letters(), tried, await ok(plain.get('/v1/audiences/barred/members'))]) {
      expect(JSON.stringify(shown)).toContain(kept);
      expect(JSON.stringify(shown)).not.toContain(gone);
    }
    expect((await ok(admin.get(`/v1/jobs/${refused.id}`))).error).toContain('has since been erased');

    /** The `n` of each match, up to the first sign of life, which follows all that the topic held. */
    async function watch({ token }) {
      const { body } = await fetch(`${stack.info().gatewayUrl}/v1/subscriptions/s/matches?recent=100`, {
        headers: { authorization: `Bearer ${token}` },
      });
      let text = '';
      for await (const chunk of body.pipeThrough(new TextDecoderStream())) {
        text += chunk;
        if (text.match(/^:$/gm)?.length >= 2) break;
      }
      return [...text.matchAll(/^data: (.*)$/gm)].map(([, json]) => JSON.parse(json).data.event.n).sort();
    }
    await send([gone]);
    await plain.until({ delivered: 4 });
    await blind.until({ delivered: 4 });
    expect(await Promise.all([plain, blind].map(watch))).toEqual([
      [3, 5],
      [3, 5],
    ]);

    await ok(plain.delete('/v1/subscriptions/others'));
    for (const shop of [plain, blind]) await ok(shop.patch('/v1/subscriptions/s', { filter: null }));
    await ok(
      admin.put('/v1/sources/echo', {
        topics: ['echo'],
        subject: 'id',
        time: 'ts',
        timeFormat: 'epoch-ms',
        cell: 'cell',
        fields: { n: 'string' },
        startFrom: 'earliest',
        latenessSeconds: 0,
        countryCode: '86',
        nationalLength: 11,
      }),
    );
    await ok(admin.post('/v1/sources/echo/dead-letters/resend'));
    // Both letters are read at once, so the count cannot pass through 7 on its way to 8.
    await weir.untilSettled('echo', 7);
    await eventually(() =>
      expect(withoutRepeats(plain.received).filter(({ data }) => data.event.n === 'seven')).toMatchObject([
        { subject: kept },
      ]),
    );
  });

  test('an admin resolves a pseudonym, and that is on record under the subject', async () => {
    const send = await openFeed('hidden');
    const shop = await subscribe('blind', 'hidden', { grants: { scenarios: '*' } });
    await send([phone(400)]);
    await shop.until({ delivered: 1 });
    const [pseudonym] = shop.subjects();
    const resolve = (subscriber) =>
      admin.post('/v1/pseudonym-resolutions', { subscriber, pseudonym, reason: 'complaint' });
    expect(await ok(resolve('blind'))).toEqual({ subject: phone(400) });
    expect((await resolve('holder')).status).toBe(404);
    const search = async () =>
      (await ok(admin.post('/v1/audit/subject-searches', { subject: `+86${phone(400)}` }))).items;
    expect(await search()).toMatchObject([
      {
        actor: 'admin',
        action: 'look-up',
        key: '/v1/pseudonym-resolutions',
        subscriber: 'blind',
        after: { reason: 'complaint' },
      },
    ]);
    expect((await search()).map(({ key }) => key)).toEqual([
      '/v1/audit/subject-searches',
      '/v1/pseudonym-resolutions',
    ]);
  });
});
