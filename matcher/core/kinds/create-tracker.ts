import { Absences } from './absences.ts';
import { Changes } from './changes.ts';
import { EveryEvent } from './every-event.ts';
import type { TrackedScenario } from './scenario-tracker.ts';
import { Thresholds } from './thresholds.ts';
import { Totals } from './totals.ts';
import type { Tracker, TrackerContext } from './tracker.ts';

export function createTracker(id: string, scenario: TrackedScenario, context: TrackerContext): Tracker {
  switch (scenario.kind) {
    case 'event':
      return new EveryEvent(id, scenario, context);
    case 'change':
      return new Changes(id, scenario, context);
    case 'threshold':
      return new Thresholds(id, scenario, context);
    case 'total':
      return new Totals(id, scenario, context);
    case 'absence':
      return new Absences(id, scenario, context);
  }
}
