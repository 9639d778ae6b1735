/** Tells each receiver of alerts, in order and at least once. One that is down holds up no other. */

import { z } from 'zod';
import type { Queryable } from '../../../shared/database/database.ts';
import { unseal } from '../../../shared/sealing/seal.ts';
import type { Convert } from '../../../shared/sealing/secrets.ts';
import { type Alert, type AlertRow, viewAlert } from './alert.ts';

const TIMEOUT_MS = 5000;
const MAX_NOTICES_AT_ONCE = 100;
/** Alertmanager takes an alert for resolved unless it hears of it again. */
const REMINDER_INTERVAL_MS = 60_000;

export const receiverBody = z.strictObject({
  kind: z.enum(['webhook', 'alertmanager']),
  url: z
    .url({ protocol: /^https?$/ })
    .max(2048)
    .refine(
      (url) => !URL.canParse(url) || !(new URL(url).username || new URL(url).password),
      'must hold no user or password: use "authorization"',
    )
    .describe("The webhook's, or Alertmanager's root. Only its origin is shown again"),
  authorization: z
    .string()
    .regex(/^[ -~]{1,4096}$/, 'must be printable ASCII')
    .optional()
    .describe('Sent as that header, and never shown again'),
});
export type Receiver = z.infer<typeof receiverBody>;

/** The whole URL counts as one, since a webhook's path is often its secret. */
export function convertCredentials(receiver: Receiver, convert: Convert): Receiver {
  const { url, authorization } = receiver;
  return { ...receiver, url: convert(url), authorization: authorization && convert(authorization) };
}

const forAlertmanager = ({
  code,
  target,
  subscriber,
  message,
  advice,
  openedAt,
  resolvedAt,
}: Alert): object => ({
  labels: { alertname: code, service: 'weir', target, subscriber },
  annotations: { summary: message, description: advice },
  startsAt: openedAt,
  endsAt: resolvedAt,
});

async function post(
  { kind, url, authorization }: Receiver,
  alerts: readonly Alert[],
  signal: AbortSignal,
): Promise<void> {
  const target = new URL(url);
  if (kind === 'alertmanager')
    target.pathname = `${target.pathname.replace(/\/(api\/v2\/alerts)?$/, '')}/api/v2/alerts`;
  const response = await fetch(target, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...(authorization && { authorization }) },
    body: JSON.stringify(kind === 'alertmanager' ? alerts.map(forAlertmanager) : { alerts }),
    // A redirect would carry the secret to a server that the admin did not name.
    redirect: 'manual',
    signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
  });
  await response.body?.cancel();
  if (!response.ok) throw new Error(`it answered ${response.status}`);
}

export function notifier(db: Queryable, signal: AbortSignal): () => Promise<void> {
  let remindedAtMs = 0;
  async function tell(id: string, receiver: Receiver, isReminderDue: boolean): Promise<void> {
    const notices = await db.query<AlertRow & { notice: number; status: Alert['status'] }>(
      `SELECT alerts.*, notices.number AS notice, status FROM alert_notices notices JOIN alerts ON alerts.number = alert
       WHERE receiver = $1 ORDER BY notice LIMIT $2`,
      [id, MAX_NOTICES_AT_ONCE],
    );
    const news = notices.map((row) => (row.status === 'open' ? { ...row, resolved_at: null } : row));
    const isReminded = isReminderDue && receiver.kind === 'alertmanager';
    const alerts = [
      ...news,
      ...(isReminded ? await db.query<AlertRow>('SELECT * FROM alerts WHERE resolved_at IS NULL') : []),
    ];
    if (alerts.length === 0) return;
    const failure = await post(receiver, alerts.map(viewAlert), signal).then(
      () => null,
      (error: Error) => ((error.cause ?? error) as Error).message || 'the connection failed',
    );
    await db.query('UPDATE alert_receivers SET last_error = $2 WHERE id = $1', [id, failure]);
    if (failure === null)
      await db.query('DELETE FROM alert_notices WHERE number = ANY($1)', [
        notices.map(({ notice }) => notice),
      ]);
  }
  return async () => {
    const isReminderDue = Date.now() - remindedAtMs >= REMINDER_INTERVAL_MS;
    if (isReminderDue) remindedAtMs = Date.now();
    const receivers = await db.query<{ id: string; body: Receiver }>('SELECT id, body FROM alert_receivers');
    await Promise.all(
      receivers.map(({ id, body }) => tell(id, convertCredentials(body, unseal), isReminderDue)),
    );
  };
}
