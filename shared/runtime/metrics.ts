/** Weir's metrics are named and bucketed alike in every role. */
import { Counter, exponentialBuckets, Histogram } from 'prom-client';

const SECONDS = exponentialBuckets(0.005, 2, 19);

export const counter = <Label extends string>(
  name: string,
  help: string,
  ...labelNames: Label[]
): Counter<Label> => new Counter({ name: `weir_${name}_total`, help, labelNames });

export const histogram = <Label extends string>(
  name: string,
  help: string,
  ...labelNames: Label[]
): Histogram<Label> => new Histogram({ name: `weir_${name}_seconds`, help, labelNames, buckets: SECONDS });
