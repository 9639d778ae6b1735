import { READING_MS } from './expiry.ts';

/** A subject's loaded tags, and the last values of another source's events from before `timeMs`. */
export function tagsAt({ tags, other }, subject, timeMs) {
  const result = { ...tags[subject] };
  for (const name of other?.liveTags ?? []) {
    const last = other.events.findLast(
      (event) => event.subject === subject && event.timeMs < timeMs && name in event.fields,
    );
    if (last && timeMs <= last.timeMs + READING_MS) result[name] = last.fields[name];
    else delete result[name];
  }
  return result;
}
