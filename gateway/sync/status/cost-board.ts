import type { CostsStatus } from '../../../shared/status/costs.ts';

/** Past this, the matcher is taken for gone. One whose reports are much work sends them less often. */
const lifetimeMsOf = ({ spanMs }: CostsStatus): number => 10_000 + 2 * spanMs;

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
    this.#reports = this.#reports.filter(({ report, atMs }) => nowMs - atMs < lifetimeMsOf(report));
    return this.#reports.map(({ report }) => report);
  }

  /** For when the shards have other names. */
  clear(): void {
    this.#reports = [];
  }
}
