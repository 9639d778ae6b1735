import type { SubjectKey } from '../subject.ts';

/** One event, reduced to what its source declares. */
export interface DecodedEvent {
  subject: SubjectKey;
  timeMs: number;
  cell: string | null;
  /** Both are NaN unless the position is a point. */
  lon: number;
  lat: number;
  /** The declared fields that are present, as the text of one JSON object. */
  fieldsJson: string;
}
