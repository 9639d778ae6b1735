import type { Renderer } from '../../shared/delivery/courier.ts';
import { bill, billedAccount, SHARED } from '../core/billing.ts';
import type { Match } from '../core/match.ts';

const stopBilling = (): void => bill(SHARED);

/** Bills each match's rendering. The batching that follows in the same turn goes to the last, which has the same owner. */
export function billedRenderer(renderer: Renderer<Match>): Renderer<Match> {
  return {
    render(match) {
      if (billedAccount() === SHARED) void Promise.resolve().then(stopBilling);
      bill(match.subscriptionSerial);
      return renderer.render(match);
    },
    isInUse: (topic) => renderer.isInUse(topic),
  };
}
