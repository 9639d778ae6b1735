import type { Area } from '../geo/area.ts';
import type { JsonObject } from '../json.ts';
import type { LayoutConfig } from '../layout.ts';
import { type ClusterLayout, layoutSetBy } from '../layout.ts';
import type { LiveTag } from '../live-tags/live-tag.ts';
import type { Scenario } from '../model/scenario.ts';
import type { Source } from '../model/source.ts';
import type { TopicStart } from '../model/source-cluster.ts';
import type { Grants, Quotas } from '../model/subscriber.ts';
import type { Subscription } from '../model/subscription.ts';
import type { TagType } from '../tags/tag-type.ts';
import type { Safeguard } from './safeguard.ts';

/**
 * Names one life of an entity: drawn from one sequence when it is created, kept through edits, never reused.
 * State in the shards hangs on serials, so that deleting a thing and creating it again starts afresh.
 */
type Serial = number;

export interface SourceConfig {
  serial: Serial;
  body: Source;
  /** Where reading begins, by topic and partition. A partition not listed is read from its start. */
  startOffsets: TopicStart[];
  /** How often it has moved to another cluster. After each move, `startOffsets` are offsets there. */
  moves?: number;
  /** Its dead letters before this offset of their topic are to be read again. */
  resentBeforeOffset?: number;
}

export interface ScenarioConfig {
  /** Drawn anew when an edit changes what its state means: see `kept-state.ts`. */
  serial: Serial;
  body: Scenario;
}

export interface SubscriberConfig {
  /** Keys its pseudonyms and match ids. It is stored sealed, as a source's passwords are. */
  secret: string;
  grants: Grants;
  /** With the defaults filled in. */
  quotas: Quotas;
  fenceReview?: FenceReview;
  /** While it is set, the shards stop its subscriptions. */
  suspended?: true;
}

/** The last time that `area` or `minFenceCells` was set, or forbade another fence. */
export interface FenceReview {
  /** Matches that fired under an earlier config were judged by other limits. */
  configNumber: number;
  forbidden: string[];
}

export interface FenceConfig {
  serial: Serial;
  subscriber: string;
  id: string;
  area: Area;
  graceSeconds: number;
  silenceSeconds: number;
}

export interface SubscriptionConfig {
  serial: Serial;
  subscriber: string;
  id: string;
  body: Subscription;
  topic: string;
  /** Drawn when it is created and each time it resumes; null while it is paused or has ended. */
  activation: Serial | null;
  /** Set while an admin's pause holds, which only an admin lifts. It then has no activation. */
  pausedByAdmin?: true;
  /** Tells an end from a pause. A version that 0.1.0 wrote lacks it. */
  hasEnded?: boolean;
}

export interface CellTableConfig {
  /** The table's file in storage. */
  file: string;
}

export interface TagSetConfig {
  /** Where this version's shard files are in storage. */
  directory: string;
  tags: { name: string; type: TagType }[];
}

/** A filter over `tags`, or where a list's shard files are in storage. */
export type AudienceConfig = { serial: Serial } & ({ filter: JsonObject } | { directory: string });

export interface LiveTagConfig {
  /** Drawn anew when an edit drops its state. */
  serial: Serial;
  type: TagType;
  body: LiveTag;
  /** Shard files that stand for all that happened before `untilMs`. */
  history: { directory: string; untilMs: number } | null;
}

export interface ConfigOfKind {
  source: SourceConfig;
  scenario: ScenarioConfig;
  subscriber: SubscriberConfig;
  /** Keyed by `ownedKey`. */
  fence: FenceConfig;
  /** Keyed by `ownedKey`. */
  subscription: SubscriptionConfig;
  /** Keyed by `ownedKey`. */
  audience: AudienceConfig;
  /** Keyed by the tag's name. */
  'live-tag': LiveTagConfig;
  /** Keyed by `CELL_TABLE_KEY`. */
  cells: CellTableConfig;
  'tag-set': TagSetConfig;
  /** A version that is about to be put in force, for shards to load ahead. It changes no match. */
  'next-tag-set': TagSetConfig;
  /** Keyed by the subject. */
  'opt-out': Record<string, never>;
  /** Keyed by `OPT_OUT_LIST_KEY`: where its shard files are in storage. */
  'opt-out-list': { directory: string };
  /** An act, not a state: the change after it deletes it, so that the subjects leave the config too. */
  erasure: { subjects: string[] };
  /** Keyed by `safeguardKey`. It changes no rule. */
  safeguard: Safeguard;
  /** Keyed by `LAYOUT_KEY`, once the cluster has grown. It changes no rule. */
  layout: LayoutConfig;
}

export type ConfigKind = keyof ConfigOfKind;

/** Sets one entity, or deletes it if `value` is null. Numbers start at 1 and have no gaps. */
export type Change = {
  [Kind in ConfigKind]: { number: number; kind: Kind; key: string; value: ConfigOfKind[Kind] | null };
}[ConfigKind];

export const CELL_TABLE_KEY = 'cells';
export const LAYOUT_KEY = 'shards';
export const OPT_OUT_LIST_KEY = 'list';

export const ownedKey = (subscriber: string, id: string): string => `${subscriber}/${id}`;

/** Whether its fences keep their visits. They do through its owner's pause, so that it can go on where it stopped. */
export const usesItsFences = ({ hasEnded, pausedByAdmin }: SubscriptionConfig): boolean =>
  !hasEnded && !pausedByAdmin;

/** Undefined if none of the changes sets a layout. */
export function layoutAfter(changes: readonly Change[]): ClusterLayout | undefined {
  const last = changes.findLast((change) => change.kind === 'layout');
  return last?.value ? layoutSetBy(last.number, last.value) : undefined;
}
