import type { Queryable } from '../../shared/database/database.ts';
import { openAlerts } from '../metrics.ts';
import type { AlertRow, Fault } from './alert.ts';

/** A fault that comes and goes stays one alert. */
const LOOKS_TO_RESOLVE = 3;

const notify = (status: 'open' | 'resolved'): string =>
  `INSERT INTO alert_notices (receiver, alert, status) SELECT id, number, '${status}' FROM changed, alert_receivers ORDER BY number`;

/** Opens an alert for each fault, and resolves it once the fault has gone. A change and its notices are one statement. */
export class AlertKeeper {
  readonly #db: Queryable;
  /** By alert number: the looks in a row that did not find its fault. */
  #absences = new Map<number, number>();

  constructor(db: Queryable) {
    this.#db = db;
  }

  async open(faults: readonly Fault[]): Promise<void> {
    await this.#db.query(
      `WITH changed AS (
         INSERT INTO alerts (code, target, subscriber, message)
         SELECT * FROM json_to_recordset($1) AS fault (code text, target text, subscriber text, message text)
         WHERE NOT EXISTS (SELECT FROM alerts WHERE (code, target) = (fault.code, fault.target) AND resolved_at IS NULL)
         ON CONFLICT DO NOTHING RETURNING number)
       ${notify('open')}`,
      [JSON.stringify(faults)],
    );
  }

  /** `faults` are all that there are now, but for those of the `unseen` targets, whose alerts stay as they are. */
  async settle(faults: readonly Fault[], unseen: readonly string[]): Promise<void> {
    await this.open(faults);
    const found = new Set(faults.map(({ code, target }) => `${code} ${target}`));
    const open = await this.#db.query<AlertRow>('SELECT * FROM alerts WHERE resolved_at IS NULL');
    const isUnseen = ({ code, target }: AlertRow): boolean =>
      code !== 'kafka-unreachable' && unseen.some((name) => `${target}/`.startsWith(`${name}/`));
    const absent = open.filter((alert) => !found.has(`${alert.code} ${alert.target}`) && !isUnseen(alert));
    this.#absences = new Map(absent.map(({ number }) => [number, (this.#absences.get(number) ?? 0) + 1]));
    const gone = [...this.#absences].flatMap(([number, looks]) => (looks >= LOOKS_TO_RESOLVE ? number : []));
    await this.#db.query(
      `WITH changed AS (UPDATE alerts SET resolved_at = now() WHERE number = ANY($1) AND resolved_at IS NULL RETURNING number) ${notify('resolved')}`,
      [gone],
    );
    await this.#db.query("DELETE FROM alerts WHERE resolved_at < now() - interval '90 days'");
    openAlerts.reset();
    for (const { number, code } of open) if (!gone.includes(number)) openAlerts.inc({ code });
  }
}
