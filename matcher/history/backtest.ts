/** A draft subscription over the archive's last hours, under today's config, on the production core. */
import { ownedKey } from '../../shared/config/change.ts';
import type { Backtest } from '../../shared/history/answers.ts';
import type { Inquiries } from '../../shared/history/inquiry.ts';
import { InputError } from '../../shared/input-error.ts';
import { DAY_MS, HOUR_MS, isoOf } from '../../shared/time/calendar.ts';
import type { RuleBook } from '../core/rules/rule-book.ts';
import { completeFromMs } from './archive/files.ts';
import type { InquiryContext } from './context.ts';
import { DRAFT_SERIAL, openDraft } from './draft.ts';
import { APPLIED_ORDER, bookOf, liveSourcesOf, loadSourced, Rerun, type SourcedRow } from './rerun.ts';
import { Workspace } from './workspace.ts';

const MIN_SPAN_FOR_PACE_MS = 600_000;

type Params = Inquiries['backtest']['params'];

/** How far back events can still decide a match, or Infinity if there is no telling. */
function leadInMs({ subscriber, body }: Params, book: RuleBook): number {
  const { history, latestNumber } = book;
  const scenario = history.scenario.at(body.scenario, latestNumber)?.body;
  if (liveSourcesOf(book).length > 0 || scenario?.kind === 'change' || scenario?.kind === 'threshold')
    return Infinity;
  if (scenario?.kind === 'total') return (scenario.period === 'day' ? 2 : 32) * DAY_MS;
  const fences = (body.params.fences ?? []).flatMap(
    (id) => history.fence.at(ownedKey(subscriber, id), latestNumber) ?? [],
  );
  const longestPause = fences.reduce(
    (most, { silenceSeconds, graceSeconds }) => Math.max(most, silenceSeconds + graceSeconds),
    0,
  );
  return 1000 * (longestPause + (body.params.seconds ?? 0));
}

export async function runBacktest(params: Params, context: InquiryContext): Promise<Backtest> {
  const { db, store, shardCount } = context;
  const {
    sourceSerial,
    clockMs: toMs,
    dailyLimit: limit,
    changes,
    shown,
  } = await openDraft(params.subscriber, params.body, context);
  if (toMs === 0) throw new InputError("the archive has none of this scenario's events yet");
  const wantedFromMs = Math.max(toMs - params.hours * HOUR_MS, (await completeFromMs(db, sourceSerial)) ?? 0);
  if (wantedFromMs >= toMs) throw new InputError("the archive no longer has this scenario's latest events");

  // As if it had been made when the interval began: its own start and end are still to come.
  const book = bookOf(changes({ startsAt: isoOf(wantedFromMs), endsAt: undefined }));
  const byHour = new Map<number, number>();
  let [subjects, suppressed] = [0, 0];
  const firstEventMs = await Workspace.use(context, async (workspace) => {
    const where = `coalesce(late_at_ms, time_ms) < ${toMs}`;
    await loadSourced(context, workspace, [sourceSerial, ...liveSourcesOf(book)], {
      fromMs: wantedFromMs - leadInMs(params, book),
      toMs,
      where,
    });
    for (let shard = 0; shard < shardCount; shard++) {
      const matched = new Set<string>();
      const rerun = await Rerun.open(
        book,
        store,
        { shard, configNumber: book.latestNumber },
        ({ subject, timeMs }) => {
          const hour = Math.floor(timeMs / HOUR_MS);
          byHour.set(hour, (byHour.get(hour) ?? 0) + 1);
          matched.add(subject);
        },
      );
      for await (const rows of workspace.batches<SourcedRow>(
        `FROM sourced WHERE shard = ${shard} ORDER BY ${APPLIED_ORDER}`,
      )) {
        for (const row of rows) rerun.add(row);
      }
      rerun.advanceTo(toMs);
      subjects += matched.size;
      suppressed += rerun.shard.counts.bySerial.get(DRAFT_SERIAL)?.suppressed ?? 0;
    }
    const [{ firstMs }] = await workspace.rows<{ firstMs: number | null }>(
      `SELECT min(time_ms) AS firstMs FROM sourced WHERE source = ${sourceSerial}`,
    );
    return firstMs;
  });

  // A young archive covers less than was asked, and the pace is that of what it covers.
  const [olderFile] = await db.query(
    "SELECT FROM archive_files WHERE state = 'live' AND source_serial = $1 AND hour < $2 LIMIT 1",
    [sourceSerial, Math.floor(wantedFromMs / HOUR_MS)],
  );
  const fromMs = olderFile ? wantedFromMs : Math.max(wantedFromMs, firstEventMs ?? 0);
  const matches = [...byHour.values()].reduce((sum, count) => sum + count, 0);
  // Few subjects with many matches are still few.
  const shownIfMany = (count: number): number | null => (shown(subjects) === null ? null : shown(count));
  const matchesPerDay =
    shownIfMany(matches) === null || toMs - fromMs < MIN_SPAN_FOR_PACE_MS
      ? null
      : Math.round((matches * DAY_MS) / (toMs - fromMs));
  const firstHour = Math.floor(fromMs / HOUR_MS);
  return {
    from: isoOf(fromMs),
    to: isoOf(toMs),
    matches: shownIfMany(matches),
    subjects: shown(subjects),
    suppressed: shownIfMany(suppressed),
    hours: Array.from({ length: Math.ceil(toMs / HOUR_MS) - firstHour }, (_, index) => ({
      hour: isoOf((firstHour + index) * HOUR_MS),
      matches: shownIfMany(byHour.get(firstHour + index) ?? 0),
    })),
    matchesPerDay,
    quotaShare: matchesPerDay === null || !limit ? null : matchesPerDay / limit,
  };
}
