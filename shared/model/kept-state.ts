/**
 * Which edits leave state its meaning. State says what was seen, so it outlives a change in which events are chosen
 * from here on, or in what is made of them. It cannot outlive a change in what is measured, or of whom.
 */
import type { LiveTag } from '../live-tags/live-tag.ts';
import type { Scenario } from './scenario.ts';
import type { Source } from './source.ts';

/** The settings on which a meaning rests, each in one spelling. */
type Basis = Record<string, string | undefined>;

const differing = (before: Basis, after: Basis): string[] =>
  Object.keys(before).filter((key) => before[key] !== after[key]);

function basisOf(definition: Scenario | LiveTag): Basis {
  return {
    source: definition.source,
    kind: definition.kind,
    field: 'field' in definition ? definition.field : undefined,
    period: 'period' in definition ? definition.period : undefined,
  };
}

/** The edited settings that a scenario's or a live tag's state cannot outlive. With none, it is kept. */
export const settingsThatReset = <Definition extends Scenario | LiveTag>(
  before: Definition,
  after: Definition,
): string[] => differing(basisOf(before), basisOf(after));

function subjectBasisOf({ subject, countryCode, nationalLength = [] }: Source): Basis {
  return { subject, countryCode, nationalLength: [...new Set([nationalLength].flat())].sort().join() };
}

/** The edited settings of a source after which one id may stand for another person. */
export const settingsThatRenameSubjects = (before: Source, after: Source): string[] =>
  differing(subjectBasisOf(before), subjectBasisOf(after));

export const hasSameSubjects = (before: Source, after: Source): boolean =>
  settingsThatRenameSubjects(before, after).length === 0;
