import type { Unit } from '../../shared/kafka/client.ts';
import { retry } from '../../shared/runtime/retry.ts';
import type { ConfigFeed } from '../config-feed.ts';
import type { WorkerContext } from '../ports.ts';
import type { ProgressBoard } from './progress-board.ts';
import { type IntakeOptions, SourceIntake } from './source-intake.ts';
import { SourceView } from './source-view.ts';

const PARTITION_CHECK_INTERVAL_MS = 2000;

const resourceOf = (sourceSerial: number, topic: string): string => `${sourceSerial}/${topic}`;
const unitKey = ({ resource, partition }: Unit): string => `${resource}/${partition}`;

/** Reads the source partitions that the group gives this matcher, as the newest config defines them. */
export class Intake {
  /** Called when `resources` has changed. */
  onResourcesChanged: () => void = () => {};
  private readonly worker: WorkerContext;
  private readonly feed: ConfigFeed;
  private readonly board: ProgressBoard;
  private readonly options: IntakeOptions;
  /** By the number of the change that defined the source. Paused sources are not here. */
  private readonly sources = new Map<number, SourceIntake>();
  private readonly assigned = new Map<string, Unit>();
  private announcedResources = '{}';

  constructor(worker: WorkerContext, feed: ConfigFeed, board: ProgressBoard, options: IntakeOptions) {
    this.worker = worker;
    this.feed = feed;
    this.board = board;
    this.options = options;
  }

  /** The partition count of each topic of each source, for the group to share out. */
  resources(): Record<string, number> {
    return JSON.parse(this.announcedResources);
  }

  assign(unit: Unit): void {
    this.assigned.set(unitKey(unit), unit);
    void this.readAssigned();
  }

  revoke(unit: Unit): Promise<void> {
    this.assigned.delete(unitKey(unit));
    return this.readAssigned();
  }

  async run(signal: AbortSignal): Promise<void> {
    const { book, changed } = this.feed;
    const { log } = this.worker;
    while (!signal.aborted) {
      await this.adoptSources(signal);
      const views = [...this.sources.values()].map(({ source }) => source);
      await retry({ what: 'look up partitions', signal, log }, () => this.refreshPartitions(views));
      let seenNumber = -1;
      const haveSourcesChanged = (): boolean => {
        if (seenNumber === book.latestNumber) return false;
        seenNumber = book.latestNumber;
        return (
          this.wantedSources()
            .map(({ configNumber }) => configNumber)
            .join() !== [...this.sources.keys()].join()
        );
      };
      await changed.until(haveSourcesChanged, signal, PARTITION_CHECK_INTERVAL_MS);
    }
  }

  private wantedSources(): SourceView[] {
    const { history, latestNumber } = this.feed.book;
    return [...history.source.allAt(latestNumber)]
      .filter(([, { body }]) => !body.paused)
      .map(([id, config]) => {
        const configNumber = history.source.changedAt(id, latestNumber) ?? latestNumber;
        return new SourceView(id, config, configNumber, this.board.of(config.serial));
      })
      .sort((a, b) => a.configNumber - b.configNumber);
  }

  private async adoptSources(signal: AbortSignal): Promise<void> {
    const wanted = this.wantedSources();
    const outdated = [...this.sources].filter(
      ([number]) => !wanted.some((view) => view.configNumber === number),
    );
    for (const [number] of outdated) this.sources.delete(number);
    await Promise.all(outdated.map(([, source]) => source.close()));
    for (const view of wanted) {
      if (this.sources.has(view.configNumber)) continue;
      const refreshPartitions = (): Promise<boolean> => this.refreshPartitions([view]);
      const context = { worker: this.worker, book: this.feed.book, refreshPartitions };
      this.sources.set(view.configNumber, new SourceIntake(context, view, this.options, signal));
    }
  }

  private async refreshPartitions(views: readonly SourceView[]): Promise<boolean> {
    const topics = [...new Set(views.flatMap(({ config }) => config.body.topics))];
    const counts = topics.length === 0 ? new Map() : await this.worker.kafka.admin.partitionCounts(topics);
    const hasChanged = views.filter((view) => view.setPartitionCounts(counts)).length > 0;
    if (hasChanged) void this.readAssigned();

    const resources = [...this.sources.values()].flatMap(({ source }) =>
      [...source.partitionCounts].map(([topic, count]) => [resourceOf(source.config.serial, topic), count]),
    );
    const announced = JSON.stringify(Object.fromEntries(resources.sort()));
    if (announced !== this.announcedResources) {
      this.announcedResources = announced;
      this.onResourcesChanged();
    }
    return hasChanged;
  }

  private async readAssigned(): Promise<void> {
    const handovers = [...this.sources.values()].map((intake) => {
      const { config, partitionCounts } = intake.source;
      const partitions = [...partitionCounts].flatMap(([topic, count]) =>
        Array.from({ length: count }, (_, partition) => ({ topic, partition })).filter(({ partition }) =>
          this.assigned.has(unitKey({ resource: resourceOf(config.serial, topic), partition })),
        ),
      );
      return intake.setPartitions(partitions);
    });
    await Promise.all(handovers);
  }
}
