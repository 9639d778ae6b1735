/** The outcome of a call that creates or edits config. */
export interface Saved<Value> {
  value: Value;
  isNew: boolean;
  /** The last change that it recorded, if it changed anything. */
  change?: number;
}

/** The call's HTTP status. An edit first waits a moment for the shards, so that its caller reads its own write. */
export async function settledStatus(
  status: { settle(change: number | undefined): Promise<void> },
  { isNew, change }: Saved<unknown>,
): Promise<200 | 201> {
  if (isNew) return 201;
  await status.settle(change);
  return 200;
}
