import type { DecodedEvent } from '../../../shared/sources/event.ts';
import type { SubjectKey } from '../../../shared/subject.ts';
import { type EventFields, NO_FIELDS } from './event-fields.ts';
import type { Station } from './station.ts';

/** One partition of one of a source's topics. `epoch` rises when its offsets start again. */
export interface Lane {
  readonly topic: string;
  readonly partition: number;
  readonly epoch: number;
}

export const laneKey = (lane: Pick<Lane, 'topic' | 'partition'>): string => `${lane.topic}/${lane.partition}`;

/** The order of events that share an instant. */
export function compareLanes(a: Lane, b: Lane): number {
  if (a.topic !== b.topic) return a.topic < b.topic ? -1 : 1;
  return a.partition - b.partition;
}

/** The event at hand. Readers fill one instance again and again, so nobody may keep it. */
export class Event implements DecodedEvent {
  subject: SubjectKey = 0;
  timeMs = 0;
  station: Station | null = null;
  lon = Number.NaN;
  lat = Number.NaN;
  fields: EventFields = NO_FIELDS;
  lane: Lane = { topic: '', partition: 0, epoch: 0 };
  offset = 0;

  get cell(): string | null {
    return this.station === null ? null : this.station.id;
  }

  get fieldsJson(): string {
    return this.fields.json;
  }
}
