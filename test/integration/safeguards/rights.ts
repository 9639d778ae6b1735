import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { sweepStorage } from '../../../gateway/jobs/sweep-storage.ts';
import { openStore } from '../../../shared/storage/store.ts';
import { toSubjectKey } from '../../../shared/subject.ts';
import { eventually } from '../../support/eventually.ts';
import { ok } from '../../support/live.ts';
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
