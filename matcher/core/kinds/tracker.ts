import type { Scenario } from '../../../shared/model/scenario.ts';
import type { Source } from '../../../shared/model/source.ts';
import type { Emitter } from '../emitter.ts';
import type { Event } from '../events/event.ts';
import type { Firing } from '../firing.ts';
import type { Inspection } from '../inspection.ts';
import type { Coverage } from '../rules/coverage.ts';
import type { Ladders } from '../rules/ladder.ts';
import type { Rule } from '../rules/rule.ts';
import type { SubjectState } from '../state/block.ts';
import type { ChangedSubjects } from '../state/changed-subjects.ts';
import type { Steps } from '../state/steps.ts';
import type { TimerWheel } from '../state/timer-wheel.ts';

/** What the trackers of one source in one shard share. */
export interface TrackerContext {
  source: Source;
  coverage: Coverage;
  readonly emitter: Emitter;
  readonly ladders: Ladders;
  readonly wheel: TimerWheel;
  /** The subject of an event or a timer is marked for the tracker. Any other that it changes, it must mark. */
  readonly changed: ChangedSubjects;
  /** The clocks at which a scenario's subscriptions had an announcement that another is still to follow. */
  earlyClocksOf(scenarioId: string): readonly number[];
}

/** Tells a subscription with `includePresent` of what is already so. */
export interface Announcement {
  readonly rule: Rule;
  readonly timeMs: number;
  /** Behind `timeMs` in a stall. Then another announcement follows when the clock gets there. */
  readonly clockMs: number;
  /** What became so before this was covered by an earlier announcement. */
  readonly sinceMs: number;
  /** So was what the configs through this one found, since a stalled clock gives them all one time. */
  readonly sinceConfig: number;
  /** What later configs find is left to their own announcements. */
  readonly throughConfig: number;
  /** It tells only of those that config `throughConfig` found inside a new or changed fence. */
  readonly isOfFound: boolean;
  readonly fenceId: string | null;
  /** Unique to this announcement. */
  readonly origin: string;
}

export type Announced = Omit<Announcement, 'rule'>;

/** Describes, in the emitter's firing, each thing about the subject that one of the announcements is to tell. */
export type PresentFinder<Each> = (
  slot: number,
  onFound: (announcement: Each, firing: Firing) => void,
) => void;

export interface Announcer {
  /** The finder holds for the config in force, and changes no state. */
  finderFor<Each extends Announced>(rule: Rule, announcements: readonly Each[]): PresentFinder<Each>;
}

/** Follows the subjects of a source for one scenario, or for all visits. */
export interface Tracker {
  readonly state: readonly SubjectState[];
  /** `origin` is the event's rank among its subject's events of that instant, or text if it is stale. */
  onEvent(slot: number, event: Event, origin: number | string): void;
  /** Fires the subject's timers due at or before `throughMs`, and returns when the next is due. */
  fireTimers?(slot: number, throughMs: number): number;
  /** Takes a scenario's edit that keeps its serial, and so its kind and its state. */
  redefine?(scenario: Scenario): void;
  /** Makes new rules' timers fire from `clockMs` on, and only from then. */
  onRulesAdded?(rules: readonly Rule[], clockMs: number): Steps;
  readonly present?: Announcer;
  /** Called now and then while no announcement is under way. */
  onAnnounced?(): void;
  inspect?(slot: number, clockMs: number): Inspection['last'];
}

/** The whole seconds of which it is true that `sinceMs` plus that many lies before `clockMs`. */
export function secondsPassed(sinceMs: number, clockMs: number): number {
  return Math.max(0, Math.floor((clockMs - 1 - sinceMs) / 1000));
}
