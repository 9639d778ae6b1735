/** Judges some subscriptions of one source: piece by piece as far as subjects stand alone, and then as a whole. */
import { READING_LIFETIME_MS } from '../../shared/model/lifetimes.ts';
import { comparesReadings } from '../decidable.ts';
import { literal } from '../workspace.ts';
import { type Comparison, CREATE_DIFFERING, compare, tally } from './compare.ts';
import { computeExpected } from './expected.ts';
import { seenSql } from './firings.ts';
import { inPieces } from './in-pieces.ts';
import { joinLeadIns } from './lead-in.ts';
import { type Archived, loadForJudging, loadOwnEvents } from './load.ts';
import { UnsupportedError } from './pattern-sql.ts';
import type { Gaps, Plan } from './plan.ts';
import type { RuleVersion } from './rules.ts';
import type { SourceTables } from './source-tables.ts';

export type Verdict = (Comparison & { undecided: number }) | { skippedFor: string };

/** A first reading in an archive that lacks earlier ones may or may not be a change, or a crossing. */
async function dropUndecidable(rule: RuleVersion, eventsFromMs: number, tables: SourceTables): Promise<void> {
  if (!comparesReadings(rule.scenario.body)) return;
  const firsts = `SELECT subject, min(time_ms) FROM ${seenSql(rule, tables)} GROUP BY subject
    HAVING min(time_ms) < ${eventsFromMs + READING_LIFETIME_MS}`;
  await tables.workspace.run(
    `DELETE FROM expected WHERE (subject, fired_ms) IN (${firsts}); DELETE FROM delivered WHERE (subject, time_ms) IN (${firsts})`,
  );
}

async function tallyPiece(
  plan: Plan,
  number: number,
  { eventsFromMs }: Gaps,
  piece: SourceTables,
): Promise<{ agreed: number; undecided: number }> {
  const { wanted, rules } = plan;
  await piece.workspace.run(
    `CREATE OR REPLACE TABLE delivered AS FROM matches WHERE subscriber = ${literal(wanted.subscriber)} AND subscription = ${literal(wanted.id)}`,
  );
  const undecided = await computeExpected(rules, plan, piece);
  if (eventsFromMs !== undefined && rules.length > 0) await dropUndecidable(rules[0], eventsFromMs, piece);
  return { agreed: await tally(number, plan, piece), undecided };
}

export async function judgeGroup(
  plans: readonly Plan[],
  gaps: Gaps,
  archived: Archived,
  onVerdict: (plan: Plan, verdict: Verdict) => void,
): Promise<void> {
  const { tables } = archived;
  const { workspace, versions } = tables;
  const leadIn = joinLeadIns(
    plans.map((plan) => plan.leadIn),
    archived.toMs,
  );
  const loaded = await loadForJudging(archived, leadIn, plans);
  const sums = plans.map((): { agreed: number; undecided: number; skippedFor?: string } => ({
    agreed: 0,
    undecided: 0,
  }));
  await workspace.run(CREATE_DIFFERING);
  await inPieces(
    archived,
    Object.fromEntries(loaded.map((name) => [name, `main.${name}`])),
    async (piece) => {
      for (const [number, sum] of sums.entries()) {
        if (sum.skippedFor !== undefined) continue;
        try {
          const { agreed, undecided } = await tallyPiece(plans[number], number, gaps, piece);
          sum.agreed += agreed;
          sum.undecided += undecided;
        } catch (error) {
          if (!(error instanceof UnsupportedError)) throw error;
          sum.skippedFor = error.message;
        }
      }
    },
  );

  // An erasure that began between two loads has taken its subjects out of one side only.
  await workspace.run(`DELETE FROM differing WHERE NOT (${await workspace.isKeptSql()})`);
  // Only the cause of a difference turns on late events from before the lead-in.
  const searched = { fromMs: 0, toMs: (await workspace.isEmpty('differing')) ? 0 : archived.toMs };
  await loadOwnEvents(
    archived,
    'late_events',
    searched,
    'late_at_ms IS NOT NULL AND subject IN (SELECT subject FROM differing)',
  );
  const unkept = (['tag-set', 'cells', 'audience', 'opt-out-list'] as const).flatMap((kind) =>
    versions.of(kind).filter((version) => versions.isSubstitute(version)),
  );
  for (const [number, { agreed: wholly, undecided, skippedFor }] of sums.entries()) {
    if (skippedFor !== undefined) {
      onVerdict(plans[number], { skippedFor });
      continue;
    }
    const { rules, wanted } = plans[number];
    const found = await compare(
      number,
      { rules, undelivered: wanted.undeliveredRuns ?? [], stopped: wanted.stopped ?? [], unkept },
      tables,
    );
    const agreed = wholly + found.agreed;
    onVerdict(
      plans[number],
      undecided > 0 && agreed === 0 && found.differences.length === 0
        ? {
            skippedFor: `the archive cannot tell a live tag's value at ${undecided} of its firings, and there is nothing else to judge`,
          }
        : { ...found, agreed, undecided },
    );
  }
}
