import type { CostsStatus } from '../../../shared/status/costs.ts';

/** A matcher whose reports are much work sends one every 30 seconds, and the one before may have come sooner. */
const REPORT_LIFETIME_MS = 45_000;

/** The newest report of costs from each matcher. */
export class CostBoard {
  #reports: { report: CostsStatus; atMs: number }[] = [];

  /** It replaces those that name any of its shards, so that no state is counted twice after a handover. */
  apply(report: CostsStatus, nowMs = Date.now()): void {
    const isOfOthers = ({ shards }: CostsStatus): boolean =>
      !shards.some((name) => report.shards.includes(name));
    this.#reports = [...this.#reports.filter((each) => isOfOthers(each.report)), { report, atMs: nowMs }];
  }

  current(nowMs = Date.now()): CostsStatus[] {
    this.#reports = this.#reports.filter(({ atMs }) => nowMs - atMs < REPORT_LIFETIME_MS);
    return this.#reports.map(({ report }) => report);
  }

  /** For when the shards have other names. */
  clear(): void {
    this.#reports = [];
  }
}
